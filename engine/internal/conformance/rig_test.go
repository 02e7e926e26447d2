// Package conformance_test is the one suite that every way of running an agent must pass.
package conformance_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/sqlite"
)

// A backend is a store, with or without an engine.
type backend struct {
	// place makes room for a test's data. It is nil if no other process can reach that.
	place func(t testing.TB) string
	open  func(ctx context.Context, place string) (journal.Store, error)
	// connect and serve are the client and the worker of an engine.
	connect func(r *rig, runner *errand.Runner) *errand.Runner
	serve   func(ctx context.Context, s setup, runner *errand.Runner) error
	// shown returns the titles of the steps that the engine shows for a run.
	shown func(r *rig) []string
	// cancel cancels a run as an operator would in the engine's own view.
	cancel func(r *rig)
}

var backends = map[string]*backend{
	"memory": {open: func(context.Context, string) (journal.Store, error) { return new(journal.Memory), nil }},
	"sqlite": {
		place: func(t testing.TB) string { return filepath.Join(t.TempDir(), "runs.db") },
		open:  func(ctx context.Context, path string) (journal.Store, error) { return sqlite.Open(ctx, path) },
	},
}

func TestMemory(t *testing.T) { t.Parallel(); conform(t, "memory", len(scenarios)) }
func TestSQLite(t *testing.T) { t.Parallel(); conform(t, "sqlite", len(scenarios)) }

// A scenario is an agent, and what must be true of running it.
type scenario struct {
	agent func(l ledger) *errand.Agent
	check func(r *rig)
	needs need
	// failsOnce is a kind of event whose first append by a worker fails.
	failsOnce journal.Kind
}

type need int

const (
	anything  need = iota
	processes      // to kill
	anEngine
	itsOwnTest
)

// conform runs the scenarios, so many at a time. Most of their time is spent waiting.
func conform(t *testing.T, name string, atOnce int) {
	var all sync.WaitGroup
	b, slots := backends[name], make(chan struct{}, atOnce)
	for title, s := range scenarios {
		if s.needs == processes && b.place == nil || s.needs == anEngine && b.serve == nil || s.needs == itsOwnTest {
			continue
		}
		all.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run(title, func(t *testing.T) {
				r := newRig(t, name, title)
				s.check(r)
				r.replays()
			})
		})
	}
	all.Wait()
}

// A setup is all that a worker process is told.
type setup struct {
	Backend, Scenario, Place string
	Ledger                   ledger
	ID                       string // of the run, and the name of its agent and queue
}

const setupVariable = "ERRAND_TEST_WORKER"

func (s setup) runner(ctx context.Context) (*errand.Runner, error) {
	store, err := backends[s.Backend].open(ctx, s.Place)
	agent := scenarios[s.Scenario].agent(s.Ledger)
	agent.Name, agent.Backoff.Delay = s.ID, time.Millisecond
	return &errand.Runner{
		Agent: agent, Store: store,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	}, err
}

func TestMain(m *testing.M) {
	if text := os.Getenv(setupVariable); text == "" {
		m.Run()
	} else if err := beWorker(text); err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		os.Exit(1)
	}
}

// beWorker is an engine's worker or, without an engine, the process that starts the run.
func beWorker(text string) error {
	go func() { // it must not outlive the test
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	var s setup
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	runner, err := s.runner(ctx)
	if err != nil {
		return err
	}
	if kind := scenarios[s.Scenario].failsOnce; kind != "" {
		runner.Store = &flakyStore{Store: runner.Store, kind: kind, ledger: s.Ledger}
	}
	if serve := backends[s.Backend].serve; serve != nil {
		return serve(ctx, s, runner)
	}
	run, err := runner.Start(context.Background(), errand.Input{ID: s.ID, Prompt: "go"})
	if err != nil {
		return err
	}
	<-ctx.Done()
	run.Leave()
	_, _ = run.Wait() // the test reads the store
	return nil
}

type flakyStore struct {
	journal.Store
	kind   journal.Kind
	ledger ledger
}

type flakyLease struct {
	journal.Lease
	*flakyStore
}

func (s *flakyStore) Claim(ctx context.Context, run string) (journal.Lease, error) {
	lease, err := s.Store.Claim(ctx, run)
	return flakyLease{lease, s}, err
}

func (l flakyLease) Append(ctx context.Context, events []journal.Event) error {
	if l.ledger.count("store failed") == 0 &&
		slices.ContainsFunc(events, func(e journal.Event) bool { return e.Kind == l.kind }) {
		l.ledger.note("store failed")
		return errors.New("the disk is full")
	}
	return l.Lease.Append(ctx, events)
}

// A rig is one scenario on one backend.
type rig struct {
	testing.TB
	setup
	*backend
	ctx     context.Context
	client  *errand.Runner
	workers []*exec.Cmd
}

func newRig(t testing.TB, backend, scenario string) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	r := &rig{TB: t, ctx: ctx, backend: backends[backend], setup: setup{
		Backend: backend, Scenario: scenario, Ledger: ledger(t.TempDir()), ID: "r" + strings.ToLower(rand.Text()[:12]),
	}}
	if r.place != nil {
		r.Place = r.place(t)
	}
	var err error
	r.client, err = r.runner(ctx)
	r.must(err)
	if store, ok := r.client.Store.(io.Closer); ok {
		t.Cleanup(func() { r.must(store.Close()) })
	}
	if r.connect != nil {
		r.client = r.connect(r, r.client)
		r.spawn()
	}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) spawn() {
	text, err := json.Marshal(r.setup)
	r.must(err)
	var log bytes.Buffer
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), setupVariable+"="+string(text)), &log, &log
	_, err = cmd.StdinPipe()
	r.must(errors.Join(err, cmd.Start()))
	r.workers = append(r.workers, cmd)
	r.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait() // it may be gone
		if strings.Contains(log.String(), "DATA RACE") {
			r.Fail()
		}
		if r.Failed() {
			r.Logf("worker %d said:\n%.6000s", cmd.Process.Pid, &log)
		}
	})
}

