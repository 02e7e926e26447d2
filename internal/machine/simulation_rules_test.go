package machine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/history"
	"github.com/errand-go/errand/internal/rule"
	"github.com/errand-go/errand/journal"
)

// This is the simulation's part in rules, grants, and turns that take over parked calls.

// rules returns a list that is mostly empty. A pattern spells out one of the simulation's two sets of arguments.
func (w *world) rules() (l rule.List) {
	for w.chance(15) {
		r, _ := rule.Parse(pick(w, "pay", "change", "plain", "idem", toolTask) + pick(w, "", `({"n":1})`))
		l = append(l, r)
	}
	return l
}

// named reports whether any of the rules names a call, without the help of package rule.
func named(rules rule.List, tool, args string) bool {
	return slices.ContainsFunc(rules, func(r rule.Rule) bool { return r.Text == tool || r.Text == tool+"("+args+")" })
}

// gate consults the gate as a step's code does, and checks what it lets through.
func (w *world) gate(k *work, o *Outcome) {
	validatorAsks := w.chance(3)
	verdict := k.Gate(Checks{Args: o.Args, AsksApproval: validatorAsks})
	o.Signal, o.Reasons = verdict.Signal, verdict.Reasons
	if validatorAsks {
		o.Reasons = append(o.Reasons, journal.Reason{From: journal.AskedByValidator})
	}
	var denied, asked, allowed bool
	for s := k.Scope; s != nil; s = s.Parent {
		mayLift := k.Tool.DefaultApproval || s == k.Scope && s.Made == nil || k.Scope.Made != nil && s == k.Scope.Parent
		denied = denied || named(s.Rules.Deny, k.Tool.Name, string(o.Args))
		asked = asked || named(s.Rules.Ask, k.Tool.Name, string(o.Args))
		allowed = allowed || mayLift && named(s.Rules.Allow, k.Tool.Name, string(o.Args))
	}
	key := [2]string{k.Task(), k.Call()}
	needsPerson := validatorAsks || (asked || k.Tool.Approval && !allowed) && !w.book.granted[key]
	switch {
	case denied != (o.Signal == Denied):
		w.fatalf("the gate says %d to %v, which is denied: %v", o.Signal, key, denied)
	case o.Signal == OK && needsPerson && !w.book.approved[key]:
		w.fatalf("the gate lets %v through without approval", key)
	case o.Signal == NeedApproval && !needsPerson && !k.Approved && !w.mayRepeat(k):
		w.fatalf("the gate asks about %v for no reason", key)
	}
}

// mayRepeat reports whether a call could do what has been done. No function here changes its input, but the rest of
// a batch that was called off cannot be told from a replacement for a later one that has run.
func (w *world) mayRepeat(k *work) bool {
	return k.call.isRepeat(k.Tool) || askedAgain(k.task) || w.cutBatch && k.call.replacedUser() != nil
}

// askedAgain reports whether t is, or is under, reopened work whose host has since asked for the same.
func askedAgain(t *Task) bool {
	if t == nil {
		return false
	}
	again := func(later *Task) bool { return later.startSeq > t.startSeq && inputOf(later.key) == inputOf(t.key) }
	return t.reopened && t.host != nil && slices.ContainsFunc(t.host.runs, again) || askedAgain(t.parent)
}

// checkGrants checks that only a grant in force, which names a call, answers it.
func (w *world) checkGrants(e *journal.Event) {
	key, b := [2]string{e.Task, e.Call}, w.book
	switch e.Kind {
	case journal.Granted:
		b.grants[e.Grant.ID] = e.Grant.Rule
	case journal.GrantWithdrawn:
		delete(b.grants, e.Grant.ID)
	case journal.CallStarted:
		if d := w.shadow.calls[callKey{w.shadow.tasks[e.Task], e.Call}].decision; d != nil && d.Grant != "" {
			b.granted[key] = b.granted[key] && b.grants[d.Grant] != "" // it may have been withdrawn meanwhile
		}
	case journal.CallParked:
		b.granted[key] = b.granted[key] && e.Pending.Question != nil
	case journal.CallDecided:
		p := w.shadow.byPendingID[e.Decision.ID].pending
		if p.Question != nil {
			return
		}
		b.granted[key] = e.Decision.Grant != ""
		granted := rule.List{{Text: b.grants[e.Decision.Grant]}}
		if b.granted[key] && (p.Repeat || !named(granted, p.Tool, sortedJSON(p.Args))) {
			w.fatalf("grant %s does not cover %v", e.Decision.Grant, key)
		}
	}
}

