package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// The reminder opens a compacted history. Apart from the summary, all of it comes from the state,
// so no model can get it wrong or leave it out.

// Reminder returns its text for a view, which does not know the tools' names.
func Reminder(c *journal.Compaction) string {
	before, after := reminder(c, toolRecall)
	return strings.TrimSpace(before + "\n\n" + after)
}

func quoteWords(heading string, words []string) string {
	if len(words) == 0 {
		return ""
	}
	return heading + "\n<message>\n" + strings.Join(words, "\n</message>\n<message>\n") + "\n</message>"
}

// reminder returns what goes before the message that set the task, and what goes after it. Either may be empty.
func reminder(c *journal.Compaction, recall string) (before, after string) {
	older := len(c.Words) - min(max(c.WordsAfter, 0), len(c.Words))
	var sections []string
	add := func(when bool, text string) {
		if when {
			sections = append(sections, text)
		}
	}
	calls := append(make([]string, 0, 1+len(c.Calls)), textCallsMade)
	if c.MoreCalls > 0 {
		calls[0] += fmt.Sprintf(textMoreCalls, c.MoreCalls, recall)
	}
	for _, call := range c.Calls {
		calls = append(calls, call.Text)
	}
	add(c.Dropped > 0, fmt.Sprintf(textDropped, recall))
	add(older < len(c.Words), quoteWords(textLaterWords, c.Words[older:]))
	add(c.Summary != "", textSummary+c.Summary)
	add(c.Gap, fmt.Sprintf(textGap, recall))
	add(len(c.Calls)+c.MoreCalls > 0, strings.Join(calls, "\n- "))
	add(c.Instructions != "", textInstructionsKept+c.Instructions)
	add(c.Standing != "", textStanding+c.Standing)
	add(c.Unread, fmt.Sprintf(textUnread, recall))
	add(c.Dropped > 0, textGoOn)
	return quoteWords(textWords, c.Words[:older]), strings.Join(sections, "\n\n")
}

// remind fills in what the draft's reminder takes from the state.
func (m *Machine) remind(t *Task, p *draft) {
	var last journal.Compaction
	if t.view.Compaction != nil {
		last = *t.view.Compaction
	}
	p.Dropped, p.MoreCalls, p.Kept, p.drops = last.Dropped, last.MoreCalls, nil, false
	words, calls := slices.Clone(last.Words), slices.Clone(last.Calls)
	prompt, later := t.prompt(), min(max(last.WordsAfter, 0), len(words))
	for i, message := range t.Messages[:t.index(p.From)] {
		switch {
		case i == prompt:
			p.Kept = []int{t.position(i)}
			continue
		case t.dropped(i):
			continue
		case message.Role == chat.User && !message.Injected && message.Text() != "":
			if i < p.firstShown { // it was kept, and the last words came after it
				words = slices.Insert(words, len(words)-later, message.Text())
			} else {
				words = append(words, message.Text())
			}
			later = (later + 1) * oneIf(i > prompt)
		case message.Role == chat.Tool && i > 0:
			calls = append(calls, m.droppedCalls(t, t.Messages[i-1].Calls(), message.Results())...)
		}
		p.Dropped++
		p.drops = p.drops || i >= p.firstShown
	}
	size := min(p.percent(listPercent), maxListTokens) * bytesPerToken
	p.Words = latestWords(words, 2*size)
	p.WordsAfter = min(later, len(p.Words)-oneIf(later < len(words)))
	p.Calls = m.latestCalls(calls, size)
	p.MoreCalls += len(calls) - len(p.Calls)
	p.Standing, p.Instructions = m.standing(t, size), m.keptInstructions(t, p)
}

// latestWords returns as many of the user's messages as fit in size bytes: the first, which
// often sets the rules for the rest, and the latest.
func latestWords(words []string, size int) []string {
	if len(words) == 0 {
		return nil
	}
	rest := 0
	for _, text := range words[1:] {
		rest += len(text)
	}
	first := shorten(words[0], max(size-rest, size*2/3, minShare))
	size -= len(first)
	var latest []string
	for _, text := range slices.Backward(words[1:]) {
		if len(text) > size && latest != nil {
			break
		}
		text = shorten(text, max(size, minShare))
		latest = append(latest, text)
		size -= len(text) + len("<message></message>")
	}
	slices.Reverse(latest)
	return append([]string{first}, latest...)
}

// droppedCalls describes those of a reply's calls that should not be made twice.
func (m *Machine) droppedCalls(t *Task, calls []*chat.Call, results []*chat.Result) (lines []journal.DroppedCall) {
	s := m.scope(t)
	for i, c := range calls[:min(len(calls), len(results))] {
		tool := m.toolIn(s, c.Name)
		builtIn := tool == nil && (IsBuiltin(c.Name) || c.Name == s.recallName())
		if tool != nil && tool.Idempotent || builtIn && c.Name != toolTask {
			continue
		}
		line, outcome := journal.DroppedCall{}, string(results[i].Outcome)
		switch {
		case results[i].Outcome == chat.Open:
			line.Unknown, outcome = identity(c.Name, c.Args), textLeftOpen
		case results[i].Outcome == chat.Interrupted || results[i].Text == textPassedOver:
			if id := m.unknownIdentity(c.Name, c.Args); len(m.unknownEffects[id]) > 0 {
				line.Unknown, outcome = id, textEffectUnknown
			}
		}
		args := cmp.Or(string(results[i].Args), string(c.Args))
		line.Text = fmt.Sprintf("%s %s: %s (id %s)", c.Name, beginning(args, 120), outcome, brief(c.ID))
		lines = append(lines, line)
	}
	return lines
}

// latestCalls returns the latest lines that fit in size bytes, and any earlier one that is still
// open or of unknown effect.
func (m *Machine) latestCalls(calls []journal.DroppedCall, size int) (kept []journal.DroppedCall) {
	for _, c := range slices.Backward(calls) {
		size -= len(c.Text)
		open := slices.ContainsFunc(m.Root.openDetached(), func(other *call) bool { return other.identity() == c.Unknown })
		if size >= 0 || open || len(m.unknownEffects[c.Unknown]) > 0 {
			kept = append(kept, c)
		}
	}
	slices.Reverse(kept)
	return kept
}

// standing describes t's tasks that are at work or uncollected, with the calls that are parked in
// them, in about size bytes, and its disabled tools.
func (m *Machine) standing(t *Task, size int) string {
	var lines []string
	for _, c := range t.openDetached() {
		lines = append(lines, fmt.Sprintf(textOpenCall, c.Name, beginning(string(c.Args), 120), brief(c.ID)))
	}
	open := t.uncollected()
	for i, task := range open {
		if i == 0 {
			lines = append(lines, textOpenTasks)
		}
		status := task.toldStatus()
		line := fmt.Sprintf("- %s (%s, %s): %s", task.ID, task.Agent, status, beginning(task.Description, 100))
		if status == journal.Asking || status == journal.Deferred {
			line += " " + brief(m.lastLine(task, 0, 0, m.errorForModel))
		}
		size -= len(line)
		if size < 0 && i >= minOpenTasks {
			lines = append(lines, fmt.Sprintf(textMoreOpenTasks, len(open)-i))
			break
		}
		lines = append(lines, line)
	}
	if len(t.disabledTools) > 0 {
		lines = append(lines, fmt.Sprintf(textDisabledTools, list(slices.Sorted(maps.Keys(t.disabledTools)))))
	}
	return strings.Join(lines, "\n")
}

// minOpenTasks is how many open tasks the reminder names, however small the window.
const minOpenTasks = 3
