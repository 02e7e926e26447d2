package journal_test

import (
	"testing"

	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/journal/storetest"
)

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) storetest.Subject { return storetest.Subject{Store: new(journal.Memory)} })
}

func BenchmarkMemory(b *testing.B) {
	storetest.Benchmark(b, func(*testing.B) journal.Store { return new(journal.Memory) })
}
