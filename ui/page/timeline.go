package page

import (
	"cmp"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// A timeline counts milliseconds, and leaves out those for which no process was at work.
type timeline struct {
	origin float64 // the Unix time that is its zero, while a process is at work
	last   float64 // when the last event was
	idle   bool
	breaks []float64 // when the last few processes took the run up
}

const maxBreaks = 20

func millis(t time.Time) float64 { return float64(t.UnixMicro()) / 1000 }

func (t *timeline) advance(e *journal.Event) {
	now := millis(e.Time)
	if e.Kind.Restarts() {
		t.breaks = append(t.breaks[max(0, len(t.breaks)+1-maxBreaks):], t.last)
	}
	if e.Kind == journal.RunStarted || e.Kind.Restarts() {
		t.origin, t.idle = now-t.last, false
	}
	if !t.idle {
		t.last = max(t.last, now-t.origin)
	}
	t.idle = t.idle || e.Kind == journal.RunEnded
}

// now returns how far the timeline has got.
func (t *timeline) now(live bool) float64 {
	if !live || t.idle {
		return t.last
	}
	return max(t.last, millis(time.Now())-t.origin)
}

// A span is a bar on a row's timeline.
type span struct {
	Tone  tone     `json:"tone"`
	Start float64  `json:"start"`
	End   *float64 `json:"end"`
}

func (d *drawing) timeTask(e *journal.Event, task *tree.Node) {
	switch e.Kind {
	case journal.Requested, journal.SummaryRequested:
		d.beginSpan(task, busy)
	case journal.RequestFailed, journal.Summarized, journal.Replied:
		if e.Failure != nil {
			d.endSpan(task, bad)
		}
		d.endSpan(task, "")
		if e.Retry != nil {
			d.beginSpan(task, waiting)
		}
	case journal.TaskEnded:
		d.marks[key(task)].end = new(d.timeline.last)
		d.endSpan(task, "")
	case journal.TaskReopened:
		d.marks[key(task)].end = nil
	}
}

var outcomeTones = map[chat.Outcome]tone{chat.Success: good, chat.Failed: bad}

func (d *drawing) timeCall(e *journal.Event, call *tree.Node) {
	if call.Delegate != nil { // its row is now its task's
		return
	}
	switch e.Kind {
	case journal.CallStarted:
		d.marks[key(call)].blocked = false
		d.beginSpan(call, busy)
	case journal.CallWaiting:
		if e.Wait.Nested {
			d.marks[key(call)].blocked = true
			d.beginSpan(call, waiting)
		}
	case journal.CallRetrying:
		d.endSpan(call, bad)
		d.beginSpan(call, waiting)
	case journal.CallParked:
		if call.Pending != nil { // or else a grant answers it
			d.endSpan(call, waiting)
			d.beginSpan(call, waiting)
		}
	case journal.CallDecided:
		d.endSpan(call, "")
	case journal.CallReopened:
		d.marks[key(call)].end = nil
	case journal.CallSettled:
		d.marks[key(call)].end = new(d.timeline.last)
		d.endSpan(call, cmp.Or(outcomeTones[e.Result.Outcome], idle))
	}
}

func (d *drawing) beginSpan(n *tree.Node, t tone) {
	d.endSpan(n, "")
	m := d.marks[key(n)]
	m.spans = append(m.spans, span{Tone: t, Start: d.timeline.last})
}

// endSpan ends a row's open span, if it has one, and gives it a tone unless that is "".
func (d *drawing) endSpan(n *tree.Node, t tone) {
	spans := d.marks[key(n)].spans
	if len(spans) == 0 {
		return
	}
	if last := &spans[len(spans)-1]; last.End == nil {
		last.End, last.Tone = new(d.timeline.last), cmp.Or(t, last.Tone)
	}
}
