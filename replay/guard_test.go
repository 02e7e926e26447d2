package replay_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

// hosting returns a tool that is not idempotent, and calls another.
func hosting(name string, inner *errand.Tool) errand.Tool {
	return errand.NewTool(name, "Does "+name, func(ctx context.Context, in order) (string, error) {
		if inner.Name == "" {
			return "nothing", nil
		}
		_, err := inner.Call(ctx, in)
		return "done", err
	})
}

func TestInAForkAnApprovalCoversOnlyTheNestedToolsThatItNames(t *testing.T) {
	for _, nestedBefore := range []bool{true, false} {
		s, inner := newShop(), new(errand.Tool)
		mail, middle := s.Agent.Tools[1], hosting("middle", inner)
		if nestedBefore {
			*inner = mail
		}
		s.Agent.Tools = append(s.Agent.Tools, hosting("outer", &middle))
		s.Agent.Model = et.Script(et.Call("outer", order{7}), et.Call("mail", order{7}), et.Say("done"))
		original := s.complete(t, errand.Input{Prompt: "go"})

		*inner = mail
		s.Agent.Model = et.Script(et.Call("outer", order{7}), et.Say("done"))
		res := s.fork(t, original.Run, stepOf(export(t, s.Store, original.Run), journal.Requested, 0), nil)
		named := strings.Contains(res.Pending[0].Reasons[0].Text, "mail")
		res, err := s.Resume(t.Context(), res.Run, errand.Approve(res.Pending[0].ID))
		denied := slices.ContainsFunc(export(t, s.Store, res.Run).Events(), func(e journal.Event) bool {
			return e.Result != nil && e.Result.Name == "mail" && e.Result.Outcome == chat.Denied
		})
		if mailed := len(s.ran) == 1; err != nil || named != nestedBefore || mailed != named || denied == named {
			t.Errorf("nested before %t: named %t, denied %t, %q ran: %v", nestedBefore, named, denied, s.ran, err)
		}
	}
}

func TestAForkGuardsACallThatTheOriginalTriedAgain(t *testing.T) {
	attempts := 0
	plan := errand.NewPlan("plan", func(ctx context.Context, _ string) (string, error) {
		return errand.Do(ctx, "pay", 1, func(context.Context, int) (string, error) {
			if attempts++; attempts == 1 {
				return "", errors.New("the bank is closed")
			}
			return "paid", nil
		})
	})
	runner := &errand.Runner{Agent: plan, Store: new(journal.Memory), Logger: quiet}
	res, _ := runner.Run(t.Context(), errand.Input{Prompt: "go"})
	if _, err := runner.ResumeFailed(t.Context(), res.Run); err != nil {
		t.Fatal(err)
	}
	second := stepOf(export(t, runner.Store, res.Run), journal.CallStarted, 3)
	fork, err := replay.Fork(t.Context(), runner, res.Run, second, nil)
	if err != nil {
		t.Fatal(err)
	}
	if res, _ := fork.Wait(); attempts != 2 || len(res.Pending) != 1 {
		t.Errorf("%d attempts, with %+v", attempts, res)
	}
}

func TestATurnThatContinuesAnUnfinishedForkIsGuardedToo(t *testing.T) {
	s := newShop()
	original := s.complete(t, errand.Input{Prompt: "Refund 7"})
	fork := s.fork(t, original.Run, stepOf(export(t, s.Store, original.Run), journal.Requested, 1), nil)
	s.Agent.Model = et.InOrder(et.Call("mail", order{7}), et.Say("done"), et.Call("mail", order{8}), et.Say("done"))
	res, _ := s.Run(t.Context(), errand.Input{Prompt: "Go on", Conversation: fork.Conversation})
	if len(s.ran) != 0 || len(res.Pending) != 1 {
		t.Fatalf("%q ran, and %+v waits", s.ran, res.Pending)
	}
	if _, err := s.Resume(t.Context(), res.Run, errand.Approve(res.Pending[0].ID)); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Run(t.Context(), errand.Input{Prompt: "Mail 8", Conversation: fork.Conversation}); err != nil {
		t.Errorf("the turn after a completed one: %v", err)
	}
}

func TestARunInAnotherStoreThatContinuesAnUnfinishedForkIsGuardedToo(t *testing.T) {
	s := newShop()
	original := s.complete(t, errand.Input{Prompt: "Refund 7"})
	fork := s.fork(t, original.Run, stepOf(export(t, s.Store, original.Run), journal.Requested, 1), nil)
	s.Agent.Model = et.InOrder(et.Call("mail", order{7}), et.Say("done"))
	res, _ := (&errand.Runner{Agent: s.Agent}).Run(t.Context(), errand.Input{Prompt: "Go on", Continue: fork})
	if len(s.ran) != 0 || len(res.Pending) != 1 {
		t.Fatalf("%q ran, and %+v waits", s.ran, res.Pending)
	}
}
