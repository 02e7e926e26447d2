package journal

import (
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
)

// A compactLog holds a run's events in about a quarter of their size. It grows without copying.
type compactLog struct {
	chunks []*[chunkLen]record
	len    int
}

const chunkLen = 21 // fills one of the allocator's sizes

// A record is an event that has at most one detail, as nearly all do. Any other is kept whole, as its detail.
type record struct {
	task, call string
	detail     any
	time       int64 // in Unix nanoseconds
	kind       uint8 // in compactKinds
	status     uint8 // in compactStatuses
}

var (
	compactKinds = []Kind{
		CallStarted, CallSettled, Requested, Replied, TaskStarted, TaskEnded,
		TaskChanged, CallWaiting, CallParked, CallDecided, RunStarted, RunEnded,
	}
	compactStatuses = []Status{"", Completed, Running, Queued, Deferred, Suspended}
)

func (l *compactLog) add(e *Event) {
	if l.len%chunkLen == 0 {
		l.chunks = append(l.chunks, new([chunkLen]record))
	}
	if r := &l.chunks[l.len/chunkLen][l.len%chunkLen]; !r.hold(e) {
		*r = record{detail: new(*e)}
	}
	l.len++
}

// hold fills a record from an event, and reports whether that left nothing out.
func (r *record) hold(e *Event) bool {
	kind, status := slices.Index(compactKinds, e.Kind), slices.Index(compactStatuses, e.Status)
	r.task, r.call, r.time, r.kind, r.status = e.Task, e.Call, e.Time.UnixNano(), uint8(kind), uint8(status)
	return kind >= 0 && status >= 0 && time.Unix(0, r.time).UTC() == e.Time && //nolint:staticcheck // the zone counts too
		e.Text == "" && e.Trace == "" && e.Letter == "" && e.Force == 0 && !e.Last && e.Reported == nil &&
		e.Limits == nil && e.Delta == nil && e.Retry == nil && e.Nested == nil && e.Effect == nil && e.Failure == nil && e.Spent == nil &&
		hold(r, e.Result) && hold(r, e.Reply) && hold(r, e.Start) && hold(r, e.Wait) &&
		hold(r, e.Pending) && hold(r, e.Decision) && hold(r, e.Run)
}

func hold[T any](r *record, detail *T) bool {
	if detail != nil && r.detail == nil {
		r.detail = detail
		return true
	}
	return detail == nil
}

// after returns the events whose Seq is greater than seq.
func (l *compactLog) after(seq int) []Event {
	seq = max(seq, 0)
	if seq >= l.len {
		return nil
	}
	events := make([]Event, l.len-seq)
	for i := range events {
		l.read(seq+i+1, &events[i])
	}
	return events
}

// read fills a zero event from the record at a position.
func (l *compactLog) read(seq int, e *Event) {
	r := &l.chunks[(seq-1)/chunkLen][(seq-1)%chunkLen]
	e.Seq, e.Time, e.Task, e.Call = seq, time.Unix(0, r.time).UTC(), r.task, r.call
	e.Kind, e.Status = compactKinds[r.kind], compactStatuses[r.status]
	switch d := r.detail.(type) {
	case *Event:
		*e = *d
	case *chat.Result:
		e.Result = d
	case *chat.Reply:
		e.Reply = d
	case *TaskStart:
		e.Start = d
	case *Wait:
		e.Wait = d
	case *Pending:
		e.Pending = d
	case *Decision:
		e.Decision = d
	case *RunStart:
		e.Run = d
	}
}
