package wire

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequestsWaitForTheFirstWithTheirPrefix(t *testing.T) {
	// Each request is sent at start, and is answered, or fails, after its delay.
	type request struct {
		key          uint64
		start, delay time.Duration
		fails        bool
		waits        time.Duration
	}
	const s = time.Second
	for name, requests := range map[string][]request{
		"until it begins":      {{delay: 2 * s}, {start: s, waits: s}, {start: s, waits: s}, {start: 3 * s}},
		"not with another":     {{delay: 2 * s}, {key: 1, start: s}},
		"not for long":         {{delay: 60 * s}, {start: s, delay: 60 * s, waits: warmUpWait - s}, {start: 9 * s}},
		"for its successor":    {{delay: s, fails: true}, {start: 2 * s, delay: 2 * s}, {start: 3 * s, waits: s}},
		"not after a failure":  {{delay: 2 * s, fails: true}, {start: s, waits: s}},
		"again once it lapsed": {{}, {start: 2 * cacheLife, delay: 2 * s}, {start: 2*cacheLife + s, waits: s}},
		"not while it is used": {{}, {start: 200 * s}, {start: 400 * s, delay: 2 * s}, {start: 401 * s}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var w warmUp
			for i, r := range requests {
				time.AfterFunc(r.start, func() {
					start := time.Now()
					report := w.wait(context.Background(), r.key)
					if waited := time.Since(start); waited != r.waits {
						t.Errorf("%s: request %d waited %v", name, i, waited)
					}
					time.Sleep(r.delay)
					report(!r.fails)
					report(false)
				})
			}
			time.Sleep(time.Hour)
		})
	}
}
