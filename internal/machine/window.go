package machine

import (
	"cmp"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// replyPercent is the part of a window that is left for the reply, and for what an estimate misses.
const replyPercent = 15

// requestLimit returns how large a request may grow in a window, in tokens.
func requestLimit(window int, settings chat.Settings) int {
	return window - max(window*replyPercent/100, min(settings.MaxTokens, window/2))
}

// window returns the window of t's model in tokens, or zero if it is unknown. An overflow can
// show it to be smaller than was stated.
func (m *Machine) window(t *Task) int {
	return least(least(m.scope(t).statedWindow(), m.learnedWindow(t)), t.maxRequest)
}

func (s *Scope) statedWindow() int { return cmp.Or(s.context.Window, s.model.window()) }

func (m Model) window() int { return least(m.Window, m.MaxInput) }

// least returns the smaller of two sizes, of which zero means unknown.
func least(a, b int) int {
	if a <= 0 || b <= 0 {
		return max(a, b, 0)
	}
	return min(a, b)
}

// learnedWindow returns what overflows have shown of the window of t's model, or zero. The
// author's figure overrules what earlier turns learned.
func (m *Machine) learnedWindow(t *Task) int {
	s := m.scope(t)
	if window := m.windows[t.windowKey(s.model.Name)]; window > 0 {
		return window
	}
	if c := t.inherited.Compaction; c != nil && c.Model == s.model.Name && s.context.Window == 0 {
		return c.Window
	}
	return 0
}

// A gauge measures a task's next request against its window.
type gauge struct {
	size       int // in the model's tokens: what it last reported, and an estimate of what came since
	unmeasured int // of size, that estimate
	// A request has overhead tokens, and scale more for each that is estimated. The other fields are estimates.
	overhead int
	scale    float64
	fixed    int // what no compaction removes: the setup, what hooks add, and the message that set the task
	used     int // by the other messages
	room     int // for those; zero if the window is unknown
	full     bool
}

// minScale is the fewest tokens that a model is believed to count for one of an estimate. With fewer, its
// server reports only part of them, or a hook shortens the requests.
const minScale = 0.4

// scalePrior is the size up to which a difference from the estimate is mostly taken for overhead, such as
// a provider's own prompt for tools, and not for a property of the text.
const scalePrior = 2000

func (m *Machine) gauge(t *Task) gauge {
	s, shown := m.scope(t), m.shown(t)
	g := gauge{scale: 1, fixed: setupTokens(m.setup(t).Setup) + t.view.Added}
	estimate := g.fixed + t.mem.view.tokens
	g.size, g.unmeasured = estimate, estimate
	if reported := t.view.Size; reported > 0 {
		since := messageTokens(shown[max(0, len(shown)-max(0, len(t.Messages)-t.view.SizeAt)):]...)
		if then := estimate - since; float64(reported) >= minScale*float64(then) {
			g.scale = float64(reported+scalePrior) / float64(then+scalePrior)
			g.overhead = reported - g.scaled(then)
		}
		g.size, g.unmeasured = reported+g.scaled(since), g.scaled(since)
	}
	pending := 0
	for _, text := range t.pendingTexts {
		pending += textTokens(text)
	}
	g.size += g.scaled(pending)
	window := m.window(t)
	if t.due == journal.Overflowed { // it was larger than the window, whatever the estimate says
		g.size = max(g.size, window)
		g.scale = max(g.scale, float64(window-g.overhead)/float64(max(estimate, 1)))
	}
	if i := t.prompt(); i >= 0 {
		prompt, _ := t.mem.view.show(t.Messages, i)
		g.fixed += messageTokens(prompt)
	}
	g.used = estimate - g.fixed
	if window > 0 {
		limit := requestLimit(window, s.Settings)
		g.room = max(g.estimate(limit)-g.fixed, g.estimate(window)/10, 1)
		g.full = g.size > limit && g.used+pending > g.room
	}
	return g
}

func (g gauge) scaled(estimate int) int { return int(float64(estimate) * g.scale) }

// tokens turns the estimate of a request into the model's tokens, and estimate does the reverse.
func (g gauge) tokens(estimate int) int { return g.scaled(estimate) + g.overhead }
func (g gauge) estimate(tokens int) int { return int(float64(tokens-g.overhead) / g.scale) }

// prompt returns the index of the message that set t's assignment, or -1 if the model is no longer shown one.
func (t *Task) prompt() int {
	for i, m := range slices.Backward(t.Messages[:t.index(t.openedAt)]) {
		if m.Role == chat.User && !m.Injected {
			if t.dropped(i) {
				break
			}
			return i
		}
	}
	return -1
}

// dropped reports whether a compaction has dropped the message with an index.
func (t *Task) dropped(i int) bool {
	c := t.view.Compaction
	return c != nil && i < t.view.Base+c.From && !slices.Contains(c.Kept, i-t.view.Base)
}

// pageBytes returns how much of a long text t's model can be given at once without crowding its window.
func (m *Machine) pageBytes(t *Task, atMost int) int {
	if m.window(t) == 0 {
		return atMost
	}
	return min(atMost, max(m.gauge(t).room/3*bytesPerToken, 2*minShare))
}
