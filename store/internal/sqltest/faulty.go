package sqltest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/errand-go/errand/store/internal/sqlstore"
)

// faulty is a database that can be made to misbehave.
type faulty struct {
	sqlstore.Database
	refuse, loseAnswer atomic.Bool

	mu     sync.Mutex
	owner  string
	frozen bool
}

var errFault = errors.New("the connection broke")

func (f *faulty) Write(ctx context.Context, statements []sqlstore.Statement) (bool, error) {
	if f.refuse.Load() {
		return false, errFault
	}
	ok, err := f.Database.Write(ctx, statements)
	if f.loseAnswer.Swap(false) {
		return false, errFault
	}
	return ok, err
}

func (f *faulty) Beat(ctx context.Context, owner string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.owner = owner
	if f.frozen {
		return nil
	}
	return f.Database.Beat(ctx, owner)
}

// freeze stops the heartbeat, and skips the wait for it to lapse.
func (f *faulty) freeze(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.frozen = true
	return f.Retire(ctx, f.owner)
}
