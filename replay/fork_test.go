package replay_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
	"github.com/errand-go/errand/stats"
)

// storedBytes returns the journals and summaries of runs as they are stored.
func storedBytes(t *testing.T, store journal.Store, runs ...string) (all []byte) {
	for _, run := range runs {
		events, err := store.Events(t.Context(), run, 0)
		summary, getErr := store.Get(t.Context(), run)
		data, encodeErr := journal.Encode(events)
		if err := errors.Join(err, getErr, encodeErr); err != nil {
			t.Fatal(err)
		}
		all = fmt.Appendf(append(all, data...), "%+v", summary)
	}
	return all
}

// usedFrom returns the tools of the calls that had no result yet at a step.
func usedFrom(events []journal.Event, step int) map[string]bool {
	used := map[string]bool{}
	for _, e := range events[step-1:] {
		if e.Kind == journal.CallSettled {
			used[e.Result.Name] = true
		}
	}
	return used
}

// forkEverywhere forks a world's last run at each step, and sees each fork through. It returns how many bodies of
// tools that the original had used ran in them, and how many such calls were put to a person.
func (w *world) forkEverywhere(t *testing.T, runs []string) (forks, ran, asked int) {
	original := runs[len(runs)-1]
	before, events, keys := storedBytes(t, w.store, runs...), export(t, w.store, original).Events(), map[string]bool{}
	for _, call := range w.bodies {
		keys[call.IdempotencyKey()] = true
	}
	for _, e := range events {
		if !machine.IsStep(&e) {
			continue
		}
		w.bodies = nil
		w.calm.Store(false)
		fork, err := replay.Fork(t.Context(), w.runner(), original, e.Seq, nil)
		if err != nil {
			t.Fatalf("step %d: %v", e.Seq, err)
		}
		w.finish(t, fork, false)
		forks++
		used, own := usedFrom(events, e.Seq), export(t, w.store, fork.ID)
		approved := map[[2]string]bool{}
		for _, e := range own.Events()[own.Start().Fork.Copied:] {
			if d := e.Decision; d != nil && d.Verdict == journal.Approve && d.Grant == "" {
				approved[[2]string{e.Task, e.Call}] = true
			}
			if p := e.Pending; p != nil &&
				slices.ContainsFunc(p.Reasons, func(r journal.Reason) bool { return r.From == journal.AskedByFork }) {
				asked++
			}
		}
		for _, call := range w.bodies {
			if keys[call.IdempotencyKey()] {
				t.Errorf("a fork at step %d used the original's key %s", e.Seq, call.IdempotencyKey())
			}
			if !used[call.Tool] {
				continue
			}
			ran++
			if !approved[[2]string{call.Task, call.ID}] {
				t.Fatalf(
					"a fork at step %d ran %s (%s of %s) unasked\n%s",
					e.Seq,
					call.Tool,
					call.ID,
					call.Task,
					listing(own, e.Seq),
				)
			}
		}
		if e.Seq%5 == 0 {
			w.replaysTheSame(t, fork.ID, map[string]int{})
		}
	}
	if !bytes.Equal(before, storedBytes(t, w.store, runs...)) {
		t.Error("the original has changed")
	}
	return forks, ran, asked
}

func TestAForkAtAnyStepRepeatsNothingUnaskedAndLeavesTheOriginalAlone(t *testing.T) {
	var forks, ran, asked int
	for seed := uint64(0); seed < uint64(*worlds/100) || ran < 20 && seed < 100; seed++ {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(*firstSeed+seed, 100*time.Millisecond)
			f, r, a := w.forkEverywhere(t, w.converse(t, 1+int(seed%2)))
			forks, ran, asked = forks+f, ran+r, asked+a
		})
	}
	t.Logf("%d forks asked about %d calls, and ran %d", forks, asked, ran)
	if ran < 20 || asked == 0 {
		t.Error("too few calls were put to the test")
	}
}

func TestAForkOfARealConcurrentRunAtAnyStepRepeatsNothingUnasked(t *testing.T) {
	var forks, ran int
	for _, c := range realConversations(t, *firstSeed, 1+*worlds/100) {
		var turns [][]journal.Event
		for _, run := range c.runs {
			turns = append(turns, export(t, c.store, run).Events())
		}
		now := time.Now()
		synctest.Test(t, func(t *testing.T) { // so that the forks take no time
			time.Sleep(time.Until(now))
			c.store = &mortal{Store: new(journal.Memory)}
			for _, events := range turns {
				lease, err := c.store.Create(t.Context(), events[0].Run.ID, events)
				if err != nil || lease.Release() != nil {
					t.Fatal(err)
				}
			}
			f, r, _ := c.forkEverywhere(t, c.runs)
			forks, ran = forks+f, ran+r
		})
	}
	if t.Logf("%d forks ran %d calls that the original may have made", forks, ran); forks == 0 {
		t.Error("nothing was put to the test")
	}
}

