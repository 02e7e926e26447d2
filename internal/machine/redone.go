package machine

import (
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
)

// A host may ask again for what has failed in it, as in a loop. If the failure is then reopened, it could do what the
// later try has done. Equal inputs can also be meant as separate work, so a person is asked which it is.

const textRedone = "This is part of work that failed and was asked for again. That try has already used this tool."

// isRedone reports whether c is, or is part of, reopened work of which a later try has used c's tool.
func (c *call) isRedone() bool {
	for in := c; in != nil; in = in.host() {
		used := func(later *call) bool { return sameInput(later.key, in.key) && later.hasUsed(c.Name) }
		if in.reopened && in.outer != nil && slices.ContainsFunc(after(in.outer.inner, in), used) {
			return true
		}
	}
	for t := c.task; t != nil; t = t.parent {
		used := func(later *Task) bool { return sameInput(later.key, t.key) && later.hasUsed(c.Name) }
		if t.reopened && t.host != nil && t.Item == 0 && slices.ContainsFunc(after(t.host.runs, t), used) {
			return true
		}
	}
	return false
}

// after returns what follows v in a list that has it.
func after[T comparable](list []T, v T) []T { return list[slices.Index(list, v)+1:] }

// sameInput reports whether two keys differ at most in the number that [Step.occurrence] gave them.
func sameInput(a, b string) bool {
	a, _, _ = strings.Cut(a, "#")
	b, _, _ = strings.Cut(b, "#")
	return a == b
}

// hasUsed reports whether c, or anything nested in it, is a call of a tool that may have taken effect.
func (c *call) hasUsed(tool string) bool {
	return c.Name == tool && c.state == settled && (c.result.Outcome == chat.Success || c.isUnsure()) ||
		slices.ContainsFunc(c.inner, func(in *call) bool { return in.hasUsed(tool) }) ||
		slices.ContainsFunc(c.runs, func(t *Task) bool { return t.hasUsed(tool) })
}
