package machine

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/errand-go/errand/journal"
)

// A report on many tasks has about reportBytes, so as not to flood the parent. It shows the
// first minPage bytes of each result if it has the room, and at least minShare.
const reportBytes, minPage = 24_000, 1000

// headingBytes is about the most that a report has besides its result.
const headingBytes = 400

// A wording gives the text of a task's failure for some reader.
type wording func(*Task, *journal.Failure) string

// forEndUsers is the wording that never has the real error.
func forEndUsers(_ *Task, f *journal.Failure) string { return f.Public }

// room returns how much can be told to t's model in one result, without being cut or crowding its window.
func (m *Machine) room(t *Task) int {
	limit := m.scope(t).resultBytes()
	if limit < 0 {
		return m.pageBytes(t, math.MaxInt)
	}
	return m.pageBytes(t, max(limit-1000, limit/2))
}

// reports describes as many of parent's tasks as fit in one result, news first. The rest stay
// uncollected. failure is set if the text is of one task, which failed.
func (m *Machine) reports(
	parent *Task, tasks []*Task, show wording,
) (text string, reported []string, failure *journal.Failure) {
	if len(tasks) == 0 {
		return textNoTasks, nil, nil
	}
	isNews := func(t *Task) bool { return t.awaiter == nil && (t.question != nil || t.phase == ended && !t.reported) }
	slices.SortStableFunc(tasks, func(a, b *Task) int { return oneIf(isNews(b)) - oneIf(isNews(a)) })
	room := m.room(parent)
	news := 0
	for _, t := range tasks {
		news += oneIf(isNews(t))
	}
	page := max(room/max(news, 1)-headingBytes, min(room, minShare))
	if news > 1 {
		page = min(page, max(reportBytes/news, minPage))
	}
	var b strings.Builder
	for i, t := range tasks {
		report := m.report(t, 0, page*oneIf(isNews(t)), show)
		if i > 0 && b.Len()+len(report) > room {
			fmt.Fprintf(&b, textMoreTasks, len(tasks)-i)
			break
		}
		if i > 0 {
			b.WriteString("\n\n")
		}
		b.WriteString(report)
		if isNews(t) {
			reported = append(reported, t.ID)
		}
	}
	if len(tasks) == 1 && tasks[0].Status == journal.Failed {
		failure = tasks[0].Failure
	}
	return b.String(), reported, failure
}

// statusReport is a report without the task's result.
func (m *Machine) statusReport(t *Task) string { return m.report(t, 0, 0, m.errorForModel) }

// report describes a task to its parent's model, with at most page bytes of its result, from offset on.
func (m *Machine) report(t *Task, offset, page int, show wording) string {
	return fmt.Sprintf("Task: %s\nSubagent: %s\nStatus: %s\nDescription: %s\n%s", t.ID, t.Agent, t.toldStatus(),
		brief(t.Description), m.lastLine(t, offset, page, show))
}

// lastLine returns the end of a report: the task's result, error or question, or what it waits for.
func (m *Machine) lastLine(t *Task, offset, page int, show wording) (last string) {
	switch t.toldStatus() {
	case journal.Completed:
		last = "Result: " + excerpt(t, offset, page)
	case journal.Failed:
		last = "Error: " + show(t, t.Failure)
		switch s := m.scope(t); {
		case !IsRecoverable(t.Failure):
		case s != nil && s.Terms.OnFailure != "":
			last += ". " + s.Terms.OnFailure
		default:
			last = strings.TrimSuffix(last, ".") + "." + t.progress()
		}
	case journal.Cancelled:
		last = "Error: the task was cancelled." + t.progress()
	case journal.Asking:
		last = "Question: " + t.question.wait.Question
	case journal.Deferred:
		var calls []string
		for _, p := range m.pendingIn(func(c *call) bool { return c.task.isUnder(t) }) {
			need := "approval of "
			if p.Kind == journal.NeedsResult {
				need = "a result for "
			}
			calls = append(calls, need+p.Tool)
		}
		last = "Waiting on: " + list(slices.Compact(calls))
	case journal.Queued:
		last = "Waiting on: its turn to start"
	case journal.Retrying:
		last = "Waiting on: another try at a failed request"
	default:
		last = "Waiting on: its own work"
	}
	return last
}

func excerpt(t *Task, offset, page int) string {
	if page == 0 {
		return textGivenEarlier
	}
	text := t.answer()
	from := boundary(text, offset)
	to := boundary(text, from+min(max(page, 4), len(text)))
	if to == len(text) {
		return text[from:]
	}
	return text[from:to] + fmt.Sprintf(textMoreResult, from, to, len(text), t.ID, to)
}
