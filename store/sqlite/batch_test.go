//go:build unix

package sqlite_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/store/sqlite"
)

// BenchmarkBatch maps an agent over items, with default settings. Each reads 500 bytes and answers with 200.
// The peak of memory is the process's, so run one size at a time.
func BenchmarkBatch(b *testing.B) {
	agent := &errand.Agent{Name: "reader", Model: errandtest.Say(strings.Repeat("So it is. ", 20))}
	plan := errand.NewPlan("batch", func(ctx context.Context, n int) (done int, _ error) {
		numbers := make([]int, n)
		for i := range numbers {
			numbers[i] = i
		}
		items, err := errand.Map(ctx, "item", numbers, 0, func(ctx context.Context, i int) (string, error) {
			return errand.CallAgent[string](ctx, agent, fmt.Sprint(i, strings.Repeat("Read this. ", 45)))
		})
		for _, item := range items {
			if item.Err == nil {
				done++
			}
		}
		return done, err
	})
	for _, n := range []int{2000, 20_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			store, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "runs.db"))
			if err != nil {
				b.Fatal(err)
			}
			defer store.Close()
			before := cpu(b)
			for b.Loop() {
				res, err := (&errand.Runner{Agent: plan, Store: store}).Run(b.Context(), errand.Input{Value: n})
				if err != nil || res.Output != fmt.Sprint(n) {
					b.Fatal(res.Output, err)
				}
			}
			b.ReportMetric((cpu(b)-before).Seconds()*1000/float64(b.N*n), "cpu-ms/item")
			b.ReportMetric(float64(usage(b).Maxrss)*1024/1e6, "peak-MB") // as Linux counts it
		})
	}
}

func usage(b *testing.B) (u syscall.Rusage) {
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
		b.Fatal(err)
	}
	return u
}
