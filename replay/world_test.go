package replay_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

var quiet = slog.New(slog.DiscardHandler)

// A world plays the models, tools and people around real runs of a random tree, with crashes and orders from outside.
type world struct {
	name   string // of its conversation
	store  *mortal
	tick   time.Duration // the unit of its delays
	agent  *errand.Agent
	called atomic.Int64 // models, bodies and all else that a replay must not call
	calm   atomic.Bool  // models answer at once

	mu     sync.Mutex
	rand   *rand.Rand
	bodies []errand.Call // of tools that are not idempotent
}

func newWorld(seed uint64, tick time.Duration) *world {
	w := &world{name: "talk", rand: rand.New(rand.NewPCG(seed, 1)), tick: tick, store: &mortal{Store: new(journal.Memory)}}
	w.agent = w.tree()
	if seed%3 == 1 {
		w.store.commit = tick
	}
	return w
}

func (w *world) intN(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.rand.IntN(n)
}

func (w *world) chance(percent int) bool { return w.intN(100) < percent }

func pick[T any](w *world, from ...T) T { return from[w.intN(len(from))] }

// work takes a while, at times whatever its context says, and counts as something that a replay must not call.
func (w *world) work(ctx context.Context) error {
	w.called.Add(1)
	if w.chance(10) {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case <-time.After(time.Duration(pick(w, 0, 0, 1, 1, 2, 3, 7, 20)) * w.tick):
		return nil
	case <-ctx.Done():
		return pick(w, nil, ctx.Err(), ctx.Err())
	}
}

type number struct {
	N int `json:"n"`
}

func (w *world) tool(name string, set func(*errand.Tool), body func(context.Context) (string, error)) errand.Tool {
	var t errand.Tool
	t = errand.NewTool(name, "Does "+name, func(ctx context.Context, _ number) (string, error) {
		if !t.Idempotent {
			w.mu.Lock()
			w.bodies = append(w.bodies, errand.CallFrom(ctx))
			w.mu.Unlock()
		}
		if err := w.work(ctx); err != nil {
			return "", pick[error](w, err, errand.Fail("half done"))
		}
		return body(ctx)
	})
	set(&t)
	return t
}

func (w *world) body(ctx context.Context) (string, error) {
	switch call := errand.CallFrom(ctx); w.intN(40) {
	case 0, 1:
		return "", errand.Fail("it did not work").With(number{1})
	case 2, 3:
		return "", errand.Retry("once more")
	case 4, 5:
		return "", errand.Transient(errors.New("busy"))
	case 6:
		return "", errors.New("broken")
	case 7:
		panic("broken")
	case 8:
		return "", errand.Fail("never again").AndDisable()
	case 9:
		if !call.Approved {
			return "", errand.NeedApproval("from the body")
		}
	case 10:
		return "", errand.NeedAnswer(errand.Question{Message: "Which?"})
	}
	return strings.Repeat("result ", pick(w, 1, 1, 20, 300)), nil
}

func (w *world) tools() []errand.Tool {
	idempotent := func(t *errand.Tool) { t.Idempotent = true }
	read := w.tool("read", idempotent, w.body)
	pay := w.tool("pay", func(t *errand.Tool) {
		t.Approval, t.Expiry = true, pick(w, 0, 0, 30*w.tick)
		t.Preview = func(context.Context, json.RawMessage) (errand.Preview, error) {
			w.called.Add(1)
			return errand.Preview{Text: "pays", Basis: pick(w, "a", "a", "a", "a", "b")}, nil
		}
	}, w.body)
	write := w.tool("write", func(t *errand.Tool) {
		t.Alone, t.DisableAfter = w.chance(30), pick(w, 0, 2)
		t.Validate = errand.Validator(func(_ context.Context, in number) error {
			return []error{nil, nil, errand.Retry("too large")}[in.N%3]
		})
	}, w.body)
	helper := &errand.Agent{Name: "helper", Tools: []errand.Tool{read, pay}}
	return []errand.Tool{
		read, pay, write, errand.NewTool[number, string]("later", "Is deferred", nil),
		w.tool(
			"slow",
			func(t *errand.Tool) { t.Timeout, t.Idempotent, t.FailWhenSpent = 5*w.tick, w.chance(50), true },
			w.body,
		),
		w.tool("host", idempotent, func(ctx context.Context) (string, error) {
			if _, err := pick(w, read, read, pay).Call(ctx, number{}); err != nil {
				return "", w.maybeTransient(err)
			}
			res, err := helper.Run(ctx, "help")
			return res.Output, w.maybeTransient(err)
		}),
	}
}

