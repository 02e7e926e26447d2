package machine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// minShare is the least that a result is cut to, however many share its turn.
const minShare = 256

func (a *Agent) resultBytes() int { return cmp.Or(a.ResultBytes, defaultResultBytes) }

// A cut says how much of its results a model sees.
type cut struct {
	each, all int    // bytes of one result, and of a turn's
	recall    string // the name under which it has the recall tool
}

func cutOf(setup *journal.Setup) cut {
	return cut{
		each:   cmp.Or(setup.MaxResultBytes, defaultResultBytes),
		all:    cmp.Or(setup.MaxTurnBytes, defaultTurnBytes),
		recall: setup.Recall,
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
			rest := c.howToGetRest(&r, share)
			r.Text = headAndTail(withDetails(r.Text, r.Details), share-len(rest)) + rest
			r.Details = nil
			m.Parts[i].Result = &r
		}
	}
	return m, true
}

// howToGetRest returns the advice that follows a result which is cut to size, if that has room for any.
func (c cut) howToGetRest(r *chat.Result, size int) string {
	advice := fmt.Sprintf(textRestOfResult, c.recall, r.CallID)
	if c.recall == "" || 2*len(advice) > size {
		return ""
	}
	return advice
}

// squeeze cuts a message to about size bytes, whatever its role. Results with too small a share become stubs.
func squeeze(m chat.Message, size int, recall string) chat.Message {
	share := size / max(len(m.Parts), 1)
	if m.Role == chat.Tool {
		if share < minShare || hasFiles(m) {
			return stubs(m, recall)
		}
		return m
	}
	m.Parts, share = slices.Clone(m.Parts), max(share, minShare)
	for i, p := range m.Parts {
		switch {
		case p.Kind == chat.KindText && len(p.Text) > share:
			m.Parts[i] = chat.TextPart(headAndTail(p.Text, share) + fmt.Sprintf(textRestOfMessage, recall))
		case p.Call != nil && len(p.Call.Args) > share:
			m.Parts[i].Call = clone(p.Call)
			m.Parts[i].Call.Args = json.RawMessage(encode(map[string]string{"cut": headAndTail(string(p.Call.Args), share)}))
		}
	}
	return m
}

// shorten returns a text, or its head and tail if it has more than size bytes.
func shorten(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return headAndTail(text, size)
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
func brief(text string) string { return beginning(text, 200) }

// beginning returns the first size bytes of a text, on one line.
func beginning(text string, size int) string {
	if end := boundary(text, size); end < len(text) {
		text = text[:end] + "…"
	}
	return toValidUTF8(strings.Join(strings.Fields(text), " "))
}
