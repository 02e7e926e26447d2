package driver

import (
	"fmt"

	"github.com/errand-go/errand/internal/machine"
)

// Visible reports whether an engine should show the step: it is a model request or a tool.
func Visible(s *machine.Step) bool { return s.Op == machine.Request || s.Op == machine.RunTool }

// Title names a visible step, as "lead/payer: pay".
func Title(s *machine.Step) string {
	if s.Summary != nil {
		return s.Path() + ": summary"
	}
	if s.Op == machine.Request {
		return s.Path() + ": model request"
	}
	return fmt.Sprintf("%s: %s", s.Path(), s.Tool.Name)
}

var summaries = map[machine.Signal]string{
	machine.OK: "success", machine.Skip: "success", machine.Fail: "failed", machine.Retry: "retry",
	machine.Transient: "transient", machine.NeedApproval: "needs approval", machine.Defer: "deferred",
	machine.Blocked: "waits for a decision", machine.Denied: "denied", machine.Interrupted: "interrupted",
	machine.Error: "error", machine.Lost: "lost", machine.NeedAnswer: "has a question", machine.Stop: "stopped the run",
}

// Summary is all that an engine is told of an outcome. The rest is in the journal.
func Summary(o *machine.Outcome) string { return summaries[o.Signal] }
