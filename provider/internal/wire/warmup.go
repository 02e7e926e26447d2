package wire

import (
	"context"
	"maps"
	"sync"
	"time"
)

const (
	largePrefix = 8 << 10         // bytes of instructions and tools that are worth a wait
	warmUpWait  = 4 * time.Second // the longest that a request waits for another
	cacheLife   = 5 * time.Minute // the shortest that any provider keeps a prefix after its last use
)

// A warmUp lets the first of the requests with a common prefix write it to the provider's cache, so that
// the others read it. A prefix can be read once the response that wrote it has begun.
type warmUp struct {
	mu       sync.Mutex
	prefixes map[uint64]*prefix
	swept    time.Time
}

type prefix struct {
	writing chan struct{} // closed when the first request is answered or fails, and nil from then on
	used    time.Time     // when the first request started, or the latest was answered
}

// prefixes is shared by the process, as a provider's cache is by an account.
var prefixes warmUp

// wait returns when a request with that prefix should be sent, or ctx has ended. The caller must call
// report when its response begins or it fails. Only the first call counts.
func (w *warmUp) wait(ctx context.Context, key uint64) (report func(begun bool)) {
	ctx, cancel := context.WithTimeout(ctx, warmUpWait)
	defer cancel()
	for {
		p, isFirst := w.join(key)
		if !isFirst && p.writing != nil && w.await(ctx, p) {
			continue // if the first failed, another takes its place
		}
		var once sync.Once
		return func(begun bool) { once.Do(func() { w.settle(key, isFirst, begun) }) }
	}
}

// join returns the state of a prefix, and whether the caller is the one to write it.
func (w *warmUp) join(key uint64) (_ prefix, isFirst bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	isCold := func(_ uint64, p *prefix) bool { return p.writing == nil && time.Since(p.used) > cacheLife }
	if p := w.prefixes[key]; p != nil && !isCold(key, p) {
		return *p, false
	}
	if w.prefixes == nil {
		w.prefixes = map[uint64]*prefix{}
	}
	if time.Since(w.swept) > cacheLife {
		maps.DeleteFunc(w.prefixes, isCold)
		w.swept = time.Now()
	}
	w.prefixes[key] = &prefix{writing: make(chan struct{}), used: time.Now()}
	return prefix{}, true
}

// await reports whether the first request was settled in time.
func (*warmUp) await(ctx context.Context, p prefix) bool {
	select {
	case <-p.writing:
		return true
	case <-time.After(time.Until(p.used.Add(warmUpWait))):
	case <-ctx.Done():
	}
	return false
}

func (w *warmUp) settle(key uint64, isFirst, begun bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := w.prefixes[key]
	if p == nil {
		return
	}
	if begun {
		p.used = time.Now()
	}
	if !isFirst {
		return
	}
	close(p.writing)
	p.writing = nil
	if !begun {
		delete(w.prefixes, key)
	}
}
