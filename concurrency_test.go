package errand_test

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// A slowStore takes a second over each append.
type slowStore struct{ journal.Memory }

type slowLease struct{ journal.Lease }

func (s *slowStore) Create(ctx context.Context, run string, events []errand.Event) (journal.Lease, error) {
	lease, err := s.Memory.Create(ctx, run, events)
	return slowLease{lease}, err
}

func (l slowLease) Append(ctx context.Context, events []errand.Event) error {
	time.Sleep(time.Second)
	return l.Lease.Append(ctx, events)
}

func TestCallsOfATurnWaitForNeitherEachOtherNorTheStore(t *testing.T) {
	siblings := map[string]func(){
		"quick": func() {}, "slow": func() { time.Sleep(time.Minute) }, "exiting": runtime.Goexit,
	}
	for name, sibling := range siblings {
		subtest(t, name, func(t *testing.T) {
			const calls = 50
			starts := make(chan time.Time, calls)
			x := tool("x", func(context.Context, args) (string, error) {
				starts <- time.Now()
				sibling()
				return "", nil
			})
			model := thenDone(et.Together(slices.Repeat([]chat.Model{call("x")}, calls)...))
			res, _ := (&errand.Runner{Agent: agent("a", model, x), Store: new(slowStore)}).Run(t.Context(), begin)
			valid(t, res)
			x.ran(t, calls)
			for first := <-starts; len(starts) > 0; {
				equal(t, (<-starts).Sub(first), 0)
			}
		})
	}
}

func TestEveryConsumerSeesTheSameEventsWheneverItJoins(t *testing.T) {
	for name, store := range map[string]journal.Store{"none": nil, "slow": new(slowStore), "failing": &disk{failAt: 3}} {
		subtest(t, name, func(t *testing.T) {
			turn := after(time.Second, et.Together(et.Say("let me see"), call("x"), et.Delegate("b", "job")))
			a := over(agent("a", thenDone(turn), sleeping("x", 2*time.Second)),
				agent("b", after(time.Second, et.Say("one two"))))
			run := must((&errand.Runner{Agent: a, Store: store, Stream: true}).Start(t.Context(), begin))
			seen := make([][]errand.Event, 12)
			var consumers sync.WaitGroup
			for i := range seen {
				consumers.Go(func() {
					for e, err := range run.Events(t.Context(), 0) {
						if err == nil {
							seen[i] = append(seen[i], e)
						}
					}
				})
				time.Sleep(time.Second)
			}
			consumers.Wait()

			seq := 0
			for _, e := range seen[0] {
				if e.Kind != journal.Streamed {
					seq++
				}
				equal(t, e.Seq, seq)
			}
			res, _ := run.Wait()
			equal(t, seq, res.Seq)
			equal(t, len(ofKind(seen[0], journal.Streamed)) >= 3, true)
			for _, late := range seen[1:] {
				equal(t, asJSON(late), asJSON(seen[0]))
			}
		})
	}
}

func TestAConsumerThatFallsFarBehindStillGetsEveryEvent(t *testing.T) {
	live := must(durable(mapping(agent("a", et.Say("x")), 0)).Start(t.Context(), words(strings.Repeat("x ", 2500))))
	res := completed(t)(live.Wait())
	for _, after := range []int{0, 9000, res.Seq - 1} {
		next := after + 1
		for e, err := range live.Events(t.Context(), after) {
			if err != nil || e.Seq != next {
				t.Fatalf("got event %d and %v, want %d", e.Seq, err, next)
			}
			next++
		}
		equal(t, next, res.Seq+1)
	}
}

func TestAQuickCallIsRecordedWithoutWaitingForASlowOne(t *testing.T) {
	for _, order := range []string{"quick slow", "slow quick", "quick quick slow", "quick slow quick"} {
		subtest(t, order, func(t *testing.T) {
			quick := tool("quick", func(context.Context, args) (string, error) { return "", nil })
			slow := tool("slow", func(context.Context, args) (string, error) { time.Sleep(time.Hour); return "", nil })
			var calls []chat.Model
			for name := range strings.FieldsSeq(order) {
				calls = append(calls, call(name))
			}
			runner := &errand.Runner{Agent: agent("a", thenDone(et.Together(calls...)), quick, slow), Store: new(slowStore)}
			run, err := runner.Start(t.Context(), begin)
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Minute)
			stored, err := runner.Store.Events(t.Context(), run.ID, 0)
			settled := slices.DeleteFunc(stored, func(e errand.Event) bool { return e.Kind != journal.CallSettled })
			if want := len(calls) - 1; err != nil || len(settled) != want {
				t.Errorf("%d results are stored (%v), want %d", len(settled), err, want)
			}
			res, _ := run.Wait()
			valid(t, res)
		})
	}
}
