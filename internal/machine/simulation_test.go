package machine

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

func TestMain(m *testing.M) {
	// Defaults, which flags on the command line override.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// TestSimulation drives the machine with random trees, replies, outcomes, faults, orders,
// restarts, outages of the store and orders of completion, and checks the invariants in invariant_test.go.
func TestSimulation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{
			t: t, now: time.Unix(1e9, 0).UTC(), shadow: new(State), book: newBook(),
			rand:  rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)),
			nests: rapid.Bool().Draw(t, "nested"),
			chaos: rapid.IntRange(0, 12).Draw(t, "chaos"),
		}
		w.config = Config{Agent: w.tree(), Durable: !w.chance(25), Approver: w.chance(20), Answerer: w.chance(20)}
		if w.chance(20) {
			w.plan, w.nests = w.makePlan(w.config.Agent), true
		}
		w.run(rapid.IntRange(5, 120).Draw(t, "moves"))
	})
}

// A world plays everything outside the machine.
type world struct {
	t     *rapid.T
	rand  *rand.Rand
	nests bool // tools make nested calls and run agents
	chaos int  // percent of moves that are orders, restarts and leaps of time
	calm  bool // the run is being brought to its end

	cutBatch bool // a function has called off a batch, perhaps before all of its items had begun

	config  Config
	agents  []*Agent
	helper  *Agent
	plan    map[string][]action // by agent, if the root is a plan
	letters []journal.Letter    // with late results
	m       *Machine
	now     time.Time
	wake    time.Time
	over    bool
	working []*work
	events  []journal.Event
	turns   [][]journal.Event // the journals of the conversation's earlier turns
	shadow  *State            // folded from the events as a store would return them
	book    *book
	answers int
}

// work is a step in flight.
type work struct {
	*Step
	waiting *NestedRequest
	asked   int // how many requests its function has made
	blocked bool
	stopped bool
}

func (w *world) chance(percent int) bool { return w.rand.IntN(100) < percent }

func pick[T any](w *world, from ...T) T { return from[w.rand.IntN(len(from))] }

var simTools = []Tool{
	{Name: "plain"},
	{Name: "idem", Idempotent: true},
	{Name: "host", Idempotent: true},
	{Name: "pay", Approval: true},
	{Name: "soon", Approval: true, Expiry: time.Minute},
	{Name: "later", Deferred: true, Expiry: 30 * time.Minute},
	{Name: "alone", Alone: true, DisableAfter: 2},
	{Name: "change", Alone: true, Approval: true, DefaultApproval: true},
	{Name: "slow", Timeout: 10 * time.Second, FailWhenSpent: true},
}

func (w *world) tree() *Agent {
	agent := func(name string) *Agent {
		a := &Agent{
			Name: name, Tools: simTools, Specs: specsOf(simTools),
			Limits:  journal.Limits{Requests: pick(w, 0, 0, 0, 4), ToolCalls: pick(w, 0, 0, 0, 0, 6)},
			Timeout: pick(w, 0, 0, 0, time.Minute), Crashes: pick(w, 0, 0, 0, Propagate),
			Backoff: Backoff{Retries: pick(w, 0, 1, -1)},
			WrapUp:  w.chance(15), CancelTasks: w.chance(15), Prepared: w.chance(15), Hooked: w.chance(10),
			Repeats: pick(w, "", "", AskRepeats, DenyRepeats), Notifies: w.chance(15),
			Rules:   Rules{Allow: w.rules(), Ask: w.rules(), Deny: w.rules()},
			Context: Context{Window: pick(w, 0, 0, 0, 1500, 3000), Off: w.chance(3), Summarizer: w.chance(10)},
		}
		if w.chance(25) {
			w.searching(a)
		}
		w.agents = append(w.agents, a)
		return a
	}
	root, a, b := agent("root"), agent("a"), agent("b")
	w.helper = agent("helper")
	w.helper.Budget = Budget{
		Limits: journal.Limits{Requests: pick(w, 0, 3)}, Depth: pick(w, 0, 1), Concurrency: pick(w, 0, 1),
	}
	for _, parent := range []*Agent{root, a, w.helper} {
		for _, sub := range []*Agent{a, b} {
			parent.Subagents = append(parent.Subagents, Subagent{
				Agent: sub, OnFailure: pick(w, "", "", "do without"), Mode: pick(w, "", "", "", Sync, Async),
				MaxQuestions: pick(w, 0, 2),
			})
		}
	}
	root.Improvise = &Improvise{Template: Subagent{Agent: agent("made")}}
	root.Budget = Budget{
		Limits: journal.Limits{
			Requests: pick(w, 0, 0, 12), ToolCalls: pick(w, 0, 0, 0, 10), TotalTokens: pick(w, 0, 0, 0, 150),
		},
		Depth: pick(w, 0, 2, 1), Concurrency: pick(w, 0, 1, 2), ParallelCalls: pick(w, 0, 0, 1, 2),
	}
	return root
}

