package sqlstore

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/errand-go/errand/journal"
)

// A batch is the events of one append, in two parts, so that the later turns of a conversation
// need not read what its subagents did. Either part may be empty. In format 1 the first has all.
type batch struct {
	history record // those that are [journal.Event.InHistory]
	rest    record
}

// A storedEvent is an event as a record holds it: without its time, if that is the time of the one before it.
type storedEvent struct {
	Time           *time.Time `json:"time,omitempty"`
	*journal.Event `json:",embed"`
}

func appendEvent(events []storedEvent, e *journal.Event) []storedEvent {
	if n := len(events); n > 0 && events[n-1].Event.Time.Equal(e.Time) {
		return append(events, storedEvent{nil, e})
	}
	return append(events, storedEvent{&e.Time, e})
}

func sealBatch(events []journal.Event) (b batch, err error) {
	var history, rest []storedEvent
	for i := range events {
		if e := &events[i]; e.InHistory() {
			history = appendEvent(history, e)
		} else {
			rest = appendEvent(rest, e)
		}
	}
	b.history.data = []byte{} // its column takes no NULL
	if history != nil {
		b.history, err = seal(history)
	}
	if rest != nil && err == nil {
		b.rest, err = seal(rest)
	}
	return b, err
}

func (b *batch) verify() error { return cmp.Or(b.history.verify(), b.rest.verify()) }

// appendEvents appends the batch's events in order.
func (b *batch) appendEvents(dst []journal.Event) ([]journal.Event, error) {
	first := len(dst)
	dst, err := b.history.appendEvents(dst)
	if err != nil {
		return nil, err
	}
	dst, err = b.rest.appendEvents(dst)
	sortEvents(dst[first:])
	return dst, err
}

func sortEvents(events []journal.Event) {
	slices.SortFunc(events, func(a, b journal.Event) int { return cmp.Compare(a.Seq, b.Seq) })
}

func (r record) appendEvents(dst []journal.Event) ([]journal.Event, error) {
	if len(r.data) == 0 {
		return dst, r.verify()
	}
	var stored []storedEvent
	if err := unseal(r, &stored); err != nil {
		return nil, err
	}
	var at *time.Time
	for _, e := range stored {
		at = cmp.Or(e.Time, at)
		if at == nil || e.Event == nil {
			return nil, errors.New("an event is incomplete")
		}
		e.Event.Time = *at
		dst = append(dst, *e.Event)
	}
	return dst, nil
}