// maybeTransient has a tool try again, at times, after the work inside it has failed.
func (w *world) maybeTransient(err error) error {
	if _, waits := errors.AsType[*errand.Suspended](err); waits || w.chance(50) {
		return err
	}
	return errand.Transient(err)
}

func (w *world) tree() *errand.Agent {
	agent := func(name string) *errand.Agent {
		a := &errand.Agent{
			Name: name, Instructions: "You are " + name, Tools: w.tools(), WrapUp: w.chance(30), CancelTasks: w.chance(15),
			Limits: errand.Limits{Requests: pick(w, 0, 0, 0, 4)}, Timeout: pick(w, 0, 0, 0, 60*w.tick),
			Crashes: pick(w, 0, 0, 0, errand.Propagate), Context: errand.Context{Window: pick(w, 0, 2000, 3000)},
			Backoff: errand.Backoff{Retries: pick(w, 0, 1), Delay: w.tick, MaxDelay: 4 * w.tick},
		}
		if w.chance(25) {
			a.MoreInstructions = func(ctx context.Context) (string, error) { return errand.CallFrom(ctx).Labels["user"], nil }
		}
		if w.chance(25) {
			a.Hooks = w.hooks()
		}
		if w.chance(20) {
			a.Permissions.Ask, a.Permissions.Deny = []string{"write"}, []string{`read({"n":3})`}
			a.Permissions.Notify = func(ctx context.Context, _ errand.Notice) error { return w.work(ctx) }
		}
		return a
	}
	root, a, b := agent("root"), agent("a"), agent("b")
	root.Model = chat.ModelFunc(w.reply)
	root.Budget = errand.Budget{Concurrency: pick(w, 0, 0, 1, 2), ParallelCalls: pick(w, 0, 0, 2), Depth: 2}
	terms := func(sub *errand.Agent) errand.Subagent {
		return errand.Subagent{Agent: sub, MaxQuestions: pick(w, 0, 2), OnFailure: pick(w, "", "", "do without")}
	}
	root.Subagents, a.Subagents = []errand.Subagent{terms(a), terms(b)}, []errand.Subagent{terms(b)}
	return root
}

// plan puts a function above the world's tree. It maps the tree over items, and then runs more work side by side.
func (w *world) plan() {
	tree, tools := w.agent, w.tools()
	each := func(ctx context.Context, n int) (string, error) {
		answer, err := errand.CallAgent[string](ctx, tree.Subagents[n%2].Agent, fmt.Sprint("item ", n))
		if err != nil {
			return "", err
		}
		return errand.CallTool[string](ctx, fmt.Sprint("pay", n, answer), tools[1], number{n})
	}
	w.agent = errand.NewPlan("plan", func(ctx context.Context, _ string) (string, error) {
		items, err := errand.Map(ctx, "item", []int{0, 1, 2}, 2, each)
		if err != nil {
			return "", err
		}
		var all sync.WaitGroup
		var mailed, answer string
		var errs [3]error
		all.Go(func() { _, errs[2] = errand.Map(ctx, "item", []int{3}, 1, each) })
		all.Go(func() { // which it does not wait long for
			hurried, cancel := context.WithCancel(ctx)
			defer cancel()
			if !errand.CallFrom(ctx).Replay {
				defer time.AfterFunc(7*w.tick, cancel).Stop()
			}
			_, _ = errand.CallAgent[string](hurried, tree.Subagents[1].Agent, "be quick")
		})
		all.Go(func() {
			mailed, errs[0] = errand.Do(
				ctx,
				"mail",
				1,
				func(ctx context.Context, _ int) (string, error) { return "sent", w.work(ctx) },
			)
		})
		all.Go(func() { answer, errs[1] = errand.CallAgent[string](ctx, tree, "sum up") })
		all.Wait()
		return items[0].Value + items[2].Value + mailed + answer, cmp.Or(errs[:]...)
	})
	w.agent.Model, w.agent.Backoff, w.agent.Budget.Concurrency = tree.Model, tree.Backoff, tree.Budget.Concurrency
}

