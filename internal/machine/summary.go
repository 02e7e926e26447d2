package machine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

const (
	maxSummaryRetries = 2
	// minSummaryRequest is the size in tokens below which a request for a summary is not split further.
	minSummaryRequest = 1000
)

// The ways in which a reply can be no summary.
var (
	errSummaryCalled = errors.New("the model called a tool instead of writing a summary")
	errSummaryCutOff = errors.New("the summary was refused or not finished")
	errSummaryEmpty  = errors.New("the summary was empty")
	errSummaryLong   = errors.New("the summary was no shorter than what it stood for")
)

// lacks reports whether the summary, which may be nil, has yet to cover the messages before a position.
func (s *summary) lacks(position int) bool {
	return s == nil || s.failure == nil && (s.text == "" || s.to < position)
}

// requestSummary asks for the summary of what a draft drops, or for its next part.
func (m *Machine) requestSummary(t *Task, p *draft) {
	part := m.summaryPart(t, p)
	if counted := t.summary != nil && t.summary.counted; !counted && part.Ask != "" {
		if f, wholeRun := m.overSummaryLimit(t); f != nil {
			m.limitReached(t, f, wholeRun)
			return
		}
	}
	setup := m.summarySetup(t, part)
	part.Unsigned = setup.ID != t.view.Setup
	sent := &journal.Sent{Setup: m.storePiece(setup), Model: setup.Setup.Model, Summary: part}
	m.emit(t, nil, journal.Event{Kind: journal.SummaryRequested, Sent: sent})
	m.launchSummary(t)
}

// summaryPart chooses what the next request for a summary holds. The first is as much as fits of the task's
// own request, which a provider has cached, and one more message. Any other is as much text as fits.
func (m *Machine) summaryPart(t *Task, p *draft) *journal.SummaryPart {
	s, sum := m.scope(t), cmp.Or(t.summary, new(summary))
	if s.context.Summarizer {
		return &journal.SummaryPart{To: p.From}
	}
	ask := s.askForSummary(p)
	fits := m.summaryRoom(t, p) - textTokens(ask)
	from, to := p.firstShown, t.index(p.From)
	if sum.text != "" {
		from = t.index(sum.to)
	} else if s.context.Model == nil && !p.Plain {
		end := t.longestPrefix(p.fixed+p.used-fits, from)
		if coversHalf := end > (from+to)/2; coversHalf {
			return &journal.SummaryPart{Ask: ask, To: t.position(end)}
		}
	}
	part := &journal.SummaryPart{Ask: ask, From: t.position(from)}
	part.TextBytes = max(fits, minSummaryRequest/2) * bytesPerToken
	size := part.TextBytes - len(t.background(part.TextBytes))
	for part.To = part.From; t.index(part.To) < to; part.To++ {
		shown, _ := t.mem.view.show(t.Messages, t.index(part.To))
		size -= len(transcribe(shown))
		if size < 0 && part.To > part.From {
			break
		}
	}
	return part
}

// summarySettings returns those of a request for a summary, which nothing may stop early.
func (s *Scope) summarySettings() (settings chat.Settings) {
	if s.context.Model == nil {
		settings = s.Settings
	}
	settings.Stop = nil
	return settings
}

// askForSummary returns the message that asks for a summary, short enough for the reply's limit in any language.
func (s *Scope) askForSummary(p *draft) string {
	words := max(least(p.summaryTokens()*3/4, s.summarySettings().MaxTokens/3), 50)
	if s.context.Instructions != "" {
		return fmt.Sprintf(textAskOwnSummary, s.context.Instructions, words)
	}
	return fmt.Sprintf(textAskSummary, words)
}

// summaryRoom estimates how large a request for a summary can be. It leaves room for the reply, and a
// little for what the estimate misses.
func (m *Machine) summaryRoom(t *Task, p *draft) int {
	s, window := m.scope(t), m.window(t)
	if s.context.Model != nil {
		window = cmp.Or(s.context.Model.window(), window)
	}
	window = cmp.Or(window, 2*p.size)
	if t.summary != nil {
		window = least(window, t.summary.maxRequest)
	}
	reply := max(p.scaled(p.summaryTokens()), min(s.summarySettings().MaxTokens, window/2))
	return p.estimate(window*97/100 - reply)
}

// longestPrefix returns the index, not below from, at which t's request must end to be smaller by excess tokens.
func (t *Task) longestPrefix(excess, from int) int {
	end := len(t.Messages)
	for end > from && (excess > 0 || end < len(t.Messages) && t.Messages[end].Role == chat.Tool) {
		end--
		shown, _ := t.mem.view.show(t.Messages, end)
		excess -= messageTokens(shown)
	}
	return end
}

// background returns what opens a text of at most size bytes, so that its summary can go on from the last:
// the words that set the task, and the summary so far.
func (t *Task) background(size int) string {
	var words []string
	var soFar string
	if c := t.view.Compaction; c != nil {
		words, soFar = slices.Clone(c.Words), c.Summary
	}
	if t.summary != nil && t.summary.text != "" {
		soFar = t.summary.text
	}
	if i := t.prompt(); i >= 0 {
		words = append(words, t.Messages[i].Text())
	}
	text := quoteWords(textTaskWords, latestWords(words, size/6))
	if soFar != "" {
		text += "\n\n" + textSummary + shorten(soFar, size/3)
	}
	return text + "\n\n"
}

