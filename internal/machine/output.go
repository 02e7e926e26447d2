package machine

import (
	"sync"
	"time"

	"github.com/errand-go/errand/journal"
)

// Output is what the driver has to do, in the order of the fields. The machine reuses
// Start after its next input.
type Output struct {
	Events  []journal.Event
	Start   []*Step // report each with [Machine.Done]
	Stop    []*Step // cancel their contexts
	Returns []Return
	Warn    []journal.Task // failures that the caller will not otherwise hear of
	// Wake is when to call Flush again at the latest, or zero.
	Wake time.Time
	// Over says that nothing is in flight, and that this machine has no more to do.
	Over bool

	buffer *[]journal.Event // that Events is in
}

const maxBuffer = 1 << 13

// Events are large and soon copied, so machines share the memory for them.
var buffers = sync.Pool{New: func() any { return new([]journal.Event) }}

func (o *Output) add(e *journal.Event) *journal.Event {
	if o.buffer == nil {
		o.buffer = buffers.Get().(*[]journal.Event)
		o.Events = *o.buffer
	}
	o.Events = append(o.Events, *e)
	return &o.Events[len(o.Events)-1]
}

// Recycle gives up Events and Start, for another output to use.
func (o *Output) Recycle() {
	if clear(o.Start); o.buffer != nil && cap(o.Events) <= maxBuffer {
		clear(o.Events)
		*o.buffer = o.Events[:0]
		buffers.Put(o.buffer)
		o.Events, o.buffer = nil, nil
	}
}
