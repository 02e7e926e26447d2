package machine

import (
	"cmp"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A summary is one that is being written for a compaction.
type summary struct {
	text       string // so far
	to         int    // the position up to which text covers the history, once there is any
	request    *journal.Sent
	counted    bool // the next attempt is of a request that is already counted
	retries    int
	maxRequest int              // in tokens, once a request for it has overflowed
	called     bool             // the model called a tool instead
	failure    *journal.Failure // for which it was given up
}

// position turns an index of t's history into a position as the journal has them.
func (t *Task) position(index int) int { return index - t.earlierCount }

// index is the reverse of position, within the history that has been read.
func (t *Task) index(position int) int { return min(max(t.earlierCount+position, 0), len(t.Messages)) }

// shifted returns a view of a history that has had n messages put before it.
func shifted(v journal.View, n int) journal.View {
	v.Base += n
	v.SizeAt += n
	if v.StaleTo > 0 {
		v.StaleTo += n
	}
	v.NoFiles = slices.Clone(v.NoFiles)
	for i := range v.NoFiles {
		v.NoFiles[i].From += n
		v.NoFiles[i].To += n
	}
	return v
}

// viewAfter returns t's view once n messages with the given view are put before its history.
func (t *Task) viewAfter(earlier journal.View, n int) journal.View {
	v := shifted(t.view, n)
	v.NoFiles = slices.Concat(earlier.NoFiles, v.NoFiles)
	if v.Compaction == nil {
		v.Compaction, v.Base = earlier.Compaction, earlier.Base
	}
	if v.StaleTo == 0 && t.firstSetup != "" && earlier.Setup != "" && t.firstSetup != earlier.Setup {
		v.StaleTo = n + t.firstSetupAt
	}
	if t.view.Size == 0 && t.view.Compaction == nil {
		v.Size, v.SizeAt = earlier.Size, earlier.SizeAt
	}
	v.StaleTo = cmp.Or(v.StaleTo, earlier.StaleTo)
	if v.Setup == "" {
		v.Setup, v.Added = earlier.Setup, earlier.Added
	}
	return v
}

// sentWith notes the setup of a request. A new one invalidates the reasoning so far.
func (t *Task) sentWith(setup string) {
	if t.firstSetup == "" {
		t.firstSetup, t.firstSetupAt = setup, t.position(len(t.Messages))
	}
	if t.view.Setup != "" && t.view.Setup != setup {
		t.view.StaleTo = len(t.Messages)
	}
	t.view.Setup, t.view.Added = setup, 0
}

// measured notes the size that the model reported for the history up to its reply.
func (t *Task) measured(u chat.Usage) {
	if u.InputTokens > 0 && u.Estimated == 0 {
		t.view.Size, t.view.SizeAt = u.InputTokens+u.OutputTokens, len(t.Messages)
	}
	t.overflows, t.maxRequest, t.compacted = 0, 0, false
}

func (s *State) noteOverflow(o *journal.Overflow, t *Task) {
	t.due, t.maxRequest = journal.Overflowed, o.Tokens
	t.overflows++
	if o.Lasts {
		setKey(&s.windows, t.windowKey(o.Model), o.Tokens)
	}
}

// windowKey names what a learned window holds for: a model or, if that has no name, an agent.
func (t *Task) windowKey(model string) string { return cmp.Or(model, t.Path) }

func (s *State) summaryRequested(e *journal.Event, t *Task) {
	if t.summary == nil {
		t.summary = new(summary)
	}
	if !t.summary.counted && e.Sent.Summary.Ask != "" && e.Origin == nil {
		t.spendOnBudgets(chat.Usage{Requests: 1})
	}
	t.summary.request, t.summary.counted = e.Sent, true
	t.Attempts++
	t.setStatus(journal.Running, e.Time)
	s.setPhase(t, requesting)
}

func (s *State) summarized(e *journal.Event, t *Task) {
	sum, part := t.summary, t.summary.request.Summary
	if e.Reply != nil {
		t.count(e, e.Reply.Usage)
		sum.called = countCalls(e.Reply.Parts) > 0
	}
	sum.request = nil
	s.setPhase(t, ready)
	switch {
	case e.Retry != nil:
		sum.retries += oneIf(!e.Retry.Free)
		t.retryAt = e.Retry.At
		t.setStatus(journal.Retrying, e.Time)
		s.setPhase(t, backingOff)
	case e.Overflow != nil:
		sum.maxRequest = e.Overflow.Tokens
	case e.Failure == nil:
		sum.text, sum.to, sum.counted, sum.retries = e.Text, part.To, false, 0
	case e.Failure.Kind != journal.Cancellation:
		sum.failure = e.Failure
	}
}

func (s *State) compacted(e *journal.Event, t *Task) {
	c := e.Compaction
	t.view.Compaction, t.view.Base = c, t.earlierCount
	t.view.StaleTo, t.view.Size = len(t.Messages), 0
	t.due, t.summary, t.compacted, t.unsentFailure = "", nil, true, false
	if c.Notes != nil {
		t.notes = append(t.notes, c.Notes)
	}
	for _, id := range c.Setups {
		if s.pieces[id] == nil {
			setKey(&s.pieces, id, &journal.Piece{ID: id}) // stored in a turn that has not been read
		}
	}
}

func (t *Task) filesRefused(span journal.Span) {
	span.From, span.To = span.From+t.earlierCount, span.To+t.earlierCount
	t.view.NoFiles = append(slices.Clip(t.view.NoFiles), span)
	t.view.StaleTo = len(t.Messages)
}