func (w *world) run(moves int) {
	w.m = New(nil, w.config)
	w.m.Start(w.now, Opening{Run: journal.RunStart{ID: "run", Seed: w.rand.Uint64()}, Prompt: chat.UserMessage("go")})
	w.flush()
	w.play(moves)
	for w.plan != nil && w.config.Durable && w.chance(70) && w.retryFailed() {
		w.play(moves)
	}
}

// play makes moves until the run has ended.
func (w *world) play(moves int) {
	for move := 0; w.shadow.Resumable() || !w.over; move++ {
		w.calm = move > moves
		if move > moves+1500 {
			w.fatalf("the run does not end")
		}
		w.now = w.now.Add(time.Millisecond)
		switch {
		case w.over:
			w.between()
		case !w.calm && w.chance(w.chaos):
			w.disturb()
		default:
			w.progress()
		}
	}
	w.checkEnd()
}

// flush does what a driver does after an input.
func (w *world) flush() {
	out := w.m.Flush(w.now)
	data, err := journal.Encode(out.Events)
	if err != nil {
		w.fatalf("%v", err)
	}
	stored, err := journal.Decode(data)
	if err != nil {
		w.fatalf("%v", err)
	}
	w.events = append(w.events, stored...)
	for i := range stored {
		w.checkEvent(&stored[i])
		if err := w.shadow.Apply(&stored[i]); err != nil {
			w.fatalf("%v", err)
		}
	}
	for _, s := range out.Start {
		w.checkStart(s)
		w.working = append(w.working, &work{Step: s})
	}
	w.working = slices.DeleteFunc(w.working, func(k *work) bool { return !k.inFlight })
	for _, k := range w.working {
		k.stopped = k.stopped || slices.Contains(out.Cancel, k.Step)
		for _, r := range out.NestedResults {
			if r.Request == k.waiting {
				k.waiting, k.blocked = nil, len(r.Parked) > 0 || k.blocked && k.IsFunction()
			}
		}
	}
	w.over, w.wake = out.Over, out.Wake
	w.checkItems(out.NestedResults)
	w.checkState()
}

// progress ends a step, or lets time pass if none can.
func (w *world) progress() {
	able := slices.DeleteFunc(slices.Clone(w.working), func(k *work) bool { return k.waiting != nil })
	if len(able) == 0 {
		if live := slices.DeleteFunc(w.m.Pending(), func(p journal.Pending) bool { return !p.Live }); len(live) > 0 &&
			w.m.Order(w.now, journal.Order{Decisions: []journal.Decision{w.decision(live[0])}}) == nil {
			w.flush()
			return
		}
		if w.wake.IsZero() {
			w.fatalf("deadlock: nothing can end, and no timer is set")
		}
		w.now = later(w.now, w.wake)
		w.flush()
		return
	}
	k := pick(w, able...)
	w.readLetters()
	if k.IsFunction() {
		k.waiting = w.nextRequest(k)
	}
	if k.waiting != nil {
		w.m.StartNested(w.now, k.waiting)
	} else if k.Timeout() > 0 && !k.stopped && w.chance(30) {
		w.m.TimedOut(w.now, k.Step)
	} else if k.Op == Request && !w.calm && w.chance(3) {
		_ = w.m.Charge(w.now, k.Step, Charge{Usage: chat.Usage{Requests: 1}})
	} else if w.nests && !w.calm && k.Op == RunTool && !k.MustAsk && !k.blocked && !k.IsFunction() &&
		(k.Tool.Name == "host" && w.chance(70) || w.chance(5)) {
		k.waiting = &NestedRequest{From: k.Step, Agent: w.helper, Prompt: chat.UserMessage(pick(w, "x", "y"))}
		if w.chance(60) {
			k.waiting = &NestedRequest{From: k.Step, Tool: &simTools[w.rand.IntN(6)], Args: json.RawMessage(`{}`)}
		}
		if w.chance(15) {
			k.waiting = LiveQuestion(k.Step, &journal.Question{Message: "which?"}, pick(w, 0, time.Minute))
		}
		w.m.StartNested(w.now, k.waiting)
	} else {
		w.working = slices.DeleteFunc(w.working, func(other *work) bool { return other == k })
		o := w.outcome(k)
		w.book.done(k.Step, o)
		w.m.Done(w.now, k.Step, o)
	}
	if w.chance(15) { // inputs sometimes share a commit
		w.order()
	}
	w.flush()
}