// nextTurn goes on with the conversation around the open calls of a run that no process is working on.
func (w *world) nextTurn(old *State) {
	waiting := encode(old.Pending())
	m := New(old, Config{})
	m.BeginHandOver(w.now)
	frozen := slices.Concat(w.events, m.Recorded())
	w.turns = append(w.turns, frozen)
	o := Opening{Prompt: chat.UserMessage("any news?"), Carried: old.Carried(w.events), Run: journal.RunStart{
		ID: fmt.Sprint("run", len(w.turns)), Seed: w.rand.Uint64(), Previous: old.Run.ID, Earlier: old.Unsettled(),
		Reads: old.NextReads(),
	}}
	o.Past = w.past(o.Run.Reads * oneIf(!old.NamesOldTask()))
	w.book.notePaid(old, o.Carried)

	m = New(old, Config{})
	m.EndHandOver(w.now, o.Run.ID)
	w.turns[len(w.turns)-1] = slices.Concat(frozen, m.Recorded())
	if ended := w.fold(w.turns[len(w.turns)-1]); ended.Resumable() || len(ended.Pending()) > 0 {
		w.fatalf("the turn that was taken over goes on")
	}

	w.events, w.shadow = nil, new(State)
	w.book.requests, w.book.toolCalls, w.book.sent = 0, map[[2]string]bool{}, map[Ref]string{}
	w.m = New(nil, w.config)
	w.m.Start(w.now, o)
	if got := encode(w.m.Pending()); len(got) != len(waiting) {
		w.fatalf("the turn takes over\n%s\nof\n%s", got, waiting)
	}
	w.flush()
}

// notePaid notes the requests and calls that a turn has counted, and that the next may send or start again.
func (b *book) notePaid(old *State, carried []journal.Event) {
	b.prepaid, b.paidCalls = 0, map[[2]string]bool{}
	for _, t := range old.subagentTasks {
		if t.phase != ended {
			b.prepaid += oneIf(t.requestCounted || t.summary != nil && t.summary.counted)
		}
	}
	for _, e := range carried {
		if e.Kind == journal.CallStarted {
			b.paidCalls[[2]string{e.Task, e.Call}] = true
		}
	}
}

func (w *world) fold(events []journal.Event) *State {
	s, err := Fold(events)
	if err != nil {
		w.fatalf("%v", err)
	}
	return s
}

// past returns the latest turns before this one, or all.
func (w *world) past(turns int) *Past {
	p, err := ReadPast(w.turns[len(w.turns)-least(turns, len(w.turns)):])
	if err != nil {
		w.fatalf("%v", err)
	}
	return p
}

func (w *world) historyOf(task string, runs []string) *History {
	var states []*State
	for _, events := range w.turns {
		if slices.Contains(runs, events[0].Run.ID) {
			states = append(states, w.fold(events))
		}
	}
	return HistoryOf(task, states)
}

// addPast does what a driver does before it resumes a run.
func (w *world) addPast(s *State) {
	if turns, needs := s.NeedsPast(false); needs {
		s.SetPast(w.past(turns))
	}
	for task, runs := range s.UnloadedHistories(false) {
		s.SetEarlier(task, w.historyOf(task, runs))
	}
}

// whole returns this turn's state with all of its past.
func (w *world) whole() *State {
	s := w.fold(w.events)
	if len(w.turns) > 0 {
		s.SetPast(w.past(0))
	}
	w.addPast(s)
	return s
}

// checkToldOnce checks that the conversation is valid, and has the outcome of each call that was left open, once.
func (w *world) checkToldOnce() {
	messages := w.whole().Root.Messages
	if err := history.Check(messages); err != nil && !strings.Contains(err.Error(), "repeated") {
		w.fatalf("the conversation: %v", err)
	}
	const ended = "which was open, has now ended"
	open, told := 0, 0
	for _, e := range slices.Concat(append(slices.Clip(w.turns), w.events)...) {
		if _, result, ok := strings.Cut(e.Text, ended); ok && e.Kind == journal.TaskTold {
			told -= strings.Count(result, ended) // a result of recall quotes earlier messages
		}
	}
	for _, m := range messages {
		told += strings.Count(m.Text(), ended)
		for _, r := range m.Results() {
			open += oneIf(r.Outcome == chat.Open)
		}
	}
	if open != told {
		w.fatalf("%d calls were left open, and the model was told of %d", open, told)
	}
}
