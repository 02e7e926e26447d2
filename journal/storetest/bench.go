package storetest

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/errand-go/errand/chat"
	jt "github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
)

// Benchmark measures appends, reads and lists at several sizes, each on a new, empty store from open.
func Benchmark(b *testing.B, open func(b *testing.B) journal.Store) {
	sized := func(name string, measure func(*testing.B, journal.Store, int), sizes ...int) {
		for _, size := range sizes {
			b.Run(fmt.Sprintf("%s=%d", name, size), func(b *testing.B) { measure(b, open(b), size) })
		}
	}
	sized("Append/Bytes", func(b *testing.B, store journal.Store, size int) {
		benchmarkAppends(b, store, 1, step(size))
	}, smallResult, 10*smallResult, 5e6, 50e6)
	sized("Append/Runs", func(b *testing.B, store journal.Store, runs int) {
		benchmarkAppends(b, store, runs, step(smallResult))
	}, 64, 640)
	sized("Decide/Parked", benchmarkDecisions, 1, 10, 10_000)
	sized("Read/Events", benchmarkReads, 1000, 10_000)
	sized("List/Runs", benchmarkLists, 1000, 10_000)
}

const smallResult = 200

// step returns the usual append: a result of so many bytes, and the request that follows it.
func step(size int) []journal.Event {
	result := &chat.Result{CallID: "c1", Name: "look", Outcome: chat.Success, Text: strings.Repeat("word ", size/5)}
	return []journal.Event{
		{Kind: journal.CallSettled, Task: "t1", Call: "c1", Result: result}, {Kind: journal.Requested, Task: "t1"},
	}
}

func benchmarkAppends(b *testing.B, store journal.Store, runs int, events []journal.Event) {
	var writers []*jt.Writer
	for i := range runs {
		writers = append(writers, jt.Start(b, store, fmt.Sprint(i), nil))
	}
	b.ReportAllocs()
	b.ResetTimer()
	var group sync.WaitGroup
	for i, w := range writers {
		group.Go(func() {
			for n, seq := i, 0; n < b.N; n, seq = n+runs, seq+len(events) {
				next := w.Next(events...)
				for j := range next {
					next[j].Seq += seq
				}
				if err := w.Lease.Append(b.Context(), next); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "appends/s")
}

func benchmarkDecisions(b *testing.B, store journal.Store, pending int) {
	var parked []journal.Event
	for i := range pending {
		parked = append(parked, jt.Parked(fmt.Sprint(i)))
	}
	w := jt.Start(b, store, "r", nil, parked...)
	for i := 0; b.Loop(); i++ {
		w.Append(jt.Decided(fmt.Sprint(i)), jt.Parked(fmt.Sprint(i+pending)))
	}
}

func benchmarkReads(b *testing.B, store journal.Store, size int) {
	w := jt.Start(b, store, "r", nil, jt.Told("go"))
	for len(w.Events) < size {
		w.Append(step(smallResult)...)
	}
	b.ReportAllocs()
	for b.Loop() {
		if events, err := store.Events(b.Context(), "r", 0); err != nil || len(events) != size {
			b.Fatal(len(events), err)
		}
	}
}

// benchmarkLists lists all of so many runs, and then 100 by each filter.
func benchmarkLists(b *testing.B, store journal.Store, runs int) {
	users := runs / 100
	for i := range runs {
		events := ended
		if i%users == 0 {
			events = []journal.Event{jt.Parked("p")}
		}
		jt.Start(b, store, fmt.Sprint(i), map[string]string{"user": fmt.Sprint(i % users)}, events...).Release()
	}
	for _, c := range []struct {
		name   string
		filter journal.Filter
		want   int
	}{
		{"All", journal.Filter{}, runs},
		{"Newest", journal.Filter{Limit: 100}, 100},
		{"Label", journal.Filter{Labels: map[string]string{"user": "7"}}, 100},
		{"Pending", journal.Filter{Pending: true}, 100},
		{"Resumable", journal.Filter{Resumable: true}, 100},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if list, err := store.List(b.Context(), c.filter); err != nil || len(list) != c.want {
					b.Fatal(len(list), err)
				}
			}
		})
	}
}
