package machine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/history"
	"github.com/errand-go/errand/journal"
)

// secret is the text of every real error in the simulation.
const secret = "SECRET"

// A book is what the world knows of each call, apart from the machine.
type book struct {
	outcomes  map[[2]string]int
	earned    map[[2]string]bool // its tool or a decision gave it a result
	ran       map[[2]string]bool // its body may have run, and has not asked to run again
	approved  map[[2]string]bool
	decided   map[string]bool
	requests  int
	prepaid   int // requests that the last turn counted, and that this one may send again
	toolCalls map[[2]string]bool
	paidCalls map[[2]string]bool // that an earlier turn counted, and that this one may start again

	sent        map[Ref]string // the messages of each request, by task and attempt
	compactions map[string]int // of each task, since its last reply
	given       map[string]given

	grants  map[string]string // the rules in force, by id
	granted map[[2]string]bool

	inBody  map[[2]string]bool // its body began, in a tool that is not idempotent
	unknown map[string][]*Task // by identity, the tasks in which such a call was interrupted
	repeats map[[2]string]bool // its last attempt began after that
	known   map[string]bool    // identities with a late success, which answers a repeat
	owed    map[[2]string]bool // its late result came in time to be its outcome

	begun      map[[2]string]bool // the keys of what each plan has nested
	idempotent map[[2]string]bool
}

func newBook() *book {
	return &book{
		outcomes: map[[2]string]int{}, earned: map[[2]string]bool{}, ran: map[[2]string]bool{},
		approved: map[[2]string]bool{}, decided: map[string]bool{}, toolCalls: map[[2]string]bool{},
		inBody: map[[2]string]bool{}, unknown: map[string][]*Task{}, repeats: map[[2]string]bool{},
		known: map[string]bool{}, owed: map[[2]string]bool{}, sent: map[Ref]string{}, compactions: map[string]int{},
		grants: map[string]string{}, granted: map[[2]string]bool{}, given: map[string]given{},
		begun: map[[2]string]bool{}, idempotent: map[[2]string]bool{},
	}
}

// forget clears the books of an id, and of those nested in it, which a dropped call of an earlier turn may have had.
func (b *book) forget(task, id string) {
	stale := func(key [2]string) bool { return key[0] == task && (key[1] == id || strings.HasPrefix(key[1], id+"/")) }
	maps.DeleteFunc(b.outcomes, func(key [2]string, _ int) bool { return stale(key) })
	for _, page := range []map[[2]string]bool{b.earned, b.ran, b.approved, b.granted, b.inBody, b.repeats, b.owed} {
		maps.DeleteFunc(page, func(key [2]string, _ bool) bool { return stale(key) })
	}
}

func (b *book) done(s *Step, o *Outcome) {
	key := [2]string{s.Task(), s.Call()}
	if o.Signal != Lost && o.Stage < InBody || o.Signal == Transient || o.Signal == Stop {
		b.inBody[key] = false
	}
	switch {
	case s.Op != RunTool:
	case o.Signal == OK || o.Signal == Skip:
		b.earned[key] = true
	case o.Signal == Transient || o.Signal == NeedApproval || o.Signal == Denied || o.Signal == Retry && o.Stage < InBody:
		b.ran[key] = false
	case o.Signal == NeedAnswer || o.Signal == Stop:
		b.ran[key] = false
	}
}

// posted notes a late result that m is about to read.
func (b *book) posted(m *Machine, late *journal.LateResult) {
	key, c := [2]string{late.Task, late.Call}, m.calls[callKey{m.tasks[late.Task], late.Call}]
	if c.state == running && c.mem.step == nil && c.attempt == late.Attempt {
		b.owed[key], b.earned[key] = true, late.Result.Outcome == chat.Success
	}
}

// checkUnknown keeps track of the calls whose effect is unknown, by what the world saw of them.
func (w *world) checkUnknown(e *journal.Event, t *Task, c *call) {
	key, b := [2]string{e.Task, e.Call}, w.book
	switch e.Kind {
	case journal.CallStarted:
		b.repeats[key] = slices.ContainsFunc(b.unknown[c.identity()], func(at *Task) bool { return at.isUnder(t) })
	case journal.LetterRead:
		for identity, effects := range w.shadow.unknownEffects {
			if e.Result != nil && slices.Contains(effects, w.shadow.unknownOf(t, e.Call)) {
				b.known[identity], b.unknown[identity] = b.known[identity] || e.Result.Outcome == chat.Success, nil
			}
		}
	case journal.CallSettled:
		switch outcome := e.Result.Outcome; {
		case outcome == chat.Interrupted && b.owed[key]:
			w.fatalf("%v loses its late result", key)
		case outcome == chat.Interrupted && b.inBody[key]:
			b.unknown[c.identity()] = append(b.unknown[c.identity()], t)
		case outcome == chat.Success && c.pending != nil: // a person has seen to it
			b.unknown[c.identity()] = nil
		}
	}
}

