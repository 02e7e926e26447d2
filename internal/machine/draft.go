package machine

import (
	"cmp"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// How a compaction divides the room that the instructions, the tools and the prompt leave, in percent.
const (
	latestPercent = 15 // the latest turns, which stay whole
	stubsPercent  = 25 // the most that the turns before them may take as stubs
	// What stays is written to the cache again, and paid for with each request. So where the room is large, it
	// gets only these parts.
	largeLatestPercent, largeStubsPercent = 4, 10

	summaryPercent = 10 // what is asked of a summary
	listPercent    = 7  // each list in the reminder
	unreadPercent  = 60 // the most for results that the model has yet to read
	fullPercent    = 90 // the most for everything
	// minWinPercent is the least part of what is used that a compaction must win to be worth making.
	minWinPercent = 10
)

// Bounds for large windows, in tokens.
const maxListTokens, maxSummaryTokens = 4000, 2000

// smallRoom is the room up to which the latest turns and the stubs get their full parts.
const smallRoom = 30_000

// A draft is a compaction that is being worked out. Its sizes are estimates of tokens.
type draft struct {
	journal.Compaction
	gauge
	firstShown int  // the index of the first message that is shown before it
	drops      bool // it drops more messages, which want a summary
}

// percent returns a part of the room.
func (p *draft) percent(n int) int { return p.room * n / 100 }

// keptOf returns a part of a size, in tokens: percent of a small one, which falls to largePercent as it grows.
func keptOf(size, percent, largePercent int) int {
	return max(min(size, smallRoom)*percent, size*largePercent) / 100
}

// summaryTokens returns the size that is asked of a summary.
func (p *draft) summaryTokens() int { return min(p.percent(summaryPercent), maxSummaryTokens) }

// setSummary gives the draft a summary, which may have three times its share of the room.
func (p *draft) setSummary(text string) {
	p.Summary = shorten(text, 3*p.percent(summaryPercent)*bytesPerToken)
	p.Gap = p.Gap || p.Summary != text
}

// draft works out how to compact t. It returns nil if that would win too little.
func (m *Machine) draft(t *Task) *draft {
	p := m.newDraft(t)
	latest := m.latestTurns(t, p)
	p.StubsTo = max(p.StubsTo, t.position(latest))
	m.remind(t, p)
	if p.Cause == journal.Asked || m.sizeUnder(t, p, latest) > keptOf(p.room, stubsPercent, largeStubsPercent) {
		m.drop(t, p, latest)
	}
	if p.Cause != journal.Asked {
		m.fitLatest(t, p, latest)
		p.Instructions = m.keptInstructions(t, p) // with those in the results that have now been cut
	}
	if won := p.used - m.sizeUnder(t, p, len(t.Messages)); won <= p.used*minWinPercent/100 {
		return nil
	}
	return p
}

// fitLatest makes the messages from an index on fit, by ever harsher means. The model has yet to read them.
func (m *Machine) fitLatest(t *Task, p *draft, latest int) {
	end := len(t.Messages)
	tooLarge := func() bool { return m.sizeUnder(t, p, end) > p.percent(fullPercent) }
	if m.sizeUnder(t, p, end)-m.sizeUnder(t, p, latest) > p.percent(unreadPercent) {
		p.CutTo, p.CutBytes = t.position(end), max(p.percent(unreadPercent)*bytesPerToken*3/4, 1)
	}
	if !tooLarge() {
		return
	}
	m.drop(t, p, latest)
	for share := unreadPercent; share >= unreadPercent/4 && tooLarge(); share /= 2 { // for each message
		p.CutTo, p.CutBytes = t.position(end), max(p.percent(share)*bytesPerToken, 1)
		p.CutAll, p.Prompt = true, t.position(t.prompt())
	}
	if tooLarge() {
		p.Unread = true
		m.drop(t, p, end)
	}
}

// unknownRoom stands for the room in a window that is unknown.
const unknownRoom = 100_000

// newDraft returns a draft that leaves t's view as it is.
func (m *Machine) newDraft(t *Task) *draft {
	p := &draft{gauge: m.gauge(t), firstShown: t.mem.view.from(t.Messages)}
	p.room, p.StubsTo = cmp.Or(p.room, unknownRoom), t.position(0)
	if last := t.view.Compaction; last != nil {
		shift := t.position(t.view.Base)
		p.Compaction = *last
		p.StubsTo += shift
		p.CutTo += shift
		p.Prompt += shift
		p.Kept, p.Notes, p.Setups, p.Unread = nil, nil, nil, false
		p.CutAll = p.CutAll && p.CutTo > p.StubsTo
		p.setSummary(last.Summary)
	}
	p.From, p.Cause = t.position(p.firstShown), cmp.Or(t.due, journal.NearlyFull)
	return p
}

// latestTurns returns the index from which t's messages stay whole: those that the model has yet to read,
// and before them as many as fit.
func (m *Machine) latestTurns(t *Task, p *draft) int {
	from, size := len(t.Messages), 0
	unread, limit := t.firstUnread(), keptOf(min(p.room, p.used), latestPercent, largeLatestPercent)
	for i := len(t.Messages) - 1; i >= p.firstShown; i-- {
		shown, _ := t.mem.view.show(t.Messages, i)
		size += messageTokens(shown)
		if size > limit && i < unread {
			break
		}
		if shown.Role != chat.Tool { // a result is never parted from its call
			from = i
		}
	}
	return from
}

// firstUnread returns the index of the first message after t's last reply or, if that made calls, of the reply.
func (t *Task) firstUnread() int {
	for i := len(t.Messages) - 1; i >= 0; i-- {
		if m := t.Messages[i]; m.Role == chat.Assistant {
			return i + oneIf(countCalls(m.Parts) == 0)
		}
	}
	return 0
}

// drop has the draft drop the messages before an index.
func (m *Machine) drop(t *Task, p *draft, index int) {
	p.From = t.position(index)
	p.StubsTo = max(p.StubsTo, p.From)
	m.remind(t, p)
}

// viewUnder returns a new view of t's history as a draft would leave it.
func (t *Task) viewUnder(p *draft) *view {
	own := t.mem.view
	if own.stubbed == nil {
		own.stubbed = map[*chat.Result]chat.Message{}
	}
	v := &view{View: t.view, cut: own.cut, stubbed: own.stubbed}
	v.Compaction, v.Base, v.StaleTo = &p.Compaction, t.earlierCount, len(t.Messages)
	return v
}

// sizeUnder estimates t's messages up to an index under a draft, without the prompt.
func (m *Machine) sizeUnder(t *Task, p *draft, index int) int {
	v, history := t.viewUnder(p), t.Messages[:index]
	size := messageTokens(v.opening(history)...)
	for i := v.from(history); i < index; i++ {
		shown, _ := v.show(history, i)
		size += messageTokens(shown)
	}
	if i := t.prompt(); 0 <= i && i < index {
		prompt, _ := v.show(history, i)
		size -= messageTokens(prompt)
	}
	return size
}
