package errand_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// A desk is a conversation in which a refund waits for a manager while its customer goes on talking.
type desk struct {
	*errand.Runner
	t     *testing.T
	pay   *counted
	keys  []string // of each attempt at paying
	told  atomic.Int32
	model *et.Model
}

func newDesk(t *testing.T, refund chat.Model) *desk {
	d := &desk{t: t, pay: gated("pay")}
	d.model = et.Script(et.Then(func(req *chat.Request) chat.Model {
		switch last := req.Messages[len(req.Messages)-1]; {
		case last.Text() == "Refund." || last.Text() == "Again.":
			return refund
		case last.Injected:
			return et.Say("Heard: " + last.Text())
		case last.Role == chat.Tool:
			return et.Say("Result: " + last.Results()[0].Text)
		}
		return et.Say("No news.")
	}))
	payer := agent("payer", et.Script(call("look"), call("pay"), et.Say("paid out")), d.pay, returning("look", "found", nil))
	d.Runner = durable(over(agent("a", d.model, d.pay), payer))
	d.Agent.Hooks.BeforeTool = func(_ context.Context, c *errand.Call) error {
		if c.Tool == "pay" {
			d.keys = append(d.keys, c.IdempotencyKey())
		}
		return nil
	}
	d.Agent.Permissions.Notify = func(context.Context, errand.Notice) error { d.told.Add(1); return nil }
	return d
}

func (d *desk) say(prompt string) (*errand.Result, error) {
	return d.Run(d.t.Context(), errand.Input{Prompt: prompt, Conversation: "c", KeepWaiting: true})
}

func (d *desk) waiting() []journal.Summary {
	return must(d.Store.List(d.t.Context(), journal.Filter{Pending: true}))
}

var refunds = map[string]chat.Model{
	"the root's own call":  call("pay"),
	"a subagent's":         et.Delegate("payer", "Pay"),
	"a background task's":  et.Background("payer", "Pay"),
	"beside finished work": et.Together(et.Call("task", `{}`), et.Delegate("payer", "Pay")),
}

func TestAConversationGoesOnWhileACallWaits(t *testing.T) {
	for name, refund := range refunds {
		subtest(t, name, func(t *testing.T) {
			d := newDesk(t, refund)
			first := suspended(t)(d.say("Refund."))
			for range 2 {
				res, err := d.say("Any news?")
				equal(t, asJSON(suspended(t)(res, err).Pending), asJSON(first.Pending))
				equal(t, fmt.Sprint(res.Output, res.Usage.Requests, res.Usage.ToolCalls), "No news.1 0")
				equal(t, len(d.waiting()) == 1 && d.waiting()[0].Run == res.Run, true)
			}
			old := must(must(d.Attach(t.Context(), first.Run)).Snapshot(t.Context()))
			equal(t, old.Resumable, false)
			valid(t, old)

			res := completed(t)(d.Resume(t.Context(), first.Run, errand.Approve(first.Pending[0].ID)))
			equal(t, strings.Count(res.Output, "did pay")+strings.Count(res.Output, "paid out"), 1)
			_, err := d.Resume(t.Context(), first.Run, errand.Approve(first.Pending[0].ID))
			is(t, err, errand.ErrRefused)
			d.pay.ran(t, 1)
			equal(t, d.told.Load() == 1 && len(d.keys) == 2 && d.keys[0] == d.keys[1], true)

			completed(t)(d.say("Thanks."))
			has(t, textOf(lastRequest(d.model)), res.Output)
		})
	}
}

func TestTheModelSeesAPlaceholderAndCannotAskTwice(t *testing.T) {
	for _, name := range []string{"the root's own call", "a subagent's"} {
		subtest(t, name, func(t *testing.T) {
			d := newDesk(t, refunds[name])
			_ = suspended(t)(d.say("Refund."))
			res, err := d.say("Again.")
			equal(t, len(suspended(t)(res, err).Pending), 1)
			r := outcomes(t, res.Messages, "open failed")
			has(t, r[0].Text, "still open")
			has(t, r[1].Text, "still waits")
		})
	}
}

func TestATurnThatDoesNotKeepWaitingDeniesWhatWasTakenOver(t *testing.T) {
	for name, refund := range refunds {
		subtest(t, name, func(t *testing.T) {
			d := newDesk(t, refund)
			first := suspended(t)(d.say("Refund."))
			_ = suspended(t)(d.say("Any news?"))
			completed(t)(d.Run(t.Context(), errand.Input{Prompt: "Never mind.", Conversation: "c"}))
			_, err := first.Resume(t.Context(), errand.Approve(first.Pending[0].ID))
			is(t, err, errand.ErrRefused)
			d.pay.ran(t, 0)
		})
	}
}

