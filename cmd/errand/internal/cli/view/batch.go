package view

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

const (
	barWidth = 24
	// logEvery is how often a batch's progress is written where it cannot be redrawn.
	logEvery = 10 * time.Second
	// maxFailures is how many failed items get a line of their own.
	maxFailures = 20
)

// A batch counts the items of a run with --each. A tree of them would not fit a screen.
type batch struct {
	total  int
	items  map[string]item // that have started, by task
	counts map[journal.Status]int
	usage  chat.Usage

	began  time.Time // this session
	ended  int       // items, since then
	last   time.Time // of the last event
	logged time.Time
	listed int // failures
}

type item struct {
	number int32
	status journal.Status
}

func newBatch() *batch {
	return &batch{items: map[string]item{}, counts: map[journal.Status]int{}}
}

// CountItems returns how many items a run with --each has, given its root's history.
func CountItems(history []chat.Message) int {
	for _, m := range slices.Backward(history) {
		if m.Role == chat.User {
			var items []skipped
			_ = json.Unmarshal([]byte(m.Text()), &items) // anything else has none
			return len(items)
		}
	}
	return 0
}

// skipped is a JSON value that is only counted.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

func (b *batch) apply(e *journal.Event) {
	if e.Kind == journal.Streamed {
		return
	}
	b.usage.Add(e.Tokens())
	b.last = e.Time
	switch _, isItem := b.items[e.Task]; {
	case e.Kind == journal.RunStarted, e.Kind.Restarts():
		b.began, b.ended, b.logged = e.Time, 0, e.Time
	case e.Kind == journal.TaskStarted && e.Task == journal.Root:
		b.total = CountItems(e.Start.Messages)
	case e.Kind == journal.TaskStarted && e.Start.Parent == journal.Root:
		b.items[e.Task] = item{number: e.Start.Item}
		b.set(e.Task, journal.Running)
	case isItem && e.Kind == journal.TaskReopened:
		b.set(e.Task, journal.Running)
	case isItem && e.Kind == journal.TaskChanged:
		b.set(e.Task, e.Status)
	case isItem && e.Kind == journal.TaskEnded:
		b.set(e.Task, e.Status)
		b.ended++
	}
}

func (b *batch) set(task string, status journal.Status) {
	was := b.items[task]
	b.counts[was.status]--
	b.counts[status]++
	b.items[task] = item{was.number, status}
}

// hasFailed reports whether an event that the batch has just been given is an item's failure, and is due a line.
func (b *batch) hasFailed(e *journal.Event) bool {
	return e.Kind == journal.TaskEnded && e.Failure != nil && b.items[e.Task].status == journal.Failed &&
		b.listed <= maxFailures
}

func (b *batch) failureLine(e *journal.Event) string {
	b.listed++
	if b.listed > maxFailures {
		return "Further failures are only counted. Each error is in its item's line of the output."
	}
	return fmt.Sprintf("item %d failed: %s", b.items[e.Task].number, Brief(e.Failure.Message, 500))
}

// line says how the batch stands. With no time it says nothing of what is left.
func (b *batch) line(now time.Time) string {
	done, waiting := b.counts[journal.Completed], b.counts[journal.Deferred]
	failed := b.counts[journal.Failed] + b.counts[journal.Cancelled]
	text := fmt.Sprintf("%d of %d done, %d failed, %d waiting, %s", done, b.total, failed, waiting, cost(b.usage))
	if left := b.total - done - failed - waiting; left > 0 && b.ended > 0 && !now.IsZero() {
		each := now.Sub(b.began) / time.Duration(b.ended)
		text += ", about " + max(each*time.Duration(left), time.Second).Round(time.Second).String() + " left"
	}
	return text
}

// bar draws how many items have ended.
func (b *batch) bar() string {
	ended := b.counts[journal.Completed] + b.counts[journal.Failed] + b.counts[journal.Cancelled]
	full := min(barWidth*ended/max(b.total, 1), barWidth)
	return strings.Repeat("█", full) + strings.Repeat("░", barWidth-full)
}

// logLine returns a line about an event that the batch has just been given, or "" if none is due.
func (b *batch) logLine(e *journal.Event) string {
	if e.Kind != journal.RunEnded && b.last.Sub(b.logged) < logEvery {
		return ""
	}
	b.logged = b.last
	if e.Kind == journal.RunEnded {
		return b.line(time.Time{})
	}
	return b.line(b.last)
}