func (w *world) disturb() {
	switch n := w.rand.IntN(12); {
	case n >= 10:
		w.outage()
		return
	case n < 2 && w.config.Durable: // a crash
		w.working, w.over = nil, true
		return
	case n < 3:
		w.m.Leave(w.now)
	case n < 5:
		w.now = w.now.Add(pick(w, time.Second, 6*time.Second, 2*time.Minute))
	case n < 6 && len(w.working) > 0:
		if k := pick(w, w.working...); k.waiting != nil {
			w.cutBatch = w.cutBatch || k.waiting.Items != nil
			w.m.WithdrawNested(w.now, k.waiting)
		}
	case n < 8:
		// it may have ended
		_ = w.m.Order(w.now, journal.Order{Task: w.anyTask(), Cancel: pick(w, journal.Soft, journal.Hard)})
	default:
		w.order()
	}
	w.flush()
}

func (w *world) anyTask() string {
	if tasks := w.m.subagentTasks; len(tasks) > 0 && w.chance(90) {
		return pick(w, tasks...).ID
	}
	return journal.Root
}

// order sends a message, or a decision on any call that has ever parked.
func (w *world) order() {
	before := w.m.Seq
	o := journal.Order{Task: w.anyTask(), Message: "mind this"}
	if grants := w.m.Grants(); len(grants) > 0 && w.chance(50) {
		o = journal.Order{Withdraw: pick(w, grants...).ID}
	} else if w.chance(25) {
		o = journal.Order{Task: o.Task, Compact: true}
	}
	if parks := w.m.everParked; len(parks) > 0 && w.chance(80) {
		o = journal.Order{Decisions: []journal.Decision{w.decision(*pick(w, parks...))}}
	} else if w.calm || !w.chance(30) {
		return
	}
	if err := w.m.Order(w.now, o); err != nil && w.m.Seq != before {
		w.fatalf("a refused order changed the run: %v", err)
	}
}

func (w *world) decision(p journal.Pending) journal.Decision {
	d := journal.Decision{ID: p.ID, Text: "decided", Verdict: pick(w, journal.Approve, journal.Approve, journal.Deny)}
	if p.Kind == journal.NeedsResult {
		d.Verdict = pick(w, journal.Supply, journal.Fail, journal.Correct)
	}
	if p.Kind == journal.NeedsAnswer {
		d.Verdict, d.Text = pick(w, journal.Supply, journal.Supply, journal.Deny), "{}"
	}
	if p.Repeat && w.chance(30) {
		d.Verdict = journal.Supply
	}
	if d.Verdict == journal.Approve && p.Rule != "" && w.chance(25) {
		return journal.Decision{ID: p.ID, Verdict: journal.Approve, Always: true, Rule: pick(w, "", "", p.Tool)}
	}
	if d.Verdict == journal.Approve && w.chance(15) {
		d.Args = json.RawMessage(`{"edited":true}`)
	}
	return d
}

// between acts on a run that no process is working on.
func (w *world) between() {
	state, err := Fold(w.events)
	if err != nil {
		w.fatalf("%v", err)
	}
	w.now = w.now.Add(pick(w, time.Second, time.Second, time.Hour))
	if !w.calm && w.config.Durable && len(w.letters) == 0 && w.plan == nil && state.CanHandOver() && w.chance(35) {
		w.nextTurn(state)
		return
	}
	w.addPast(state)
	if !w.calm && w.chance(25) {
		w.m = New(state, Config{Durable: true})
		w.readLetters()
		w.order()
		if w.chance(20) {
			_ = w.m.Order(w.now, pick(w, journal.Order{Supersede: true}, journal.Order{Task: w.anyTask(), Cancel: journal.Soft}))
		}
		w.flush()
		if !w.over {
			w.fatalf("a machine without an agent started something")
		}
		return
	}
	if f := state.Stop; f != nil && f.Kind == journal.LimitFailure {
		w.config.Agent.Budget.Limits = journal.Limits{Requests: -1}
		if w.plan != nil { // whose function always asks again
			w.helper.Budget.Limits = journal.Limits{}
		}
		for _, a := range w.agents {
			a.Limits = journal.Limits{Requests: -1}
		}
	}
	if w.plan != nil && w.config.Durable && !w.calm && w.chance(20) && w.retryFailed() {
		return
	}
	var decisions []journal.Decision
	for _, p := range state.Pending() {
		if (w.calm || w.chance(60)) && (p.Expires.IsZero() || w.now.Before(p.Expires)) {
			decisions = append(decisions, w.decision(p))
		}
	}
	w.m = New(state, w.config)
	if err := w.m.Resume(w.now, decisions); err != nil {
		w.fatalf("resuming: %v", err)
	}
	w.readLetters()
	w.flush()
}

