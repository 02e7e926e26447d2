package web_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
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