func (w *world) hooks() errand.Hooks {
	return errand.Hooks{
		BeforeModel: func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
			req.Messages = append(req.Messages, chat.UserMessage(fmt.Sprint("There are ", len(req.Messages))))
			return nil, nil
		},
		AfterModel: func(context.Context, *chat.Reply) error {
			w.called.Add(1)
			return pick(w, append(make([]error, 20), errand.Retry("not so"))...)
		},
		BeforeTool: func(_ context.Context, call *errand.Call) error {
			if string(call.Args) == `{"n":1}` {
				call.Args = json.RawMessage(`{"n":7}`)
			}
			return nil
		},
		AfterTool: func(_ context.Context, _ *errand.Call, result *errand.Content) error {
			w.called.Add(1)
			result.Text += " (seen)"
			return nil
		},
	}
}

func (w *world) reply(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	if err := w.work(ctx); err != nil {
		return nil, err
	}
	answers := 30
	if strings.HasSuffix(errand.CallFrom(ctx).Agent, "root") {
		answers = 10
	}
	switch n := w.intN(100); {
	case w.calm.Load(), req.Compacting && n < 80, n < answers:
		return et.Say(fmt.Sprint("answer ", w.intN(1000))).Reply(ctx, req)
	case n < 90:
		return et.Together([]chat.Model{w.call(req), w.call(req), w.call(req)}[w.intN(3):]...).Reply(ctx, req)
	}
	return pick(
		w,
		et.Status(429),
		et.Status(503),
		et.Status(503),
		et.Cut("so"),
		et.Status(400),
		et.Status(401),
		et.Say(""),
		et.Error(&chat.Error{Kind: chat.Overflow, Status: 400}),
		et.Give(chat.Reply{Stop: chat.CutOff}),
	).Reply(ctx, req)
}

func (w *world) call(req *chat.Request) chat.Model {
	name, id := pick(w, req.Tools...).Name, pick(w, append(et.TaskIDs(req), "nobody")...)
	for _, usual := range []string{"ask_parent", "task"} {
		if w.chance(20) && slices.ContainsFunc(req.Tools, func(t chat.ToolSpec) bool { return t.Name == usual }) {
			name = usual
		}
	}
	args := map[string]string{
		"task": fmt.Sprintf(`{"description":"work","subagent_type":%q,"mode":%q,"continue_task":%q}`,
			pick(w, "a", "b", "b"), pick(w, "sync", "async"), pick(w, "none", "none", "last")),
		"wait_tasks":   pick(w, `{}`, `{"mode":"any"}`, fmt.Sprintf(`{"timeout_seconds":%f}`, (3*w.tick).Seconds())),
		"check_task":   pick(w, `{}`, `{"task_id":"`+id+`"}`),
		"message_task": `{"task_id":"` + id + `","message":"so"}`,
		"cancel_task":  fmt.Sprintf(`{"task_id":%q,"force":%v}`, id, w.chance(50)),
		"recall":       `{"pattern":"answer"}`,
		"ask_parent":   `{"question":"Which?"}`,
	}[name]
	if args == "" {
		args = pick(w, `{"n":0}`, `{"n":1}`, `{"n":2}`, `{"n":3}`, `{"n":"0"}`, `{"n":0}`, `{"n":0}`, `{"broken`)
	}
	return et.Call(name, args)
}

func (w *world) decision(p errand.Pending) errand.Decision {
	d := journal.Decision{ID: p.ID, Verdict: pick(w, journal.Approve, journal.Approve, journal.Approve, journal.Deny)}
	switch {
	case p.Kind != journal.NeedsApproval:
		d.Verdict, d.Text = journal.Supply, "{}"
	case d.Verdict == journal.Approve && p.Rule != "" && w.chance(20):
		d.Always = true
	case d.Verdict == journal.Approve && w.chance(15):
		d.Args = json.RawMessage(`{"n":9}`)
	}
	return d
}

func (w *world) runner() *errand.Runner {
	r := &errand.Runner{Agent: w.agent, Store: w.store, Logger: quiet}
	if w.chance(30) {
		r.Approver = func(ctx context.Context, p errand.Pending) errand.Decision {
			_ = w.work(ctx) // a decision that comes too late is refused
			return pick(w, w.decision(p), errand.Decision{})
		}
	}
	return r
}

