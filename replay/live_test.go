package replay_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

func live(t *testing.T, agent *errand.Agent, rec *replay.Recording, opts *replay.LiveOptions) *replay.LiveReport {
	t.Helper()
	report, err := replay.Live(t.Context(), agent, rec, opts)
	if err != nil {
		t.Fatal(err)
	}
	if d := differenceOf(t, agent, report.Recording); d != nil && report.Live.Status == journal.Completed {
		t.Errorf("its own recording does not replay: %v", d)
	}
	return report
}

var sayLast = et.Then(func(req *chat.Request) chat.Model { return et.Say(et.LastResults(req)[0].Text) })

func TestALiveReplayAsksTheModelAndServesToolsFromTheRecording(t *testing.T) {
	s := newShop()
	rec := export(t, s.Store, s.complete(t, errand.Input{Prompt: "Refund 7"}).Run)
	s.Agent.Permissions.Notify = func(context.Context, errand.Notice) error { t.Error("the host was told"); return nil }
	if report := live(t, s.Agent, rec, nil); !report.Same() || report.Live.Usage.Requests != 4 ||
		len(report.Live.Calls) != 3 {
		t.Errorf("%+v", report)
	}

	model := et.Script(
		et.Together(et.Call("refund", `{ "order": 7 }`), et.Call("look", order{7})),
		et.Call("look", order{7}),
		sayLast,
	)
	s.Agent.Model, s.Agent.Instructions = model, "Be quick."
	report := live(t, s.Agent, rec, nil)
	if report.Same() || report.Left != nil || report.Live.Output != "look of order 7" ||
		model.Requests()[0].Instructions != "Be quick." ||
		!strings.Contains(report.Diff, `-shop: mail {"order":7}`) ||
		!strings.Contains(report.Diff, "-After refund of order 7\n+look of order 7") {
		t.Errorf("%+v", report)
	}
	if len(s.ran) > 0 {
		t.Errorf("%q ran", s.ran)
	}
}

func TestACallThatTheRecordingLacksRunsOnlyIfIdempotentAndAllowed(t *testing.T) {
	s := newShop()
	rec := export(t, s.Store, s.complete(t, errand.Input{Prompt: "Refund 7"}).Run)
	for _, test := range []struct {
		tool          string
		allowed, runs bool
	}{{"look", false, false}, {"look", true, true}, {"mail", true, false}, {"refund", true, false}} {
		s.ran, s.Agent.Model = nil, et.Script(et.Call("look", order{7}), et.Call(test.tool, order{8}), sayLast)
		report := live(t, s.Agent, rec, &replay.LiveOptions{RunIdempotent: test.allowed})
		if test.runs && (len(s.ran) != 1 || report.Left != nil || report.Live.Output != "look of order 8") {
			t.Errorf("%+v: %q ran, with %+v", test, s.ran, report)
		}
		if left := report.Left; !test.runs &&
			(len(s.ran) > 0 || left == nil || left.Tool != test.tool || left.Agent != "shop" ||
				left.Step != stepOf(report.Recording, journal.CallStarted, 1) || left.Runnable != (test.tool == "look") ||
				!strings.HasSuffix(report.Diff, "\n+left the recording\n")) {
			t.Errorf("%+v: %q ran, with %+v", test, s.ran, left)
		}
	}
}

func TestNoToolWithASideEffectRunsInsideAnIdempotentOneOrAHook(t *testing.T) {
	s := newShop()
	rec := export(t, s.Store, s.complete(t, errand.Input{Prompt: "Refund 7"}).Run)
	mail := s.Agent.Tools[1]
	wrapper := errand.NewTool(
		"wrapper",
		"",
		func(ctx context.Context, o order) (errand.Content, error) { return mail.Call(ctx, o) },
	)
	wrapper.Idempotent = true
	mailer := &errand.Agent{Tools: []errand.Tool{mail}, Model: et.Script(et.Call("mail", order{8}), sayLast)}
	hooked := *s.Agent
	hooked.Hooks.BeforeModel = func(ctx context.Context, _ *chat.Request) (*chat.Reply, error) {
		_, stored := (&errand.Runner{Agent: mailer, Store: new(journal.Memory)}).Run(ctx, errand.Input{Prompt: "go"})
		_, err := mailer.Run(ctx, "go")
		return nil, errors.Join(stored, err)
	}
	for _, agent := range []*errand.Agent{
		{Name: "shop", Tools: []errand.Tool{wrapper}, Model: et.Script(et.Call("wrapper", order{8}), sayLast)}, &hooked,
	} {
		if report := live(t, agent, rec, &replay.LiveOptions{RunIdempotent: true}); len(s.ran) > 0 || report.Left == nil ||
			report.Left.Tool != "mail" {
			t.Errorf("%q ran, with %+v", s.ran, report)
		}
	}
}

func TestALiveReplayHasTheRecordedDecisionsHistoryAndItsBudget(t *testing.T) {
	s := newShop()
	s.Agent.Tools = append(s.Agent.Tools, errand.NewTool[order, string]("ask_bank", "", nil))
	s.Agent.Model = et.Say("Hello.")
	s.complete(t, errand.Input{Prompt: "Hi", Conversation: "talk"})
	model := et.Script(nil, et.Together(et.Call("refund", order{7}), et.Call("ask_bank", order{7})),
		et.Then(func(req *chat.Request) chat.Model {
			return et.Say(req.Messages[1].Text() + " " + et.LastResults(req)[0].Text + " " + et.LastResults(req)[1].Text)
		}))
	s.Agent.Model = model
	res, _ := s.Run(t.Context(), errand.Input{Prompt: "Refund 7", Conversation: "talk"})
	res, err := s.Resume(
		t.Context(),
		res.Run,
		errand.Deny(res.Pending[0].ID, "too late"),
		errand.Supply(res.Pending[1].ID, "closed", nil),
	)
	if err != nil {
		t.Fatal(err)
	}
	rec := export(t, s.Store, res.Run)
	if report := live(t, s.Agent, rec, nil); !report.Same() || report.Live.Output != res.Output ||
		len(model.Requests()) != 4 {
		t.Errorf("%+v", report)
	}
	report := live(t, s.Agent, rec, &replay.LiveOptions{Budget: errand.Limits{Requests: 1}})
	if f := report.Live.Failure; f == nil || f.Kind != journal.LimitFailure || len(model.Requests()) != 5 {
		t.Errorf("%+v", report)
	}
}

func TestALiveCallIsTheRecordedOneHoweverItsNumbersArePadded(t *testing.T) {
	type payment struct {
		Amount float64 `json:"amount"`
		Ref    string  `json:"ref"`
	}
	pay := errand.NewTool("pay", "Pays", func(context.Context, payment) (string, error) { return "paid", nil })
	paying := func(args string) *errand.Agent {
		return &errand.Agent{Tools: []errand.Tool{pay}, Model: et.Script(et.Call("pay", args), et.Say("done"))}
	}
	rec := record(t, paying(`{"amount":10,"ref":"1.5"}`))
	for args, same := range map[string]bool{
		`{"ref":"1.5","amount":10.00}`: true, `{"amount":10,"ref":"1.50"}`: false, `{"amount":100,"ref":"1.5"}`: false,
	} {
		if report := live(t, paying(args), rec, nil); report.Same() != same {
			t.Errorf("%s: %+v", args, report)
		}
	}
}
