package sqltest

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/journal/storetest"
)

// Benchmark runs the benchmarks.
func (e Engine) Benchmark(b *testing.B) {
	storetest.Benchmark(b, func(b *testing.B) journal.Store {
		store, _ := e.open(b, e.Place(b))
		return store
	})
	for _, runs := range []int{10, 100} {
		b.Run(fmt.Sprint("Letter/SameStore/Owned=", runs), func(b *testing.B) { e.benchmarkLetters(b, runs, false) })
		b.Run(fmt.Sprint("Letter/OtherStore/Owned=", runs), func(b *testing.B) { e.benchmarkLetters(b, runs, true) })
	}
}

// benchmarkLetters posts to one of so many owned runs. Each letter goes just after the last
// was noticed, which for a poll is the worst time.
func (e Engine) benchmarkLetters(b *testing.B, runs int, apart bool) {
	place := e.Place(b)
	owner, _ := e.open(b, place)
	sender := owner
	if apart {
		sender, _ = e.open(b, place)
	}
	for i := range runs - 1 {
		journaltest.Start(b, owner, fmt.Sprint(i), nil)
	}
	notified := journaltest.Start(b, owner, "r", nil).Watch()
	post := func() {
		is(b, "Post", sender.Post(b.Context(), "r", journal.Letter{ID: rand.Text()}), nil)
		<-notified
	}
	post() // the owner has begun to listen
	for b.Loop() {
		post()
	}
}