// checkStart checks a step that the machine wants run.
func (w *world) checkStart(s *Step) {
	key, b := [2]string{s.Task(), s.Call()}, w.book
	switch s.Op {
	case Request:
		if err := history.Check(s.Messages); err != nil {
			w.fatalf("request of %s: %v", s.Task(), err)
		}
		w.checkCompacted(s)
		if s.Messages[len(s.Messages)-1].Role == chat.Assistant && (s.Summary == nil || s.Summary.Ask != "") {
			w.fatalf("request of %s ends with the model's own message", s.Task())
		}
	case RunTool:
		if s.IsFunction() {
			return
		}
		b.idempotent[key] = s.Tool.Idempotent
		if !b.paidCalls[key] {
			b.toolCalls[key] = true
		}
		if s.MustAsk || s.Tool.Deferred {
			return
		}
		if b.outcomes[key] > 0 || b.earned[key] || b.ran[key] && !s.Tool.Idempotent {
			w.fatalf("%v runs twice", key)
		}
		if b.repeats[key] && !s.Tool.Idempotent && !b.approved[key] {
			w.fatalf("%v repeats a call of unknown effect, unasked", key)
		}
		if s.Tool.Alone && s.call.outer == nil && !s.call.detached &&
			slices.ContainsFunc(s.task.replyCalls[:min(s.call.place, len(s.task.replyCalls))], func(c *call) bool {
				return c.state != settled && s.Scope.tool(c.Name) != nil && s.Scope.tool(c.Name).Alone
			}) {
			w.fatalf("%v overtakes a call that runs alone", key)
		}
		b.ran[key], b.inBody[key] = true, !s.Tool.Idempotent
	}
}

// checkCompacted checks that a request has nothing that compaction made invalid, and lacks nothing that it must keep.
func (w *world) checkCompacted(s *Step) {
	t := s.task
	for i, m := range s.Messages {
		signed := m.Parts[0].Native
		if signed != nil && string(signed.Data) != fmt.Sprintf("%q", signature(s.Setup.Setup, s.Messages[:i])) {
			w.fatalf("request of %s has reasoning from another prefix in message %d", t.ID, i)
		}
	}
	if s.Summary != nil {
		return
	}
	w.book.sent[s.Ref()] = encode(s.Messages)
	w.checkGiven(s)
	if !slices.ContainsFunc(s.Messages, func(m chat.Message) bool { return m.Text() == t.Description }) {
		w.fatalf("request of %s lacks the words that set the task", t.ID)
	}
	text := encode(s.Messages)
	for _, effects := range w.shadow.unknownEffects {
		for _, u := range effects {
			own := u.task.ID == t.ID && !strings.Contains(u.call, "/")
			if own && !w.book.idempotent[[2]string{t.ID, u.call}] && !strings.Contains(text, u.call) {
				w.fatalf("request of %s lacks call %s, whose effect is unknown", t.ID, u.call)
			}
		}
	}
}

// checkRequests checks that the journal gives each request as it was sent.
func (w *world) checkRequests() {
	attempts := map[string]int{}
	for _, e := range w.events {
		attempts[e.Task] += oneIf(e.Origin != nil && (e.Kind == journal.Requested || e.Kind == journal.SummaryRequested))
	}
	for _, r := range Requests(w.events, w.whole()) {
		attempts[r.Task]++
		if sent, ok := w.book.sent[Ref{Task: r.Task, N: attempts[r.Task]}]; ok && sent != encode(r.Messages) {
			w.fatalf("step %d was sent as\n%s\nbut reads as\n%s", r.Step, sent, encode(r.Messages))
		}
	}
}

