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
			has(t, r[1].Text, "was made earlier")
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

func TestTheModelIsNotAskedWhileAHookHasACarriedResult(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDesk(t, refunds["a subagent's"])
		d.Agent.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error {
			time.Sleep(time.Second)
			return nil
		}
		first := suspended(t)(d.say("Refund."))
		_ = suspended(t)(d.say("Any news?"))
		completed(t)(d.Resume(t.Context(), first.Run, errand.Approve(first.Pending[0].ID)))
		equal(t, len(d.model.Requests()), 3)
	})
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

func TestATurnThatFailsKeepsWhatItTookOver(t *testing.T) {
	failures := map[string]chat.Model{
		"a bad request": et.Status(400), "an outage": et.Status(500), "a refusal": et.Give(chat.Reply{Stop: chat.Refused}),
		"a tool's error": call("boom"), "spent retries": call("nope"), "an ended context": call("hang"), "a timeout": et.Hang(),
	}
	for name, failing := range failures {
		for whose, refund := range refunds {
			subtest(t, name+" with "+whose, func(t *testing.T) {
				d := newDesk(t, refund)
				hang := tool("hang", func(ctx context.Context, _ args) (string, error) { <-ctx.Done(); return "", ctx.Err() })
				d.Agent.Tools = append(d.Agent.Tools, returning("boom", "", errors.New("down")).Tool, hang.Tool)
				first := suspended(t)(d.say("Refund."))
				d.Agent.Model, d.Agent.Timeout = failing, time.Hour
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if name == "an ended context" {
					time.AfterFunc(time.Second, cancel)
				}
				res, err := d.Run(ctx, errand.Input{Prompt: "Any news?", Conversation: "c", KeepWaiting: true})
				_, failed := errors.AsType[*errand.Failure](err)
				equal(t, failed, true)
				equal(t, len(res.Pending), 1)
				equal(t, d.waiting()[0].Outage, name == "an outage")

				// The call runs even if the turn fails again.
				is(t, must(d.Attach(t.Context(), first.Run)).Decide(t.Context(), errand.Approve(first.Pending[0].ID)), nil)
				equal(t, must(d.Store.Get(t.Context(), res.Run)).Owes, true)
				_, _ = d.Resume(t.Context(), first.Run)
				d.pay.ran(t, 1)
			})
		}
	}
}

func TestACallIsNotRepeatedBeforeTheModelHasHeardItsOutcome(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDesk(t, call("pay"))
		first := suspended(t)(d.say("Refund."))
		is(t, must(d.Attach(t.Context(), first.Run)).Decide(t.Context(), errand.Always(first.Pending[0].ID)), nil)
		d.Agent.Model = et.InOrder(after(time.Second, call("pay")), et.Say("ok"))
		completed(t)(d.say("Again."))
		d.pay.ran(t, 1)
	})
}

func TestOnlyTheSameAgentWithTheSameLabelsTakesCallsOver(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDesk(t, call("pay"))
		caller := map[string]string{"errand.caller": "ann"}
		first := suspended(t)(d.Run(t.Context(), errand.Input{Prompt: "Refund.", Conversation: "c", Labels: caller}))
		next := errand.Input{Prompt: "Any news?", Conversation: "c", KeepWaiting: true}
		_, err := (&errand.Runner{Agent: agent("faq", d.model, d.pay), Store: d.Store}).Run(t.Context(), next)
		is(t, err, errand.ErrRefused)
		for _, key := range []string{"account", "errand.root", "errand.caller"} {
			next.Labels = map[string]string{key: "other"}
			_, err = d.Run(t.Context(), next)
			is(t, err, errand.ErrRefused)
		}
		equal(t, d.waiting()[0].Run, first.Run)
		res, _ := d.say("Any news?")
		equal(t, res.Labels["errand.caller"], "ann")
		refused, err := d.Resume(t.Context(), first.Run, errand.Approve("unknown"))
		is(t, err, errand.ErrRefused)
		equal(t, refused.Run, res.Run)
	})
}

func TestALateResultIsCutToTheAgentsLimit(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDesk(t, call("long"))
		long := returning("long", strings.Repeat("x", 240_000), nil)
		long.Approval = true
		d.Agent.Tools, d.Agent.MaxResultBytes = append(d.Agent.Tools, long.Tool), 1000
		first := suspended(t)(d.say("Refund."))
		_ = suspended(t)(d.say("Any news?"))
		heard := completed(t)(d.Resume(t.Context(), first.Run, errand.Approve(first.Pending[0].ID))).Output
		equal(t, len(heard) > 900 && len(heard) < 1200, true)
	})
}