// summaryMessages returns the messages of a request for a summary.
func (t *Task) summaryMessages(c cut, part *journal.SummaryPart) []chat.Message {
	v := viewFor(nil, t.view, c)
	if part.Unsigned {
		v.StaleTo = len(t.Messages)
	}
	if part.TextBytes == 0 {
		messages := v.of(t.Messages[:t.index(part.To)])
		if part.Ask == "" {
			return messages
		}
		return append(messages, injected(part.Ask))
	}
	var b strings.Builder
	b.WriteString(t.background(part.TextBytes))
	for i := t.index(part.From); i < t.index(part.To); i++ {
		shown, _ := v.show(t.Messages, i)
		b.WriteString(transcribe(shown))
	}
	return []chat.Message{injected("<history>\n" + shorten(b.String(), part.TextBytes) + "</history>\n\n" + part.Ask)}
}

// transcribe returns a message as text.
func transcribe(m chat.Message) string {
	var b strings.Builder
	for _, e := range entriesOf(m) {
		fmt.Fprintf(&b, "%s: %s\n\n", e.label, e.text)
	}
	return b.String()
}

// summarySetup returns the setup of a request for a summary. No output type holds for it.
func (m *Machine) summarySetup(t *Task, part *journal.SummaryPart) *journal.Piece {
	own, s := m.setup(t), m.scope(t)
	setup := *own.Setup
	switch {
	case part.TextBytes > 0:
		setup.Instructions, setup.Tools = textSummarizer, nil
	case setup.Output == nil && setup.Settings.Stop == nil:
		return own
	}
	setup.Output, setup.Settings = nil, s.summarySettings()
	if s.context.Model != nil {
		setup.Model = s.context.Model.Name
	}
	return setupPiece(setup)
}

// launchSummary hands the driver the request for a summary that has been recorded.
func (m *Machine) launchSummary(t *Task) {
	s, part := m.scope(t), t.summary.request.Summary
	messages := t.summaryMessages(s.cut(), part)
	step := &Step{
		Op: Request, Summary: part, Attempt: t.summary.retries + 1, sent: t.Attempts,
		Setup: m.summarySetup(t, part), Messages: messages, tokens: messageTokens(messages...), tiers: s.model.Tiers,
	}
	if s.context.Model != nil {
		step.tiers = s.context.Model.Tiers
	}
	m.launch(t, nil, step)
}

// summaryDone records how a request for a summary ended. No failure of it fails the task.
func (m *Machine) summaryDone(s *Step, o *Outcome) {
	t := s.task
	e := journal.Event{Kind: journal.Summarized, Reply: s.spending(o), Overruled: o.Overruled}
	history := messageTokens(s.Messages...)
	size := setupTokens(s.Setup.Setup) + history
	text, err := checkSummary(o, history)
	switch {
	case o.Signal == OK && err == nil:
		e.Text = text
	case s.cutShort(o):
		e.Failure = newFailure(t, journal.Cancellation, errors.New("the request was given up"))
	case o.Signal == OK:
		e.Failure = newFailure(t, journal.ModelFailure, err)
		if errors.Is(err, errSummaryCalled) {
			e.Reply.Parts = tidy(o.Reply, 0, func(string) bool { return false }).Parts
		}
	case o.Failure == nil:
		e.Failure = newFailure(t, journal.ToolFailure, errors.New("a hook did not accept the summary"))
	default:
		e.Failure = metBy(t, o.Failure)
		if e.Failure.Kind == journal.Cancellation { // of something that the step ran, and not of the step
			e.Failure = newFailure(t, journal.ToolFailure, errors.New(e.Failure.Public))
		}
		half := least(m.gauge(t).tokens(size), t.summary.maxRequest) / 2
		if o.Refusal == chat.Overflow && half >= minSummaryRequest {
			e.Overflow = &journal.Overflow{Tokens: least(half, o.Window)}
		} else if m.retriesSummary(t, o) {
			e.Retry = m.backoff(s.Scope.backoff, t.summary.retries, o)
		}
	}
	m.emit(t, nil, e)
}

func (m *Machine) retriesSummary(t *Task, o *Outcome) bool {
	policy := m.scope(t).backoff
	retries := min(policy.Retries, maxSummaryRetries)
	return o.Signal == Transient && t.ending == nil && !exceeds(o.retryAfter(), policy.MaxRetryAfter) &&
		(t.summary.retries < retries || o.Crowded && retries > 0)
}

// checkSummary returns the summary in an outcome, or what is wrong with it. size is that of what it stands for.
func checkSummary(o *Outcome, size int) (string, error) {
	text := o.Text // from the user's function
	if o.Reply != nil {
		text = o.Reply.Message().Text()
	}
	text = strings.TrimSpace(text)
	switch {
	case o.Reply != nil && slices.ContainsFunc(o.Reply.Parts, func(p chat.Part) bool { return p.Call != nil }):
		return "", errSummaryCalled
	case o.Reply != nil && o.Reply.Stop != chat.Done:
		return "", errSummaryCutOff
	case text == "":
		return "", errSummaryEmpty
	case textTokens(text) >= size:
		return "", errSummaryLong
	}
	return text, nil
}