// A shop has an agent that looks an order up, mails its customer and refunds it.
type shop struct {
	*errand.Runner
	ran []string // the tools' bodies, with their idempotency keys
}

type order struct {
	Order int `json:"order"`
}

func newShop() *shop {
	s := new(shop)
	tool := func(name string) errand.Tool {
		return errand.NewTool(name, "Does "+name, func(ctx context.Context, in order) (string, error) {
			s.ran = append(s.ran, name+" "+errand.CallFrom(ctx).IdempotencyKey())
			return fmt.Sprint(name, " of order ", in.Order), nil
		})
	}
	look, mail, refund := tool("look"), tool("mail"), tool("refund")
	look.Idempotent, refund.Approval = true, true
	last := et.Then(func(req *chat.Request) chat.Model { return et.Say("After " + et.LastResults(req)[0].Text) })
	s.Runner = &errand.Runner{Store: new(journal.Memory), Logger: quiet, Agent: &errand.Agent{
		Name: "shop", Instructions: "You run a shop.\nBe kind.", Tools: []errand.Tool{look, mail, refund},
		Model: et.Script(et.Call("look", order{7}), et.Call("mail", order{7}), et.Call("refund", order{7}), last),
	}}
	return s
}

// complete runs the shop, and grants refunds.
func (s *shop) complete(t *testing.T, in errand.Input) *errand.Result {
	t.Helper()
	res, err := s.Run(t.Context(), in)
	for len(res.Pending) > 0 {
		res, err = s.Resume(
			t.Context(),
			res.Run,
			errand.Decision{ID: res.Pending[0].ID, Verdict: journal.Approve, Always: true},
		)
	}
	if err != nil {
		t.Fatal(err)
	}
	s.ran = nil
	return res
}

// stepOf returns the number of a run's nth event of a kind, from 0.
func stepOf(rec *replay.Recording, kind journal.Kind, n int) int {
	return slices.DeleteFunc(slices.Clone(rec.Events()), func(e journal.Event) bool { return e.Kind != kind })[n].Seq
}

func (s *shop) fork(t *testing.T, run string, step int, opts *replay.ForkOptions) *errand.Result {
	t.Helper()
	fork, err := replay.Fork(t.Context(), s.Runner, run, step, opts)
	if err != nil {
		t.Fatal(err)
	}
	res, _ := fork.Wait()
	return res
}

func TestAForkAsksAboutTheOriginalsToolsWhateverTheirArgumentsRulesOrGrants(t *testing.T) {
	s := newShop()
	original := s.complete(t, errand.Input{Prompt: "Refund 7", Labels: map[string]string{"user": "ann"}})
	rec := export(t, s.Store, original.Run)
	s.Agent.Permissions.Allow = []string{"mail", "refund"}
	s.Agent.Model = et.Script(et.Call("look", order{8}), et.Call("mail", order{8}), et.Say("done"))

	res := s.fork(t, original.Run, stepOf(rec, journal.Requested, 0), nil)
	if len(s.ran) != 1 || !strings.HasPrefix(s.ran[0], "look "+res.Run) || len(res.Pending) != 1 {
		t.Fatalf("%q ran, and %+v waits", s.ran, res.Pending)
	}
	if p := res.Pending[0]; p.Tool != "mail" || p.Rule != "" || p.Reasons[0].From != journal.AskedByFork {
		t.Errorf("%+v", p)
	}
	if res.Conversation == original.Conversation || res.Labels["user"] != "ann" {
		t.Errorf("%+v", res)
	}
	if res, err := s.Resume(t.Context(), res.Run, errand.Approve(res.Pending[0].ID)); err != nil || len(s.ran) != 2 {
		t.Errorf("%v: %q ran, with %+v", err, s.ran, res)
	}

	s.ran = nil // the original had finished with this tool
	s.Agent.Model = et.InOrder(et.Call("mail", order{9}), et.Say("done"))
	res = s.fork(t, original.Run, stepOf(rec, journal.Requested, 3), nil)
	if res.Output != "done" || len(s.ran) != 1 || len(original.Grants) != 1 || len(res.Grants) != 0 {
		t.Errorf("%q ran, with %+v", s.ran, res)
	}
}

