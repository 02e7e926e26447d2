package web_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/errand-go/errand"
)

// inParallel calls do with each number from first up to end, as sixteen clients.
func inParallel(first, end int, do func(i int)) {
	var clients sync.WaitGroup
	for client := range 16 {
		clients.Go(func() {
			for i := first + client; i < end; i += 16 {
				do(i)
			}
		})
	}
	clients.Wait()
}

// BenchmarkOverview is the request that an open page repeats, with so many runs on SQLite, half of them suspended.
func BenchmarkOverview(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("runs=", n), func(b *testing.B) {
			s := newServer(b, newStore(b))
			inParallel(0, n, func(i int) {
				if res, err := s.Runner.Run(b.Context(),
					errand.Input{Prompt: []string{"hi", "ask"}[i%2], Labels: own}); res.Failure != nil {
					b.Error(err)
				}
			})
			for b.Loop() {
				if got := call(b, s, 200, "GET /api/runs", ""); strings.Count(got, `"prompt"`) != 100 {
					b.Fatalf("not 50 runs and 50 more in the inbox: %.300s", got)
				}
			}
		})
	}
}

// BenchmarkMemory serves runs from SQLite, and reports the live heap after a tenth of them and after all.
func BenchmarkMemory(b *testing.B) {
	s := newServer(b, newStore(b))
	report := func(unit string) {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // pools survive one
		runtime.ReadMemStats(&m)
		b.ReportMetric(float64(m.HeapAlloc)/1e6, unit)
	}
	const request = `{"id":"%d","threadId":"%[1]d","messages":[{"id":"u","role":"user","content":"pay","parts":[{"type":"text","text":"hi"}]}]}`
	serve := func(i int) { call(b, s, 200, []string{"POST /agui", "POST /vercel"}[i%2], fmt.Sprintf(request, i)) }
	inParallel(0, b.N/10, serve)
	report("MB-early")
	inParallel(b.N/10, b.N, serve)
	report("MB-late")
}
