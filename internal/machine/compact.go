package machine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/errand-go/errand/journal"
)

// compactIfDue begins or goes on with a compaction that t's next request needs. It reports whether the
// request has to wait.
func (m *Machine) compactIfDue(t *Task) (waits bool) {
	if t.due == "" && t.summary == nil && (m.scope(t).context.Off || t.compacted || m.window(t) == 0 || !m.gauge(t).full) {
		return false
	}
	p := m.draft(t)
	if p == nil && t.summary == nil {
		return false
	}
	if p != nil && p.drops && t.summary.lacks(p.From) {
		m.requestSummary(t, p)
		return true
	}
	m.compact(t, p)
	return false
}

// compact records a draft, with whatever summary has been written for it. If the draft is nil, since the
// settings have changed while a summary was being written, it only puts an end to that.
func (m *Machine) compact(t *Task, p *draft) {
	if p == nil {
		p = m.newDraft(t)
		m.remind(t, p)
	}
	e := journal.Event{Kind: journal.Compacted, Compaction: &p.Compaction}
	if sum := t.summary; p.drops {
		p.setSummary(cmp.Or(sum.text, p.Summary))
		p.Gap = p.Gap || sum.failure != nil
		p.Plain = p.Plain || sum.called
		e.Failure = sum.failure
	}
	p.Before = p.size
	p.After = p.tokens(p.fixed + m.sizeUnder(t, p, len(t.Messages)))
	p.Model, p.Window = m.scope(t).model.Name, m.learnedWindow(t)
	if t == m.Root {
		m.passOn(p)
	}
	m.emit(t, nil, e)
}

// passOn adds to a compaction of the root what the next turn needs, so as to read no dropped turn.
func (m *Machine) passOn(p *draft) {
	first := m.Root.index(slices.Min(append([]int{p.From}, p.Kept...)))
	dropped, _ := slices.BinarySearch(m.turnEnds, first+1)
	p.Turns = len(m.turnEnds) - dropped
	if dropped == 0 {
		return
	}
	if len(m.Root.notes) > 0 {
		p.Notes = m.Root.notes.latest()
	}
	p.Setups = slices.DeleteFunc(slices.Sorted(maps.Keys(m.pieces)), func(id string) bool {
		setup := m.pieces[id].Setup
		return m.pieces[id].Message != nil || setup == nil && len(m.pieces) > maxSetupsPassedOn
	})
}

// maxSetupsPassedOn bounds that list in a conversation whose instructions change with each turn.
const maxSetupsPassedOn = 32