func TestAForkCanReplaceAStepsResultOrReply(t *testing.T) {
	s := newShop()
	original := s.complete(t, errand.Input{Prompt: "Refund 7"})
	rec := export(t, s.Store, original.Run)
	refund, request := stepOf(rec, journal.CallStarted, 3), stepOf(rec, journal.Requested, 1)

	res := s.fork(
		t,
		original.Run,
		refund,
		&replay.ForkOptions{Result: &chat.Result{Outcome: chat.Failed, Text: "no money"}},
	)
	if res.Output != "After no money" || len(s.ran) != 0 || et.CheckHistory(res.Messages) != nil {
		t.Errorf("%q ran, with %+v", s.ran, res)
	}
	reply := &chat.Reply{
		Parts: []chat.Part{{Kind: chat.KindCall, Call: &chat.Call{Name: "look", Args: json.RawMessage(`{"order":"9"}`)}}},
	}
	res = s.fork(t, original.Run, request, &replay.ForkOptions{ID: "second", Reply: reply})
	if res.Run != "second" || len(s.ran) != 1 || res.Messages[4].Results()[0].Text != "look of order 9" {
		t.Errorf("%q ran, with %+v", s.ran, res)
	}
	for step, opts := range map[int]*replay.ForkOptions{
		refund: {Reply: reply}, request: {Result: new(chat.Result)}, refund - 100: nil, request + 1: nil, 1e6: nil,
		stepOf(rec, journal.Requested, 0): {ID: "second"},
	} {
		if _, err := replay.Fork(t.Context(), s.Runner, original.Run, step, opts); !errors.Is(err, errand.ErrRefused) {
			t.Errorf("step %d with %+v: %v", step, opts, err)
		}
	}
	_, err := replay.Fork(t.Context(), s.Runner, original.Run, request+1, nil)
	if want := fmt.Sprintf("no step %d: the nearest are %d and %d", request+1, request, request+2); !strings.Contains(
		err.Error(),
		want,
	) {
		t.Errorf("%v, and not %s", err, want)
	}
}

func TestARunThatCanBeResumedIsNotForked(t *testing.T) {
	s := newShop()
	res, _ := s.Run(t.Context(), errand.Input{Prompt: "Refund 7"})
	_, err := replay.Fork(t.Context(), s.Runner, res.Run, 4, nil)
	if runs, _ := s.Store.List(t.Context(), journal.Filter{}); !errors.Is(err, errand.ErrRefused) || len(runs) != 1 ||
		!strings.Contains(err.Error(), "can still be resumed") {
		t.Errorf("%v, with %d runs", err, len(runs))
	}
}

func TestAForkThatCannotStartLeavesNothingBehind(t *testing.T) {
	s := newShop()
	original := s.complete(t, errand.Input{Prompt: "Refund 7"})
	s.Agent.Name = "other"
	_, err := replay.Fork(t.Context(), s.Runner, original.Run, 4, nil)
	runs, _ := s.Store.List(t.Context(), journal.Filter{})
	if _, mistake := errors.AsType[*errand.ConfigError](err); !mistake || len(runs) != 1 {
		t.Errorf("%v, with %d runs", err, len(runs))
	}
}

func TestAForkOwnsItsCopyOfTheConversationAndIsCountedOnce(t *testing.T) {
	s := newShop()
	s.complete(t, errand.Input{Prompt: "Refund 7", Conversation: "talk"})
	s.Agent.Model = et.Say("You are welcome.")
	second := s.complete(t, errand.Input{Prompt: "Thanks", Conversation: "talk"})
	before, _ := stats.Read(t.Context(), s.Store, journal.Filter{}, 0)
	model := et.Script(et.Say("Any time."))
	s.Agent.Model = model
	fork := s.fork(t, second.Run, stepOf(export(t, s.Store, second.Run), journal.Requested, 0), nil)
	after, _ := stats.Read(t.Context(), s.Store, journal.Filter{}, 0)
	if after.Runs != before.Runs+1 || after.Usage.Requests != before.Usage.Requests+1 ||
		after.Usage.ToolCalls != before.Usage.ToolCalls {
		t.Errorf("the figures went from %+v to %+v", before.Table, after.Table)
	}

	if _, err := journal.Remove(t.Context(), s.Store, journal.Removal{Conversation: "talk"}); err != nil {
		t.Fatal(err)
	}
	res, err := s.Run(t.Context(), errand.Input{Prompt: "Bye", Conversation: fork.Conversation})
	if sent := model.Requests()[1].Messages; err != nil || len(sent) != 11 || sent[0].Text() != "Refund 7" ||
		sent[9].Text() != "Any time." || len(res.Grants) != 0 {
		t.Errorf("%v: %+v", err, sent)
	}
}
