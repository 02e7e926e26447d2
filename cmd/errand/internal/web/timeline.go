package web

import (
	"cmp"

	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// A timeline counts milliseconds, and leaves out those for which no process was at work.
type timeline struct {
	Origin float64   `json:"origin"` // the Unix time that is its zero, while a process is at work
	Last   float64   `json:"last"`   // when the last event was
	Idle   bool      `json:"idle"`
	Breaks []float64 `json:"breaks,omitempty"` // when the last few processes took the run up
}

const maxBreaks = 20

func (t *timeline) advance(e *journal.Event) {
	now := float64(e.Time.UnixMicro()) / 1000
	if e.Kind.Restarts() {
		t.Breaks = append(t.Breaks[max(0, len(t.Breaks)+1-maxBreaks):], t.Last)
	}
	if e.Kind == journal.RunStarted || e.Kind.Restarts() {
		t.Origin, t.Idle = now-t.Last, false
	}
	if !t.Idle {
		t.Last = max(t.Last, now-t.Origin)
	}
	t.Idle = t.Idle || e.Kind == journal.RunEnded
}

// A span is a bar on a row's timeline.
type span struct {
	Key   int      `json:"key"`
	Row   int      `json:"row"`
	Tone  string   `json:"tone"`
	Start float64  `json:"start"`
	End   *float64 `json:"end"`
}

func (d *drawing) beginSpan(n *tree.Node, tone string) {
	d.endSpan(n, "")
	d.spans++
	s := &span{Key: d.spans, Row: key(n), Tone: tone, Start: d.header.Last}
	d.marks[s.Row].span = s
	d.next.Spans = append(d.next.Spans, s)
}

// endSpan ends a row's open span, if it has one, and gives it a tone unless that is "".
func (d *drawing) endSpan(n *tree.Node, tone string) {
	m := d.marks[key(n)]
	if m.span == nil {
		return
	}
	m.span.End, m.span.Tone = new(d.header.Last), cmp.Or(tone, m.span.Tone)
	m.span, d.next.Spans = nil, append(d.next.Spans, m.span)
}