func TestATurnThatIsMadeAfterACrashStaysInItsThread(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDesk(t, call("pay"))
		in := errand.Input{Prompt: "Refund.", Conversation: "c", KeepWaiting: true, Labels: map[string]string{journal.ThreadLabel: "1"}}
		first := suspended(t)(d.Run(t.Context(), in))
		sound, left := d.Store, new(atomic.Int32)
		left.Store(1)
		d.Store, in.Prompt = brittle{sound, left}, "Any news?"
		_, _ = d.Run(t.Context(), in) // it dies
		d.Store = sound
		res := completed(t)(d.Resume(t.Context(), first.Run, errand.Approve(first.Pending[0].ID)))
		equal(t, asJSON(res.Labels), asJSON(in.Labels))
	})
}

// An unlocking is a toolset that gains a tool once its first has been called.
type unlocking struct {
	gained   errand.Tool
	unlocked bool
}

func (u *unlocking) Open(context.Context) ([]errand.Tool, func(), error) {
	u.unlocked = false
	unlock := tool("unlock", func(context.Context, args) (string, error) { u.unlocked = true; return "ok", nil })
	return []errand.Tool{unlock.Tool}, func() {}, nil
}

func (u *unlocking) Added(context.Context) (added []journal.AddedTool) {
	if u.unlocked {
		added = append(added, journal.AddedTool{ID: "1", ToolSpec: chat.ToolSpec{Name: u.gained.Name}})
	}
	return added
}

func (u *unlocking) Grows(errand.Toolset) bool                  { return true }
func (u *unlocking) Tool(journal.AddedTool) (errand.Tool, bool) { return u.gained, true }

func TestACallOfAnAddedToolIsTakenOver(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDesk(t, nil)
		d.Agent = agent("a", et.InOrder(call("unlock"), call("pay"), et.Say("wait"), et.Say("wait"), et.Say("paid")))
		d.Agent.Toolsets = []errand.Toolset{&unlocking{gained: d.pay.Tool}}
		first := suspended(t)(d.say("Refund."))
		_ = suspended(t)(d.say("Any news?"))
		_ = suspended(t)(d.say("Any news?"))
		completed(t)(d.Resume(t.Context(), first.Run, errand.Approve(first.Pending[0].ID)))
		d.pay.ran(t, 1)
	})
}

func TestATurnThatHasGivenUpStartsNoSubagent(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDesk(t, call("pay"))
		_ = suspended(t)(d.say("Refund."))
		d.Agent.Model, d.Agent.Timeout = et.Delegate("payer", "Pay"), time.Second
		d.Agent.Hooks.BeforeTool = func(context.Context, *errand.Call) error { time.Sleep(2 * time.Second); return nil }
		res, err := d.say("Hurry.")
		is(t, err, context.DeadlineExceeded)
		equal(t, len(res.Tasks), 0)
		equal(t, len(res.Pending), 1)
	})
}

func TestARepeatThatIsTakenOverCanStillBeGivenItsResult(t *testing.T) {
	bubble(t, func(t *testing.T) {
		send := returning("send", "", &errand.Signal{Kind: errand.SignalInterrupted, Message: "The line dropped."})
		d := newDesk(t, call("send"))
		d.Agent.Tools = append(d.Agent.Tools, send.Tool)
		d.Agent.Model = et.InOrder(call("send"), et.Together(call("send"), call("send")), et.Say("ok"))
		s := suspended(t)(d.say("Send it."))
		_ = suspended(t)(s.Resume(t.Context(), errand.Supply(s.Pending[0].ID, "it went", nil)))
		s = suspended(t)(d.say("Any news?"))
		equal(t, s.Pending[0].Repeat, true)
		completed(t)(s.Resume(t.Context(), errand.Supply(s.Pending[0].ID, "so did this", nil)))
		send.ran(t, 1)
	})
}

func TestACallThatIsTakenOverSeesTheNotesOfItsTasksEarlierTurns(t *testing.T) {
	bubble(t, func(t *testing.T) {
		look := tool("look", func(ctx context.Context, _ args) (string, error) {
			errand.SetNote(ctx, "order", "7")
			return "found", nil
		})
		pay := tool("pay", func(ctx context.Context, _ args) (string, error) { return errand.Note(ctx, "order"), nil })
		pay.Approval = true
		payer := agent("payer", et.Script(call("look"), et.Say("found"), call("pay"), et.Say("paid")), look, pay)
		more := et.Call("task", `{"subagent_type":"payer","continue_task":"last","description":"Pay"}`)
		model := et.InOrder(et.Delegate("payer", "Look"), et.Say("ok"), more, et.Say("ok"))
		d := &desk{t: t, Runner: durable(over(agent("a", model), payer))}
		completed(t)(d.say("Look."))
		s := suspended(t)(d.say("Pay."))
		is(t, must(d.Attach(t.Context(), s.Run)).Decide(t.Context(), errand.Approve(s.Pending[0].ID)), nil)
		d.Agent.Model = after(time.Second, et.Say("ok"))
		equal(t, outcomes(t, completed(t)(d.say("Any news?")).Tasks[0].Messages, "success success")[1].Text, "7")
	})
}
