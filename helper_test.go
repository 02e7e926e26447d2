package errand_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// bubble runs a test on a fake clock, and fails it if a goroutine is left blocked.
func bubble(t *testing.T, test func(t *testing.T)) { synctest.Test(t, test) }

// subtest is bubble for one case of several.
func subtest(t *testing.T, name string, test func(t *testing.T)) {
	t.Run(name, func(t *testing.T) { bubble(t, test) })
}

type args struct {
	N int    `json:"n,omitempty"`
	S string `json:"s,omitempty"`
}

// A counted tool knows how often its body ran.
type counted struct {
	errand.Tool
	runs atomic.Int32
}

func tool(name string, run func(context.Context, args) (string, error)) *counted {
	c := new(counted)
	c.Tool = errand.NewTool(name, "", func(ctx context.Context, in args) (string, error) {
		c.runs.Add(1)
		return run(ctx, in)
	})
	return c
}

func returning(name, text string, err error) *counted {
	return tool(name, func(context.Context, args) (string, error) { return text, err })
}

// sleeping returns "slept" after d, unless it is cancelled first.
func sleeping(name string, d time.Duration) *counted {
	return tool(name, func(ctx context.Context, _ args) (string, error) {
		select {
		case <-time.After(d):
			return "slept", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
}

func gated(name string) *counted {
	c := returning(name, "did "+name, nil)
	c.Approval = true
	return c
}

func (c *counted) idempotent() *counted {
	c.Idempotent = true
	return c
}

func (c *counted) ran(t *testing.T, want int) {
	t.Helper()
	if got := int(c.runs.Load()); got != want {
		t.Errorf("%s ran %d times, want %d", c.Name, got, want)
	}
}

func agent(name string, model chat.Model, tools ...*counted) *errand.Agent {
	a := &errand.Agent{Name: name, Model: model}
	for _, c := range tools {
		a.Tools = append(a.Tools, c.Tool)
	}
	return a
}

func over(parent *errand.Agent, subs ...*errand.Agent) *errand.Agent {
	for _, sub := range subs {
		parent.Subagents = append(parent.Subagents, errand.Subagent{Agent: sub})
	}
	return parent
}

func call(name string) chat.Model { return et.Call(name, nil) }

// thenDone is a script of the given turns and the answer "done".
func thenDone(turns ...chat.Model) *et.Model { return et.Script(append(turns, et.Say("done"))...) }

func after(d time.Duration, step chat.Model) chat.Model {
	return chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		select {
		case <-time.After(d):
			return step.Reply(ctx, req)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
}

// run runs an agent, and checks what must hold on every exit.
func run(t *testing.T, a *errand.Agent) (*errand.Result, error) {
	t.Helper()
	res, err := a.Run(t.Context(), "go")
	valid(t, res)
	return res, err
}

func valid(t *testing.T, res *errand.Result) {
	t.Helper()
	if res.Resumable {
		return
	}
	for _, task := range append(res.Tasks, errand.Task{Path: "the root", Messages: res.Messages}) {
		if err := et.CheckHistory(task.Messages); err != nil {
			t.Errorf("history of %s: %v", task.Path, err)
		}
	}
}

func completes(t *testing.T, a *errand.Agent) *errand.Result {
	t.Helper()
	return completed(t)(run(t, a))
}

func completed(t *testing.T) func(*errand.Result, error) *errand.Result {
	return func(res *errand.Result, err error) *errand.Result {
		t.Helper()
		valid(t, res)
		if err != nil || res.Status != journal.Completed {
			t.Fatalf("the run is %s: %v", res.Status, err)
		}
		return res
	}
}

func suspended(t *testing.T) func(*errand.Result, error) *errand.Suspended {
	return func(res *errand.Result, err error) *errand.Suspended {
		t.Helper()
		equal(t, res.Status, journal.Suspended)
		return as[*errand.Suspended](t, err)
	}
}

func as[E error](t *testing.T, err error) E {
	t.Helper()
	e, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got error %v, want a %T", err, e)
	}
	return e
}

func is(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%.600q lacks %q", text, part)
		}
	}
}

func lacks(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Errorf("%.600q holds %q", text, part)
	}
}

func results(history []chat.Message) (all []*chat.Result) {
	for _, m := range history {
		all = append(all, m.Results()...)
	}
	return all
}

// outcomes checks the outcomes of a history, given as "success failed", and returns its results.
func outcomes(t *testing.T, history []chat.Message, want string) []*chat.Result {
	t.Helper()
	var got []string
	for _, r := range results(history) {
		got = append(got, string(r.Outcome))
	}
	if !slices.Equal(got, strings.Fields(want)) {
		t.Fatalf("got outcomes %v, want %s, in %s", got, want, asJSON(history))
	}
	return results(history)
}

func asJSON(v any) string { return string(must(json.Marshal(v))) }

func lastRequest(m *et.Model) *chat.Request { return m.Requests()[len(m.Requests())-1] }

// events runs an agent with streaming, and returns its events too.
func events(t *testing.T, a *errand.Agent) (all []errand.Event, _ *errand.Result, _ error) {
	r := must((&errand.Runner{Agent: a, Stream: true}).Start(t.Context(), errand.Input{Prompt: "go"}))
	for e, err := range r.Events(t.Context(), 0) {
		all = append(all, must(e, err))
	}
	res, err := r.Wait()
	valid(t, res)
	return all, res, err
}

func ofKind(all []errand.Event, kind journal.Kind) []errand.Event {
	return slices.DeleteFunc(slices.Clone(all), func(e errand.Event) bool { return e.Kind != kind })
}

// A disk is a store that keeps only what JSON does, and that can be made to fail.
type disk struct {
	journal.Memory
	appends atomic.Int32
	failAt  int32 // the first append to fail, counting from 1; all later ones fail too
}

var errDisk = errors.New("the disk is gone")

type diskLease struct {
	journal.Lease
	disk *disk
}

func stored(events []errand.Event) []errand.Event {
	return must(journal.Decode(must(journal.Encode(events))))
}

func (d *disk) Create(ctx context.Context, run string, events []errand.Event) (journal.Lease, error) {
	lease, err := d.Memory.Create(ctx, run, stored(events))
	return diskLease{lease, d}, err
}

func (d *disk) Claim(ctx context.Context, run string) (journal.Lease, error) {
	lease, err := d.Memory.Claim(ctx, run)
	return diskLease{lease, d}, err
}

func (l diskLease) Append(ctx context.Context, events []errand.Event) error {
	if n := l.disk.appends.Add(1); l.disk.failAt > 0 && n >= l.disk.failAt {
		return errDisk
	}
	return l.Lease.Append(ctx, stored(events))
}

// durable returns a runner whose runs are resumed from their serialised journals.
func durable(a *errand.Agent) *errand.Runner { return &errand.Runner{Agent: a, Store: new(disk)} }

var begin = errand.Input{Prompt: "go", ID: "r"}

// crashed returns a runner whose store holds what r's does now, as if r's process had just been killed.
func crashed(t *testing.T, r *errand.Runner) *errand.Runner {
	fresh := durable(r.Agent)
	if err := must(fresh.Store.Create(t.Context(), begin.ID,
		must(r.Store.Events(t.Context(), begin.ID, 0)))).Release(); err != nil {
		t.Fatal(err)
	}
	return fresh
}