// converse runs a conversation to its end, and returns the id of each turn.
func (w *world) converse(t testing.TB, turns int) (runs []string) {
	for turn := range turns {
		w.calm.Store(false)
		in := errand.Input{
			Prompt: "go", Conversation: w.name, Labels: map[string]string{"user": "ann"}, KeepWaiting: w.chance(70),
			Compact: w.chance(10),
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(pick(w, 20, 1e6, 1e6, 1e6, 1e6, 1e6, 1e6, 1e6))*w.tick)
		run, err := w.runner().Start(ctx, in)
		if errors.Is(err, context.DeadlineExceeded) { // in real time, on a busy machine
			run, err = w.runner().Start(t.Context(), in)
		}
		if err != nil {
			t.Fatal(err)
		}
		runs = append(runs, run.ID)
		w.finish(t, run, turn < turns-1)
		cancel()
	}
	return runs
}

// finish sees a run through its sessions. With mayWait, it may leave it suspended.
func (w *world) finish(t testing.TB, run *errand.Run, mayWait bool) {
	defer time.Sleep(20 * w.tick) // for work that the run has given up on
	for session := 0; ; session++ {
		w.disturb(t, run)
		res, err := (&errand.Runner{Store: w.store}).Attach(t.Context(), run.ID)
		if err != nil {
			t.Fatal(err)
		}
		state, _ := res.Snapshot(t.Context())
		time.Sleep(time.Duration(pick(w, 1, 1, 1, 40)) * w.tick)
		if !state.Resumable || mayWait && state.Status == journal.Suspended && w.chance(40) {
			return
		}
		if session > 8 || state.Failure != nil && state.Failure.Kind == journal.LimitFailure {
			if err := res.Cancel(t.Context(), journal.Root, true); err != nil {
				t.Fatal(err)
			}
			return
		}
		w.calm.Store(session > 3)
		var decisions []errand.Decision
		for _, p := range state.Pending {
			if w.chance(80) && p.Expires.IsZero() {
				decisions = append(decisions, w.decision(p))
			}
		}
		if run, err = w.runner().Reopen(t.Context(), run.ID, decisions...); err != nil {
			t.Fatal(err)
		}
	}
}

// disturb sends a run orders, or kills its process, until its session is over.
func (w *world) disturb(t testing.TB, run *errand.Run) {
	over := make(chan struct{})
	go func() {
		defer close(over)
		_, _ = run.Wait() // any end will do
	}()
	for round := 0; ; round++ {
		select {
		case <-over:
			w.store.dead.Store(false)
			return
		case <-time.After(time.Duration(1+w.intN(30)) * w.tick):
		}
		w.calm.Store(w.calm.Load() || round > 8)
		res, _ := run.Snapshot(t.Context())
		task := pick(w, append(res.Tasks, errand.Task{ID: journal.Root})...).ID
		switch n := w.intN(20); { // an order may be refused
		case w.store.dead.Load():
		case n < 2:
			w.store.dead.Store(true)
		case n < 3:
			run.Leave()
		case n < 5:
			_ = run.Send(t.Context(), task, "mind this")
		case n < 6:
			_ = run.Compact(t.Context(), task)
		case n < 8 && task != journal.Root:
			_ = run.Cancel(t.Context(), task, w.chance(50))
		case n < 14 && len(res.Pending) > 0:
			_ = run.Decide(t.Context(), w.decision(res.Pending[0]))
		}
	}
}

// A mortal store takes nothing more from a process that has died.
type mortal struct {
	journal.Store
	dead   atomic.Bool
	commit time.Duration // that an append takes, so that inputs gather for the next
}

type mortalLease struct {
	journal.Lease
	store *mortal
}

func (m *mortal) Create(ctx context.Context, run string, events []journal.Event) (journal.Lease, error) {
	lease, err := m.Store.Create(ctx, run, events)
	return mortalLease{lease, m}, err
}

func (m *mortal) Claim(ctx context.Context, run string) (journal.Lease, error) {
	lease, err := m.Store.Claim(ctx, run)
	return mortalLease{lease, m}, err
}

// Post takes the late results of every other dead process, which has then only lost its lease.
func (m *mortal) Post(ctx context.Context, run string, letter journal.Letter) error {
	if letter.Late != nil && len(letter.Late.Call)%2 == 0 {
		return journal.ErrClosed
	}
	return m.Store.Post(ctx, run, letter)
}

func (l mortalLease) Append(ctx context.Context, events []journal.Event) error {
	time.Sleep(l.store.commit)
	if l.store.dead.Load() {
		return journal.ErrLost
	}
	return l.Lease.Append(ctx, events)
}