func TestADecisionThatHasYetToBeActedOnIsTakenOverToo(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDesk(t, refunds["a subagent's"])
		first := suspended(t)(d.say("Refund."))
		_ = suspended(t)(d.say("Any news?"))
		is(t, must(d.Attach(t.Context(), first.Run)).Decide(t.Context(), errand.Approve(first.Pending[0].ID)), nil)
		has(t, completed(t)(d.say("Any news?")).Output, "paid out")
		d.pay.ran(t, 1)
	})
}

func TestACallThatWasTakenOverExpires(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDesk(t, call("pay"))
		d.Agent.Tools[0].Expiry = time.Hour
		first := suspended(t)(d.say("Refund."))
		_ = suspended(t)(d.say("Any news?"))
		time.Sleep(time.Hour)
		has(t, completed(t)(d.Resume(t.Context(), first.Run)).Output, "Its outcome is denied", "expired")
	})
}

func TestATaskThatWasTakenOverIsContinuedWithItsHistoryOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDesk(t, refunds["a subagent's"])
		first := suspended(t)(d.say("Refund."))
		_ = suspended(t)(d.say("Any news?"))
		_ = suspended(t)(d.say("Any news?"))
		completed(t)(first.Resume(t.Context(), errand.Approve(first.Pending[0].ID)))
		d.Agent.Model = et.InOrder(et.Call("task", `{"subagent_type":"payer","continue_task":"last","description":"More"}`), et.Say("ok"))
		outcomes(t, completed(t)(d.say("More.")).Tasks[0].Messages, "success success")
	})
}

// A brittle store fails for good at one write, as if its process had died there.
type brittle struct {
	journal.Store
	writes *atomic.Int32 // that are left
}

type brittleLease struct {
	journal.Lease
	writes *atomic.Int32
}

func (b brittle) Create(ctx context.Context, run string, events []errand.Event) (journal.Lease, error) {
	if b.writes.Add(-1) < 0 {
		return nil, journal.ErrClosed
	}
	lease, err := b.Store.Create(ctx, run, events)
	return brittleLease{lease, b.writes}, err
}

func (b brittle) Claim(ctx context.Context, run string) (journal.Lease, error) {
	lease, err := b.Store.Claim(ctx, run)
	return brittleLease{lease, b.writes}, err
}

func (l brittleLease) Append(ctx context.Context, events []errand.Event) error {
	if l.writes.Add(-1) < 0 {
		return journal.ErrClosed
	}
	return l.Lease.Append(ctx, events)
}

func TestACrashInAHandOverLosesNoCallAndRunsNoneTwice(t *testing.T) {
	for _, next := range []string{"the manager", "the customer"} {
		subtest(t, "and then "+next, func(t *testing.T) {
			for writes, done := int32(0), false; !done; writes++ {
				d := newDesk(t, refunds["a subagent's"])
				first := suspended(t)(d.say("Refund."))
				sound, left := d.Store, new(atomic.Int32)
				left.Store(writes)
				d.Store = brittle{sound, left}
				_, _ = d.say("Any news?") // it dies somewhere
				d.Store, done = sound, left.Load() >= 0
				equal(t, len(d.waiting()) > 0, true)
				if next == "the customer" {
					_ = suspended(t)(d.say("Any news?"))
				}
				has(t, completed(t)(d.Resume(t.Context(), first.Run, errand.Approve(first.Pending[0].ID))).Output, "paid out")
				d.pay.ran(t, 1)
				equal(t, len(must(d.Store.List(t.Context(), journal.Filter{Resumable: true}))), 0)
			}
		})
	}
}

func TestADecisionThatRacesWithATurnAppliesOnce(t *testing.T) {
	for range 200 {
		bubble(t, func(t *testing.T) {
			d := newDesk(t, refunds["a subagent's"])
			first := suspended(t)(d.say("Refund."))
			asked := make(chan error)
			go func() { _, err := d.say("Any news?"); asked <- err }()
			_, err := d.Resume(t.Context(), first.Run, errand.Approve(first.Pending[0].ID))
			customer := <-asked
			if _, waits := errors.AsType[*errand.Suspended](customer); err != nil || customer != nil && !waits &&
				!errors.Is(customer, errand.ErrRefused) {
				t.Fatalf("the manager got %v, and the customer %v", err, customer)
			}
			d.pay.ran(t, 1)
		})
	}
}

func TestOnlyAStoredConversationKeepsCallsWaiting(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDesk(t, call("pay"))
		d.Store = nil
		res, _ := d.Run(t.Context(), errand.Input{Prompt: "Refund."})
		_, err := d.Run(t.Context(), errand.Input{Prompt: "Any news?", Continue: res, KeepWaiting: true})
		has(t, as[*errand.ConfigError](t, err).Error(), "stored conversation")
	})
}
