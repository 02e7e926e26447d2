package machine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// maxOverflows is how often in a row one request is compacted and sent again.
const maxOverflows = 6

// overflowed reports whether a failed request should be made smaller. While another of its models
// may yet come back, a fallback's overflow waits until the retries are spent.
func (m *Machine) overflowed(t *Task, o *Outcome) bool {
	s := m.scope(t)
	lastTry := o.Signal == Transient && !o.Crowded && t.failedAttempts >= s.backoff.Retries
	return !s.context.Off && t.ending == nil && (o.Refusal == chat.Overflow || lastTry && fallbackOverflow(o) != nil)
}

func fallbackOverflow(o *Outcome) *chat.Share {
	if o.Reply == nil {
		return nil
	}
	if i := slices.IndexFunc(o.Reply.Fallbacks, func(s chat.Share) bool { return s.Overflowed }); i >= 0 {
		return &o.Reply.Fallbacks[i]
	}
	return nil
}

// overflow has t compacted, and its request sent again, unless nothing more can go.
func (m *Machine) overflow(t *Task, s *Step, o *Outcome) {
	m.emit(t, nil, journal.Event{
		Kind: journal.RequestFailed, Failure: metBy(t, o.Failure), Reply: s.spending(o), Overflow: m.lessonOf(t, o),
	})
	g := m.gauge(t)
	hopeless := o.statesWindow() && g.fixed > o.Window
	setup := setupTokens(s.Setup.Setup)
	holdsMore := setupTokens(m.setup(t).Setup) < setup // tools back, now that the window is known
	if !hopeless && t.overflows <= maxOverflows && (holdsMore || m.draft(t) != nil) {
		return
	}
	f := newFailure(t, journal.ModelFailure, fmt.Errorf(textCannotFit, setup, g.fixed-setup))
	f.Message += ": " + o.Failure.Message
	f.Err, f.BadHistory = cmp.Or(o.Failure.Err, errors.New(f.Message)), true
	if t == m.Root {
		m.stopRunOrFail(t, f, false)
	} else {
		m.failTask(t, f)
	}
}

func (o *Outcome) statesWindow() bool { return o.Window > 0 && !o.guessed }

// maxDensity is the most tokens that a model is taken to count for one of an estimate of text.
const maxDensity = 4

// lessonOf returns how large t's request may be after an overflow, and whether that is its model's window.
// It is not if a fallback may have overflowed, or if the estimate is more likely wrong than the window.
func (m *Machine) lessonOf(t *Task, o *Outcome) *journal.Overflow {
	g, window := m.gauge(t), m.window(t)
	guess := max(max(g.size, g.tokens(g.fixed+g.used))*95/100, t.view.Size, 1)
	lesson := &journal.Overflow{Tokens: cmp.Or(o.Window, least(window, guess)), Stated: o.statesWindow()}
	unmeasured := t.Messages[min(t.view.SizeAt*oneIf(t.view.Size > 0), len(t.Messages)):]
	switch {
	case o.Reply != nil && len(o.Reply.Fallbacks) > 0:
	case o.Window > 0:
		lesson.Lasts = true
	case slices.ContainsFunc(unmeasured, hasFiles):
	default:
		lesson.Lasts = m.scope(t).statedWindow() == 0 || g.size+(maxDensity-1)*g.unmeasured < window
	}
	if lesson.Lasts {
		lesson.Model = m.scope(t).model.Name
	}
	return lesson
}
