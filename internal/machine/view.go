package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// minShare is the least that a result is cut to, however many share its turn.
const minShare = 256

// A view is a history as its model sees it, with large results cut. The history keeps them whole.
type view struct {
	cut      cut
	seen     int
	messages []chat.Message // nil until something has been cut
}

// of brings the view up to date with a history that has only grown.
func (v *view) of(history []chat.Message) []chat.Message {
	for ; v.seen < len(history); v.seen++ {
		m, cut := v.cut.fit(history[v.seen])
		if cut && v.messages == nil {
			v.messages = append(make([]chat.Message, 0, len(history)), history[:v.seen]...)
		}
		if v.messages != nil {
			v.messages = append(v.messages, m)
		}
	}
	if v.messages != nil {
		history = v.messages
	}
	return slices.Clip(history)
}

func (a *Agent) resultBytes() int { return cmp.Or(a.ResultBytes, defaultResultBytes) }

// A cut says how much of its results a model sees.
type cut struct {
	each, all int  // bytes of one result, and of a turn's
	canCheck  bool // the model has check_task, to get the rest of a task's result
}

func cutOf(setup *journal.Setup) cut {
	return cut{
		each:     cmp.Or(setup.MaxResultBytes, defaultResultBytes),
		all:      cmp.Or(setup.MaxTurnBytes, defaultTurnBytes),
		canCheck: slices.ContainsFunc(setup.Tools, func(t chat.ToolSpec) bool { return t.Name == toolCheck }),
	}
}

// fit cuts the results of one turn, each and together. Small results leave their share to the others.
func (c cut) fit(m chat.Message) (_ chat.Message, changed bool) {
	if m.Role != chat.Tool {
		return m, false
	}
	each, all := c.each, c.all
	sizes := make([]int, 0, 8)
	for _, p := range m.Parts {
		sizes = append(sizes, len(p.Result.Text)+len(p.Result.Details))
	}
	slices.Sort(sizes)
	share := each
	for i, size := range sizes {
		if reached(size, each) {
			size = each
		}
		if left := len(sizes) - i; all > 0 && size*left > all {
			share = all / left
			if share = max(share, minShare); reached(share, each) {
				share = each
			}
			break
		}
		all -= size
	}
	if share <= 0 || sizes[len(sizes)-1] <= share {
		return m, false
	}
	m.Parts = slices.Clone(m.Parts)
	for i, p := range m.Parts {
		if r := *p.Result; len(r.Text)+len(r.Details) > share {
			rest := ""
			if r.Name == toolTask && c.canCheck && share >= minShare {
				rest = textRestOfTask
			}
			r.Text = headAndTail(withDetails(r.Text, r.Details), share-len(rest)) + rest
			r.Details = nil
			m.Parts[i].Result = &r
		}
	}
	return m, true
}

func headAndTail(text string, size int) string {
	keep := max(0, size-len(fmt.Sprintf(textCut, len(text), len(text))))
	head, tail := text[:boundary(text, keep*2/3)], text[boundary(text, len(text)-keep/3+utf8.UTFMax-1):]
	return head + fmt.Sprintf(textCut, len(text)-len(head)-len(tail), len(text)) + tail
}

// boundary returns the start of the character that holds byte i of text, or the end of the text.
func boundary(text string, i int) int {
	if i >= len(text) {
		return len(text)
	}
	for i > 0 && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}

// brief returns the beginning of a text, on one line.
func brief(text string) string {
	if end := boundary(text, 200); end < len(text) {
		text = text[:end] + "…"
	}
	return toValidUTF8(strings.Join(strings.Fields(text), " "))
}