// checkEvent checks an event before it is folded into the shadow.
func (w *world) checkEvent(e *journal.Event) {
	key, b, t := [2]string{e.Task, e.Call}, w.book, w.shadow.tasks[e.Task]
	if e.Origin != nil || w.checkPlanEvent(e, t) {
		return
	}
	w.checkGrants(e)
	if e.Failure != nil && strings.Contains(e.Failure.Message, "internal error") {
		w.fatalf("deadlock: %s", e.Failure.Message)
	}
	w.checkUnknown(e, t, w.shadow.calls[callKey{t, e.Call}])
	switch e.Kind {
	case journal.CallParked:
		b.approved[key] = b.approved[key] && e.Pending.Question != nil
	case journal.CallDecided:
		if b.decided[e.Decision.ID] {
			w.fatalf("%s is decided twice", e.Decision.ID)
		}
		b.decided[e.Decision.ID] = true
		if p := w.shadow.byPendingID[e.Decision.ID].pending; p.Question == nil || p.Live {
			b.approved[key] = e.Decision.Verdict == journal.Approve && e.Decision.Grant == ""
			b.earned[key] = e.Decision.Verdict == journal.Supply
		}
	case journal.Replied:
		b.requests++
		b.compactions[e.Task] = 0
		for _, c := range e.Reply.Message().Calls() {
			b.forget(e.Task, c.ID)
		}
	case journal.Summarized:
		b.requests += oneIf(e.Reply != nil)
	case journal.RunResumed, journal.CompactionAsked, journal.TaskStarted:
		clear(b.compactions)
	case journal.Compacted:
		b.compactions[e.Task]++
		if b.compactions[e.Task] > maxOverflows+1 {
			w.fatalf("%s is compacted in a loop", e.Task)
		}
	case journal.CallSettled:
		c, success := w.shadow.calls[callKey{t, e.Call}], e.Result.Outcome == chat.Success
		b.outcomes[key]++
		w.noteGiven(e, c)
		switch {
		case b.outcomes[key] > 1:
			w.fatalf("%v has two outcomes", key)
		case strings.Contains(e.Result.Text, secret):
			w.fatalf("%v shows the model a real error", key)
		case c.child != nil && success && c.child.Status != journal.Completed && c.child.question == nil:
			w.fatalf("%v succeeds though its task is %s", key, c.child.Status)
		case c.child != nil && success && strings.Contains(e.Public, "failed"):
			w.fatalf("%v succeeds, but end users are shown its earlier failure", key)
		case !IsBuiltin(c.Name) && success != b.earned[key] && (!success || !b.known[c.identity()]):
			w.fatalf("%v is %s, but its tool says otherwise", key, e.Result.Outcome)
		}
	case journal.TaskEnded:
		if t.liveChildren > 0 {
			w.fatalf("%s ends before its tasks", t.ID)
		}
		if e.Status == journal.Completed {
			w.checkAnswer(t)
		}
	}
}

// checkAnswer checks a task that is about to complete.
func (w *world) checkAnswer(t *Task) {
	if !strings.HasPrefix(t.Output, "<answer") {
		w.fatalf("%s completes with %q", t.ID, t.Output)
	}
	var heard strings.Builder
	for _, m := range t.Messages {
		heard.WriteString(m.Text())
	}
	asked := map[string]bool{} // check_task with an id repeats a result on purpose
	for i, m := range t.Messages {
		for j, r := range m.Results() {
			if c := t.Messages[i-1].Calls()[j]; c.Name == toolCheck && len(c.Args) > 2 {
				asked[r.Text[strings.LastIndex(r.Text, "Result: ")+1:]] = true
			} else if c.Name != toolRecall {
				heard.WriteString(r.Text)
			}
		}
	}
	s := w.m.scope(w.m.tasks[t.ID])
	for _, child := range t.children {
		if child.Status != journal.Completed || child.host != nil || t == w.shadow.Root && len(w.turns) > 0 && !child.listed {
			continue
		}
		n := strings.Count(heard.String(), child.Output)
		owed := child.Background && s != nil && !s.CancelTasks && !t.Partial && !asked["esult: "+child.answer()]
		if n > 1 || n == 0 && owed {
			w.fatalf("%s heard the result of %s %d times", t.ID, child.ID, n)
		}
	}
}

