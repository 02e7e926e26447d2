package storetest

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// Benchmark measures appends, reads and lists, each on a new, empty store from open.
func Benchmark(b *testing.B, open func(b *testing.B) journal.Store) {
	step := []journal.Event{
		{Kind: journal.CallSettled, Task: "t1", Call: "c1", Result: &chat.Result{CallID: "c1", Name: "look", Outcome: chat.Success, Text: strings.Repeat("word ", 40)}},
		{Kind: journal.Requested, Task: "t1"},
	}
	b.Run("Append", func(b *testing.B) { benchmarkAppends(b, open(b), 1, step) })
	b.Run("Append64Runs", func(b *testing.B) { benchmarkAppends(b, open(b), 64, step) })
	b.Run("Append50MB", func(b *testing.B) {
		benchmarkAppends(b, open(b), 1, []journal.Event{Told(strings.Repeat("0123456789", 5e6))})
	})
	for _, pending := range []int{1, 10_000} {
		b.Run(fmt.Sprint("DecideAmong", pending), func(b *testing.B) {
			var parked []journal.Event
			for i := range pending {
				parked = append(parked, Parked(fmt.Sprint(i)))
			}
			w := Start(b, open(b), "r", nil, parked...)
			for i := 0; b.Loop(); i++ {
				w.Append(Decided(fmt.Sprint(i)), Parked(fmt.Sprint(i+pending)))
			}
		})
	}
	b.Run("Read10000Events", func(b *testing.B) {
		store := open(b)
		w := Start(b, store, "r", nil, Told("go"))
		for len(w.Events) < 10_000 {
			w.Append(step...)
		}
		b.ReportAllocs()
		for b.Loop() {
			if events, err := store.Events(b.Context(), "r", 0); err != nil || len(events) != 10_000 {
				b.Fatal(len(events), err)
			}
		}
	})
	b.Run("List10000Runs", func(b *testing.B) { benchmarkLists(b, open(b)) })
}

func benchmarkAppends(b *testing.B, store journal.Store, runs int, events []journal.Event) {
	var writers []*Writer
	for i := range runs {
		writers = append(writers, Start(b, store, fmt.Sprint(i), nil))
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
}

func benchmarkLists(b *testing.B, store journal.Store) {
	for i := range 10_000 {
		events := ended
		if i%100 == 0 {
			events = []journal.Event{Parked("p")}
		}
		Start(b, store, fmt.Sprint(i), map[string]string{"user": fmt.Sprint(i % 100)}, events...).Release()
	}
	for _, c := range []struct {
		name   string
		filter journal.Filter
		want   int
	}{
		{"All", journal.Filter{}, 10_000},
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
