package sqlstore

import (
	"cmp"
	"slices"

	"github.com/errand-go/errand/journal"
)

// A batch is the events of one append, in two parts, so that the later turns of a conversation
// need not read what its subagents did. Either part may be empty. In format 1 the first has all.
type batch struct {
	history record // those that are [journal.Event.InHistory]
	rest    record
}

func sealBatch(events []journal.Event) (b batch, err error) {
	var history, rest []*journal.Event
	for i := range events {
		if e := &events[i]; e.InHistory() {
			history = append(history, e)
		} else {
			rest = append(rest, e)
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

// events returns the batch's events in order.
func (b *batch) events() ([]journal.Event, error) {
	history, err := b.history.events()
	if err != nil {
		return nil, err
	}
	rest, err := b.rest.events()
	events := append(history, rest...)
	if len(history) > 0 && len(rest) > 0 {
		sortEvents(events)
	}
	return events, err
}

func sortEvents(events []journal.Event) {
	slices.SortFunc(events, func(a, b journal.Event) int { return cmp.Compare(a.Seq, b.Seq) })
}

func (r record) events() (events []journal.Event, err error) {
	if len(r.data) == 0 {
		return nil, r.verify()
	}
	err = unseal(r, &events)
	return events, err
}