// checkState checks the machine after a flush.
func (w *world) checkState() {
	budget, at := w.config.Agent.Budget, map[string]bool{}
	for _, k := range w.working {
		if k.Task() != journal.Root && (k.Op == Request || k.Op == RunTool) && !k.stopped {
			at[k.Task()] = true
		}
		if budget.ParallelCalls > 0 && k.task.activeCalls > budget.ParallelCalls {
			w.fatalf("%s has %d calls at work", k.Task(), k.task.activeCalls)
		}
		if k.task.depth > cmp.Or(budget.Depth, defaultDepth) {
			w.fatalf("%s is too deep", k.Task())
		}
	}
	for _, c := range w.m.calls {
		if c.mem.ready && !slices.Contains(c.task.mem.ready, c) {
			w.fatalf("call %s waits in no queue, so it could never start", c.ID)
		}
		if c.mem.ready && !slices.IsSortedFunc(c.task.mem.ready, compareCalls) {
			w.fatalf("call %s waits in a queue that is not in the order of its reply", c.ID)
		}
	}
	switch usage := w.shadow.Usage(); {
	case !w.nests && budget.Concurrency > 0 && len(at) > budget.Concurrency:
		w.fatalf("%d tasks are at work", len(at))
	case budget.Requests > 0 && max(usage.Requests, w.book.requests-w.book.prepaid) > budget.Requests:
		w.fatalf("%d requests overspend the budget", usage.Requests)
	case budget.ToolCalls > 0 && max(usage.ToolCalls, len(w.book.toolCalls)) > budget.ToolCalls:
		w.fatalf("%d tool calls overspend the budget", usage.ToolCalls)
	case usage.InputTokens != 10*w.book.requests:
		w.fatalf("%d input tokens for %d replies", usage.InputTokens, w.book.requests)
	case !w.shadow.Resumable() && !w.over:
		w.fatalf("the root has ended, and the run has not")
	case w.over && len(w.working) > 0:
		w.fatalf("the run is over with steps in flight")
	case w.over && w.config.Agent == w.m.config.Agent && w.shadow.Resumable() && w.shadow.Stop == nil &&
		len(w.shadow.Pending()) == 0:
		w.fatalf("the run is suspended on nothing")
	}
	if w.over || w.chance(5) {
		if live, folded := describe(w.m.State), describe(w.shadow); live != folded {
			w.fatalf("the live state is\n%s\nbut the journal gives\n%s", live, folded)
		}
	}
}

func describe(s *State) string {
	busy := int(s.Root.treeLoad.busy)
	for _, t := range s.tasks {
		nested := false
		for up := t; up != nil; up = up.parent {
			nested = nested || up.host != nil
		}
		busy += len(t.mem.held) * oneIf(!nested) // only the machine knows which calls it holds
	}
	data, err := json.Marshal([]any{
		s.Status, s.Usage(), s.Stop, ownParts(s), s.Pending(), s.Grants(), s.Root.share.working,
		s.Earlier().UnknownEffects, busy, s.Root.treeLoad.parked,
	})
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// ownParts describes a run's tasks without the messages that they have from earlier turns.
func ownParts(s *State) []journal.Task {
	tasks := append(s.Tasks(), s.Root.Describe())
	for i, t := range tasks {
		tasks[i].Messages = t.Messages[s.tasks[t.ID].earlierCount:]
	}
	return tasks
}

func (w *world) checkEnd() {
	s := w.shadow
	w.checkToldOnce()
	if s.Status != s.Root.Status || s.Root.share.working != 0 || s.Root.treeLoad != (load{}) || len(s.Pending()) > 0 {
		w.fatalf("the run ends as %s with %d working, %+v and %d pending", s.Status, s.Root.share.working, s.Root.treeLoad,
			len(s.Pending()))
	}
	var sum chat.Usage
	for _, t := range append(s.Tasks(), s.Root.Describe()) {
		if task := s.tasks[t.ID]; task.host != nil && w.plan == nil && reached(task.share.usage.Requests-1, w.helper.Budget.Requests) {
			w.fatalf("%s overspends its own budget", t.ID)
		}
		sum.Add(t.Usage)
		if t.Ended.IsZero() {
			w.fatalf("%s outlives its run", t.ID)
		}
		if err := history.Check(t.Messages); err != nil {
			w.fatalf("history of %s: %v", t.ID, err)
		}
	}
	w.checkRequests()
	if sum != s.Usage() {
		w.fatalf("the tasks used %+v, and the run %+v", sum, s.Usage())
	}
}
