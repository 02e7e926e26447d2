package machine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A file that a model refuses would fail every later request too, so it gives way to a note.

// refusedFiles returns the messages whose files must go, after the model has refused one of them: those
// that it has not answered yet or, if these have none, all. It returns nil if no file is left.
func (m *Machine) refusedFiles(t *Task) (span *journal.Span) {
	m.shown(t)
	answered := false
	for i := len(t.Messages) - 1; i >= 0; i-- {
		shown, _ := t.mem.view.show(t.Messages, i)
		switch {
		case shown.Role == chat.Assistant && !answered && span != nil:
			return span
		case shown.Role == chat.Assistant && !hasFiles(shown):
			answered = true
		case t.dropped(i) || !hasFiles(shown):
		case span == nil:
			span = &journal.Span{From: t.position(i), To: t.position(i + 1)}
		default:
			span.From = t.position(i)
		}
	}
	return span
}

// canLeaveOutFiles reports whether t can go on without files that were refused. It cannot if they are its
// prompt's and of a kind that cannot be sent at all, which is a mistake of whoever started it.
func (m *Machine) canLeaveOutFiles(t *Task, o *Outcome) bool {
	span := m.refusedFiles(t)
	return span != nil && (!o.Unsent || t.index(span.To-1) != t.prompt())
}

func hasFiles(m chat.Message) bool {
	return slices.ContainsFunc(m.Parts, func(p chat.Part) bool {
		return p.File != nil || p.Result != nil && len(p.Result.Files) > 0
	})
}

// withoutFiles replaces each file of a message by a note.
func withoutFiles(m chat.Message) chat.Message {
	note := func(f chat.File) string { return fmt.Sprintf(textFileRefused, cmp.Or(brief(f.Name), f.MediaType)) }
	m.Parts = slices.Clone(m.Parts)
	for i, p := range m.Parts {
		if p.File != nil {
			m.Parts[i] = chat.TextPart(note(*p.File))
		}
		if p.Result != nil {
			r := *p.Result
			for _, f := range r.Files {
				r.Text += "\n" + note(f)
			}
			r.Files = nil
			m.Parts[i].Result = &r
		}
	}
	return m
}
