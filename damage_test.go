package errand_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// eventful returns an agent whose runs have every kind of event.
func eventful() *errand.Agent {
	onTask := func(tool, message string) chat.Model {
		return et.Then(func(req *chat.Request) chat.Model {
			ids := append([]string{"none"}, et.TaskIDs(req)...)
			return et.Call(tool, map[string]string{"task_id": ids[len(ids)-1], "message": message})
		})
	}
	flaky := returning("flaky", "", errand.Transient(errors.New("busy")))
	hand := nests(agent("hand", thenDone(call("pay")), gated("pay"))).idempotent()
	hand.Name = "hand"
	a := over(
		agent("a", thenDone(
			et.Together(et.Delegate("crasher", "job"), et.Background("asker", "job"), call("outer"), call("hand")),
			et.Call("wait_tasks", map[string]int{"timeout_seconds": 5}), onTask("message_task", "eu"), call("check_task"),
		), chain(returning("read", "text", nil), gated("pay")).idempotent(), hand),
		agent("crasher", thenDone(call("flaky")), flaky),
		agent("asker", thenDone(et.Call("ask_parent", map[string]string{"question": "where?"}), et.Status(503))),
	)
	a.Subagents[1].MaxQuestions, a.Backoff.Retries, a.Timeout = 1, 1, time.Hour
	a.MoreInstructions = func(context.Context) (string, error) { return "more", nil }
	return a
}

func approveAll(_ context.Context, p errand.Pending) errand.Decision { return errand.Approve(p.ID) }

// eventfulJournal returns that of a run which continued another, suspended and completed.
func eventfulJournal(t *testing.T) []errand.Event {
	r := durable(eventful())
	earlier := completed(t)((&errand.Runner{Agent: r.Agent, Approver: approveAll}).Run(t.Context(),
		errand.Input{Prompt: "go"}))
	s := suspended(t)(r.Run(t.Context(), begin))
	completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID), errand.Approve(s.Pending[1].ID)))
	events := stored(must(r.Store.Events(t.Context(), "r", 0)))
	events[0].Run.Earlier = &journal.Earlier{
		Run: earlier.Run, Tasks: slices.DeleteFunc(earlier.Tasks, func(t errand.Task) bool { return t.Agent == "hand" }),
	}
	return events
}

// fields adds all that can be set in v to found.
func fields(found []reflect.Value, v reflect.Value) []reflect.Value {
	if v.CanSet() {
		found = append(found, v)
	}
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		return fields(found, v.Elem())
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for i := range v.NumField() {
			found = fields(found, v.Field(i))
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			found = fields(found, v.Index(i))
		}
	}
	return found
}

// damage cuts a journal short, and near its end drops, repeats or changes events. A changed field
// is emptied or takes a value from elsewhere in the journal, so that it often passes for a real one.
func damage(events []errand.Event, donors []reflect.Value, random *rand.Rand) []errand.Event {
	events = stored(events[:2+random.IntN(len(events)-1)])
	for range 1 + random.IntN(2) {
		i := max(0, len(events)-1-int(random.ExpFloat64()*3))
		switch random.IntN(8) {
		case 0:
			events = slices.Delete(events, max(i, 1), min(i+1, len(events)))
		case 1:
			events = append(events, events[random.IntN(len(events))])
		case 2:
			i = random.IntN(min(2, len(events)))
			fallthrough
		default:
			all := slices.DeleteFunc(fields(nil, reflect.ValueOf(&events[i])), func(v reflect.Value) bool {
				return v.IsZero() && random.IntN(8) > 0
			})
			if len(all) == 0 {
				continue
			}
			field := all[random.IntN(len(all))]
			field.SetZero()
			for try := random.IntN(2) * 1000; try > 0 && field.IsZero(); try-- {
				if donor := donors[random.IntN(len(donors))]; donor.Type() == field.Type() {
					field.Set(donor)
					events = stored(events) // so that the next change cannot reach the donor
				}
			}
		}
	}
	for i := range events {
		events[i].Seq = i + 1
	}
	return stored(events)
}

// A damaged store gives out a journal as it is, and takes any append.
type damaged struct {
	journal.Store
	journal.Lease
	mu     sync.Mutex
	events []errand.Event
}

func (d *damaged) Events(_ context.Context, _ string, after int) ([]errand.Event, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.events[after:]), nil
}

func (d *damaged) Append(_ context.Context, events []errand.Event) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.events = append(d.events, events...)
	return nil
}

func (d *damaged) Claim(context.Context, string) (journal.Lease, error) { return d, nil }
func (d *damaged) Letters(context.Context) ([]journal.Letter, error)    { return nil, nil }
func (d *damaged) Watch(func())                                         {}
func (d *damaged) Get(context.Context, string) (journal.Summary, error) {
	return journal.Summary{Run: "r"}, nil
}
func (d *damaged) History(context.Context, string, int) ([][]errand.Event, error) {
	return nil, journal.ErrNotFound
}
func (d *damaged) Release() error { return nil }

func FuzzADamagedJournalIsRefusedOrResumed(f *testing.F) {
	for seed := range uint64(50) {
		f.Add(seed)
	}
	var whole []errand.Event
	var donors []reflect.Value
	f.Fuzz(func(t *testing.T, seed uint64) {
		bubble(t, func(t *testing.T) {
			if whole == nil {
				whole = eventfulJournal(t)
				donors = fields(nil, reflect.ValueOf(whole))
			}
			store := &damaged{events: damage(whole, donors, rand.New(rand.NewPCG(seed, 0)))}
			res, err := (&errand.Runner{Agent: eventful(), Store: store, Approver: approveAll}).Resume(t.Context(), "r")
			if err == nil && (res.Status != journal.Completed || res.Resumable) {
				t.Errorf("a run that is %s returned no error", res.Status)
			}
		})
	})
}

func TestAJournalThatCannotBeReadSaysWhy(t *testing.T) {
	bubble(t, func(t *testing.T) {
		resume := func(change func([]errand.Event)) error {
			store := &damaged{events: eventfulJournal(t)}
			change(store.events)
			_, err := (&errand.Runner{Agent: eventful(), Store: store}).Resume(t.Context(), "r")
			return err
		}
		is(t, resume(func([]errand.Event) {}), errand.ErrRefused) // it is whole, and has ended
		is(t, resume(func(e []errand.Event) { e[0].Run.Version++ }), journal.ErrNewer)
		is(t, resume(func(e []errand.Event) { e[len(e)-1].Status = journal.Cancelled }), journal.ErrDamaged)
		is(t, resume(func(e []errand.Event) { e[len(e)-2].Status = journal.Cancelled }), journal.ErrDamaged)
	})
}