func (w *world) failure(kinds ...journal.FailureKind) *journal.Failure {
	return &journal.Failure{Kind: pick(w, kinds...), Message: secret, Public: "it went wrong"}
}

func (w *world) outcome(k *work) *Outcome {
	switch {
	case k.stopped && w.chance(70):
		return &Outcome{Signal: Error, Stage: InBody, Failure: w.failure(journal.ToolFailure), FromModel: k.Op == Request}
	case !w.calm && w.chance(1):
		return &Outcome{Signal: Lost}
	case k.IsFunction() && k.Op == RunTool:
		return w.functionOutcome(k)
	case k.Summary != nil:
		return w.summary(k)
	case k.Op == Request:
		return w.reply(k)
	case k.Op == AskApprover:
		return &Outcome{Decision: pick(w, nil, new(w.decision(*k.Pending)))}
	case k.Op == Notify:
		return pick(w, &Outcome{}, &Outcome{}, &Outcome{Signal: Error, Failure: w.failure(journal.ToolFailure)})
	case k.Op == ReadHistory:
		return &Outcome{History: w.historyOf(k.Text, k.Runs)}
	case k.Op == ReadWholePast:
		return &Outcome{Past: w.past(0)}
	case k.Op == Prepare:
		return &Outcome{Text: "computed"}
	case k.Op == AfterTask:
		return &Outcome{Text: k.Text}
	}
	o := &Outcome{Stage: Checked, Args: k.Args, Text: strings.Repeat("tool text ", pick(w, 1, 1, 50, 400))}
	o.Notes = w.instructions()
	if w.chance(3) {
		o.Files = []chat.File{{MediaType: "image/png", Data: []byte("image")}}
	}
	if !json.Valid(k.Args) {
		o.Signal, o.Stage = Retry, Validating
		return o
	}
	o.Args = k.FinalArgs(k.Args)
	w.gate(k, o)
	switch n := w.rand.IntN(100); {
	case o.Signal != OK:
	case k.blocked && n < 90:
		o.Signal, o.Failure = Blocked, w.failure(journal.ToolFailure)
	case n < 75 || w.calm || k.Op == BeforeTask:
	default:
		o.Stage = pick(w, Checked, InBody, InBody)
		o.Signal = pick(w, Fail, Fail, Retry, Retry, Transient, Transient, Skip, Error, Interrupted, NeedAnswer, Stop)
		o.Question = &journal.Question{Message: "which?"}
		o.TimedOut = k.Timeout() > 0 && w.chance(30)
		o.Failure = w.failure(journal.ToolFailure, journal.ToolFailure, journal.ConfigFailure)
	}
	return o
}

func (w *world) reply(k *work) *Outcome {
	r := &chat.Reply{Usage: chat.Usage{InputTokens: 10, OutputTokens: 5}}
	if w.chance(50) { // a true report, but for the input tokens that the books go by
		r.Usage.OutputTokens = setupTokens(k.Setup.Setup) + messageTokens(k.Messages...)
	}
	o := &Outcome{Reply: r}
	switch n := w.rand.IntN(100); {
	case !w.calm && w.chance(6):
		return w.refusal()
	case w.calm || n < 25 && (k.Task() != journal.Root || n < 8):
		w.answers++
		r.Parts = []chat.Part{chat.TextPart(fmt.Sprintf("<answer %d>", w.answers))}
	case n < 85:
		signed := &chat.Native{Provider: "sim", Data: fmt.Appendf(nil, "%q", signature(k.Setup.Setup, k.Messages))}
		r.Parts = []chat.Part{{Kind: chat.KindReasoning, Native: signed}}
		for range pick(w, 1, 1, 2, 3) {
			r.Parts = append(r.Parts, chat.Part{Kind: chat.KindCall, Call: w.call(k)})
		}
		r.Stop = pick(w, append(make([]chat.Stop, 30), chat.CutOff, chat.Refused)...)
	case n < 88:
		r.Stop = pick(w, chat.Done, chat.CutOff, chat.Malformed, chat.Paused)
	case n < 97:
		return &Outcome{Signal: Transient, FromModel: true, Crowded: w.chance(20), Failure: w.failure(journal.ModelFailure)}
	default:
		return &Outcome{
			Signal: Error, FromModel: true,
			Failure: w.failure(journal.ModelFailure, journal.ConfigFailure, journal.LimitFailure),
		}
	}
	return o
}

