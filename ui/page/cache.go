package page

import (
	"sync"
	"time"

	"github.com/errand-go/errand/journal"
)

// keepFor is how long a value stays in a cache after its last use.
const keepFor = 30 * time.Second

// A cache has what open pages are looking at, and so is empty while none is open. The zero value is ready to use.
type cache[K comparable, V any] struct {
	mu    sync.Mutex
	items map[K]cached[V]
}

type cached[V any] struct {
	value  V
	expiry *time.Timer
}

func (c *cache[K, V]) get(key K) (value V, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	item, found := c.items[key]
	if found {
		item.expiry.Reset(keepFor)
	}
	return item.value, found
}

// add stores a value unless the key has one, and returns the one that is stored.
func (c *cache[K, V]) add(key K, value V) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if item, found := c.items[key]; found {
		return item.value
	}
	if c.items == nil {
		c.items = map[K]cached[V]{}
	}
	c.items[key] = cached[V]{value, time.AfterFunc(keepFor, func() { c.remove(key) })}
	return value
}

func (c *cache[K, V]) remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.items, key)
}

// A runKey tells a run from any other that has had its id.
type runKey struct {
	id      string
	created int64
}

func keyOf(run *journal.Summary) runKey { return runKey{run.Run, run.Created.UnixNano()} }