// signal ends one worker, and waits until it has gone.
func (r *rig) signal(worker int, sig syscall.Signal) {
	r.Helper()
	r.must(r.workers[worker].Process.Signal(sig))
	if err := r.workers[worker].Wait(); sig != syscall.SIGKILL {
		r.must(err)
	}
}

func (r *rig) start() *errand.Run {
	r.Helper()
	run, err := r.client.Start(r.ctx, errand.Input{ID: r.ID, Prompt: "go"})
	r.must(err)
	return run
}

// startElsewhere has the first worker work on the run.
func (r *rig) startElsewhere() {
	if r.serve != nil {
		r.start()
	} else {
		r.spawn()
	}
}

// recover finishes the work of a worker that has gone. An engine needs only a new worker.
func (r *rig) recover() (*errand.Result, error) {
	if r.serve != nil {
		r.spawn()
		return r.attach().Wait()
	}
	return r.resumeOnceFree()
}

func (r *rig) resumeOnceFree() (res *errand.Result, err error) {
	r.until("the run can be claimed", func() bool {
		res, err = r.client.Resume(r.ctx, r.ID)
		return !errors.Is(err, journal.ErrOwned)
	})
	return res, err
}

func (r *rig) attach() *errand.Run {
	r.Helper()
	run, err := r.client.Attach(r.ctx, r.ID)
	r.must(err)
	return run
}

func (r *rig) until(what string, ok func() bool) {
	r.Helper()
	for !ok() {
		if r.ctx.Err() != nil {
			r.Fatalf("timed out before %s", what)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (r *rig) await(entry string) {
	r.Helper()
	r.until(entry, func() bool { return r.Ledger.count(entry) > 0 })
}

// completed checks a run's end, and the outcomes in its root's history.
func (r *rig) completed(res *errand.Result, err error, outcomes ...chat.Outcome) []*chat.Result {
	r.Helper()
	if err != nil || res.Status != journal.Completed || res.Output != "done" {
		r.Fatalf("got %s %q, %v; want it completed", res.Status, res.Output, err)
	}
	return r.outcomes(res, outcomes...)
}

func (r *rig) outcomes(res *errand.Result, want ...chat.Outcome) (results []*chat.Result) {
	r.Helper()
	r.must(errandtest.CheckHistory(res.Messages))
	for _, m := range res.Messages {
		results = append(results, m.Results()...)
	}
	if !slices.EqualFunc(results, want, func(got *chat.Result, want chat.Outcome) bool { return got.Outcome == want }) {
		text, _ := json.Marshal(results)
		r.Fatalf("got the results %.3000s; want %v", text, want)
	}
	return results
}

func (r *rig) suspended(err error, tools ...string) *errand.Suspended {
	r.Helper()
	s, ok := errors.AsType[*errand.Suspended](err)
	if !ok {
		r.Fatalf("got %v; want a suspension", err)
	}
	slices.SortFunc(s.Pending, func(a, b errand.Pending) int {
		return strings.Compare(a.Tool+string(a.Args), b.Tool+string(b.Args))
	})
	if !slices.EqualFunc(s.Pending, tools, func(p errand.Pending, tool string) bool { return p.Tool == tool }) {
		r.Fatalf("got the parked calls %+v; want %v", s.Pending, tools)
	}
	return s
}

// ran checks how often things happened, in all processes together.
func (r *rig) ran(want map[string]int) {
	r.Helper()
	for entry, n := range want {
		if got := r.Ledger.count(entry); got != n {
			r.Errorf("%q happened %d times; want %d", entry, got, n)
		}
	}
}

// A ledger is a folder in which tools and models note what they do, a line for each time.
type ledger string

func (l ledger) note(entry string) (times int) { return l.write(entry, fmt.Sprint(os.Getpid())) }

func (l ledger) write(entry, line string) (times int) {
	f, err := os.OpenFile(filepath.Join(string(l), entry), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err == nil {
		_, err = fmt.Fprintln(f, line)
	}
	if err = errors.Join(err, f.Close()); err != nil {
		panic(err)
	}
	return l.count(entry)
}

func (l ledger) lines(entry string) []string {
	data, _ := os.ReadFile(filepath.Join(string(l), entry)) // none yet
	return strings.Fields(string(data))
}

func (l ledger) count(entry string) int { return len(l.lines(entry)) }

// wait blocks until an entry has been noted.
func (l ledger) wait(ctx context.Context, entry string) error {
	for l.count(entry) == 0 && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
	return ctx.Err()
}

// tool notes its name, and then runs body, if any, with the number of its executions so far.
func (l ledger) tool(name string, body func(ctx context.Context, n int) error) errand.Tool {
	return errand.RawTool(name, "", nil, func(ctx context.Context, args json.RawMessage) (_ errand.Content, err error) {
		if n := l.note(name); body != nil {
			err = body(ctx, n)
		}
		return errand.Content{Text: name + string(args)}, err
	})
}

// model notes each request.
func (l ledger) model(entry string, turns ...chat.Model) chat.Model {
	script := errandtest.Script(turns...)
	return errandtest.Then(func(*chat.Request) chat.Model { l.note(entry); return script })
}

// inHand reports whether the engine has work for the run.
func (r *rig) inHand() bool {
	has, err := r.client.Engine.Has(r.ctx, r.ID, r.ID)
	r.must(err)
	return has
}