// refusal returns the outcome of a request that is too large, or has a bad file.
func (w *world) refusal() *Outcome {
	return &Outcome{
		Signal: Error, FromModel: true, Failure: w.failure(journal.ModelFailure),
		Refusal: pick(w, chat.Overflow, chat.Overflow, chat.BadFile), Window: pick(w, 0, 0, 1200, 2500),
	}
}

func (w *world) summary(k *work) *Outcome {
	r := &chat.Reply{Usage: chat.Usage{InputTokens: 10}, Parts: []chat.Part{chat.TextPart("so far, so good")}}
	switch n := w.rand.IntN(12); {
	case k.Summary.Ask == "":
		return &Outcome{Text: pick(w, "so far, so good", "")}
	case n == 0:
		r.Parts = pick(w, nil, []chat.Part{{Kind: chat.KindCall, Call: &chat.Call{Name: "pay"}}})
	case n == 1:
		r.Stop = chat.CutOff
	case n == 2:
		r.Parts[0].Text = strings.Repeat("long ", 3000)
	case n == 3:
		return w.refusal()
	case n < 6:
		return &Outcome{Signal: pick(w, Error, Transient), FromModel: true, Failure: w.failure(journal.ModelFailure)}
	}
	return &Outcome{Reply: r}
}

// signature stands for all that a model's reasoning is bound to.
func signature(setup *journal.Setup, before []chat.Message) string {
	return digest(setup.Instructions, encode(setup.Tools), encode(before))
}

func (w *world) call(k *work) *chat.Call {
	name, id := pick(w, k.Tools()...).Name, "nobody"
	if children := k.task.children; len(children) > 0 && w.chance(90) {
		id = pick(w, children...).ID
	}
	if w.chance(25) && k.Scope.offered(toolTask) {
		name = toolTask
	} else if w.chance(20) && k.Scope.offered(toolAsk) {
		name = toolAsk
	} else if w.chance(10) && len(k.Scope.Tools) > 0 { // which may be held back
		name = pick(w, k.Scope.Tools...).Name
	}
	args := pick(w, `{}`, `{"n": 1}`, ``)
	switch name {
	case toolTask:
		args = fmt.Sprintf(`{"description":"work","mode":%q,%s}`, pick(w, Sync, Async), pick(w,
			`"subagent_type":"a"`, `"subagent_type":"a"`, `"subagent_type":"b"`, `"subagent_type":"b"`,
			`"continue_task":"`+id+`"`, `"subagent_type":"new","instructions":"do","tools":["pay","idem"]`))
	case toolWait:
		args = pick(w, `{}`, `{"mode":"any"}`, `{"timeout_seconds":3}`, `{"task_ids":["`+id+`"]}`)
	case toolCheck:
		args = pick(w, `{}`, `{"task_id":"`+id+`"}`)
	case toolMessage:
		args = `{"task_id":"` + id + `","message":"so"}`
	case toolCancel:
		args = fmt.Sprintf(`{"task_id":%q,"force":%v}`, id, w.chance(50))
	case toolRecall:
		args = pick(w, `{}`, `{"pattern":"tool"}`, `{"id":"same","offset":3}`)
	case toolSearch:
		args = pick(w, `{}`, `{"query":"pay"}`, `{"query":"slow change later"}`, `{"query":"nothing"}`)
	case toolAsk:
		args = `{"question":"which?"}`
	}
	if w.chance(2) {
		name, args = pick(w, name, "nonesuch"), `{"broken`
	}
	return &chat.Call{ID: pick(w, "", "same", fmt.Sprint("id", w.rand.Int())), Name: name, Args: json.RawMessage(args)}
}

func (w *world) fatalf(format string, args ...any) {
	var b strings.Builder
	for _, e := range w.events[max(0, len(w.events)-60):] {
		e.Time = time.Time{}
		line, _ := json.Marshal(e) // it was decoded from JSON
		fmt.Fprintf(&b, "%.330s\n", strings.Replace(string(line), `"time":"0001-01-01T00:00:00Z",`, "", 1))
	}
	w.t.Fatalf("%s%s", &b, fmt.Sprintf(format, args...))
}

func specsOf(tools []Tool) (specs []chat.ToolSpec) {
	for _, t := range tools {
		specs = append(specs, chat.ToolSpec{Name: t.Name})
	}
	return specs
}
