package work

import (
	"context"
	"errors"
	"fmt"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
)

// Client returns a copy of r whose runs go to queue.
func Client(r *errand.Runner, queue driver.Queue) *errand.Runner {
	client := *r
	var store journal.Store = noStore{}
	if r.Store != nil {
		store = driver.Plain(r.Store)
	}
	client.Store = &driver.Queued{Store: store, Queue: queue}
	return &client
}

var errNoStore = &errand.ConfigError{Err: fmt.Errorf("a runner on an engine needs a Store that its clients and workers share: %w", errors.ErrUnsupported)}

// noStore stands in for a client's missing store, so that each use of the runner says what is wrong.
type noStore struct{}

func (noStore) Create(context.Context, string, []journal.Event) (journal.Lease, error) {
	return nil, errNoStore
}
func (noStore) Claim(context.Context, string) (journal.Lease, error)         { return nil, errNoStore }
func (noStore) Events(context.Context, string, int) ([]journal.Event, error) { return nil, errNoStore }
func (noStore) Wait(context.Context, string, int) error                      { return errNoStore }
func (noStore) Post(context.Context, string, journal.Letter) error           { return errNoStore }
func (noStore) History(context.Context, string) ([][]journal.Event, error)   { return nil, errNoStore }
func (noStore) Get(context.Context, string) (journal.Summary, error) {
	return journal.Summary{}, errNoStore
}
func (noStore) Delete(context.Context, ...string) error { return errNoStore }
func (noStore) List(context.Context, journal.Filter) ([]journal.Summary, error) {
	return nil, errNoStore
}
