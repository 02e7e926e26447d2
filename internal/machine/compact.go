package machine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// How a compaction divides the room that the instructions, the tools and the prompt leave, in percent.
const (
	latestPercent  = 15 // the latest turns, which stay whole
	stubsPercent   = 25 // the most that the turns before them may take as stubs
	summaryPercent = 20 // the most for a summary; half of it is asked for
	listPercent    = 7  // each list in the reminder
	unreadPercent  = 60 // the most for results that the model has yet to read
	// minWinPercent is the least part of what is used that a compaction must win to be worth making.
	minWinPercent = 10
)

const (
	maxListTokens    = 2000
	maxSummaryTokens = 4000
	// maxOverflows is how often in a row one request is compacted and sent again.
	maxOverflows = 6
)

// compactIfDue begins or goes on with a compaction that t's next request needs. It reports whether the
// request has to wait.
func (m *Machine) compactIfDue(t *Task) (waits bool) {
	if t.due == "" && t.summary == nil && (m.scope(t).context.Off || t.compacted || m.window(t) == 0 || !m.gauge(t).full) {
		return false
	}
	p := m.plan(t)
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

// A plan is a compaction that is being worked out.
type plan struct {
	journal.Compaction
	gauge
	from  int  // the index of the first message that is shown now
	drops bool // it drops more messages, which want a summary
}

// percent returns a part of the room, as an estimate of tokens.
func (p *plan) percent(n int) int { return p.room * n / 100 }

func (p *plan) summaryTokens() int { return min(p.percent(summaryPercent), maxSummaryTokens) }

// plan works out how to compact t. It returns nil if that would win too little.
func (m *Machine) plan(t *Task) *plan {
	p := m.newPlan(t)
	latest := m.latestTurns(t, p)
	p.StubsTo = max(p.StubsTo, t.position(latest))
	m.remind(t, p)
	if older := m.sizeUnder(t, p, latest); older > p.percent(stubsPercent) || p.Cause == journal.Asked {
		m.drop(t, p, latest)
	}
	unread := func() int { return m.sizeUnder(t, p, len(t.Messages)) - m.sizeUnder(t, p, latest) }
	if p.Cause != journal.Asked && unread() > p.percent(unreadPercent) {
		p.CutTo = t.position(len(t.Messages))
		p.CutBytes = max(p.percent(unreadPercent)*bytesPerToken*3/4, 1)
		if unread() > p.percent(unreadPercent) { // it is the calls, a message or files that are too large
			m.drop(t, p, len(t.Messages))
		}
	}
	if won := p.used - m.sizeUnder(t, p, len(t.Messages)); won <= p.used*minWinPercent/100 {
		return nil
	}
	return p
}

// newPlan returns a plan that leaves t's view as it is.
func (m *Machine) newPlan(t *Task) *plan {
	p := &plan{gauge: m.gauge(t), from: t.mem.view.from(t.Messages)}
	if last := t.view.Compaction; last != nil {
		shift := t.position(t.view.Base)
		p.Compaction = *last
		p.StubsTo += shift
		p.CutTo += shift
		p.Kept, p.Notes, p.Setups = nil, nil, nil
	} else {
		p.StubsTo = t.position(0)
	}
	p.From, p.Cause = t.position(p.from), cmp.Or(t.due, journal.NearlyFull)
	if p.Cause == journal.Asked {
		p.room = max(least(p.room, p.used), minAskedRoom)
	}
	return p
}

// minAskedRoom keeps a compaction that was asked for from being held to the size of a short history.
const minAskedRoom = 2000

// latestTurns returns the index from which t's messages stay whole. They include any results that
// the model has yet to read, with their calls.
func (m *Machine) latestTurns(t *Task, p *plan) int {
	from, size, mustKeep := len(t.Messages), 0, true
	for i := len(t.Messages) - 1; i >= p.from; i-- {
		shown, _ := t.mem.view.show(t.Messages, i)
		size += messageTokens(shown)
		if shown.Role == chat.Assistant && countCalls(shown.Parts) == 0 {
			mustKeep = false
		}
		if size > p.percent(latestPercent) && !mustKeep {
			break
		}
		if shown.Role != chat.Tool { // a result is never parted from its call
			from = i
		}
		mustKeep = mustKeep && shown.Role != chat.Assistant
	}
	return from
}

// drop has the plan drop the messages before an index.
func (m *Machine) drop(t *Task, p *plan, index int) {
	p.From = t.position(index)
	p.StubsTo = max(p.StubsTo, p.From)
	m.remind(t, p)
}

// sizeUnder estimates t's messages up to an index under a plan, without the prompt.
func (m *Machine) sizeUnder(t *Task, p *plan, index int) int {
	v := view{View: t.view, cut: t.mem.view.cut}
	v.Compaction, v.Base, v.StaleTo = &p.Compaction, t.earlierCount, len(t.Messages)
	v.of(t.Messages[:index])
	if i := t.prompt(); 0 <= i && i < index {
		prompt, _ := v.show(t.Messages, i)
		return v.tokens - messageTokens(prompt)
	}
	return v.tokens
}

// compact records a plan, with whatever summary has been written for it. If the plan is nil, since the
// settings have changed while a summary was being written, it only puts an end to that.
func (m *Machine) compact(t *Task, p *plan) {
	if p == nil {
		p = m.newPlan(t)
		m.remind(t, p)
	}
	e := journal.Event{Kind: journal.Compacted, Compaction: &p.Compaction}
	if sum := t.summary; p.drops {
		p.Summary = shorten(cmp.Or(sum.text, p.Summary), p.summaryTokens()*bytesPerToken)
		p.Gap = p.Gap || sum.failure != nil
		p.Plain = p.Plain || sum.failure != nil && sum.failure.Message == errSummaryCalled.Error()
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
func (m *Machine) passOn(p *plan) {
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

// overflow deals with a request that was too large for its model. It has t compacted, and the request
// sent again, unless nothing more can go.
func (m *Machine) overflow(t *Task, s *Step, o *Outcome) {
	m.emit(t, nil, journal.Event{
		Kind: journal.RequestFailed, Failure: metBy(t, o.Failure), Reply: s.spending(o),
		Window: m.windowShown(t, o.Window), Sent: &journal.Sent{Setup: s.Setup.ID, Model: s.Setup.Setup.Model},
	})
	g := m.gauge(t)
	hopeless := o.Window > 0 && g.fixed > o.Window
	if !hopeless && t.overflows <= maxOverflows && m.plan(t) != nil {
		return
	}
	setup := setupTokens(s.Setup.Setup)
	f := newFailure(t, journal.ModelFailure, fmt.Errorf(textCannotFit, setup, g.fixed-setup))
	f.Message += ": " + o.Failure.Message
	f.Err, f.BadHistory = cmp.Or(o.Failure.Err, errors.New(f.Message)), true
	if t == m.Root {
		m.stopRunOrFail(t, f, false)
	} else {
		m.failTask(t, f)
	}
}
