package replay_test

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

func TestARedactedRecordingReplaysWhereADigestCoversAMask(t *testing.T) {
	charge := et.Call("charge", card{"ann@example.com", 1})
	for name, test := range map[string]struct {
		err          error
		hook         func(context.Context, *errand.Call) error
		repeats      errand.Repeats
		first, after chat.Model
		shows        string // in the recording
	}{
		"a call whose effect is unknown is made again": {
			err:   &errand.Signal{Kind: errand.SignalInterrupted, Message: "The line dropped."},
			first: et.InOrder(charge, et.Say("I cannot tell.")), after: charge, shows: `"repeat": true`,
		},
		"such a call is denied": {
			err: &errand.Signal{Kind: errand.SignalInterrupted, Message: "The line dropped."}, repeats: errand.DenyRepeats,
			first: et.InOrder(charge, et.Say("I cannot tell.")), after: et.InOrder(charge, et.Say("I may not.")),
			shows: `"denied"`,
		},
		"a failure recurs in a task that was carried": {
			err:   errand.Fail("Declined."),
			first: et.InOrder(charge, charge, et.Call("refund", order{7})), after: et.InOrder(charge, et.Say("Declined.")),
			shows: "keeps failing",
		},
		"a hook changes the arguments": {
			hook: func(_ context.Context, call *errand.Call) error {
				var c card
				err := json.Unmarshal(call.Args, &c)
				c.Number++
				call.Args, _ = json.Marshal(c) // it was just decoded
				return err
			},
			first: et.Say("Hello."), after: et.InOrder(charge, et.Say("Charged.")), shows: `"hooked"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			lead, clerk := office()
			clerk.Tools = append(clerk.Tools, errand.NewTool("charge", "Charges", func(context.Context, card) (string, error) {
				return "charged", test.err
			}))
			clerk.Hooks.BeforeTool, clerk.Model = test.hook, test.first
			lead.Permissions.Repeats = test.repeats
			runner := &errand.Runner{Agent: lead, Store: new(journal.Memory), Logger: quiet}
			first, _ := runner.Run(t.Context(), errand.Input{Prompt: "go"}) // it may be suspended

			clerk.Model, lead.Model = test.after, et.InOrder(et.Delegate("shop", "Again"), et.Say("done"))
			if len(first.Pending) > 0 {
				lead.Model = et.Say("It waits.")
			}
			res, _ := runner.Run(t.Context(), errand.Input{Prompt: "more", Conversation: first.Conversation, KeepWaiting: true})
			if len(first.Pending) > 0 {
				res, _ = runner.Resume(t.Context(), res.Run, errand.Approve(first.Pending[0].ID))
			}
			rec, err := export(t, runner.Store, res.Run).Redact(regexp.MustCompile(`\w+@example\.com`))
			if err != nil {
				t.Fatal(err)
			}
			if text := textOf(t, rec); !strings.Contains(text, test.shows) {
				t.Fatalf("the recording lacks %s:\n%s", test.shows, text)
			}
			if d := differenceOf(t, lead, rec); d != nil {
				t.Error(d)
			}
		})
	}
}

// Each of two steps has an address in its input and its key. The second fails, and is then tried again.
func TestARedactedPlanFindsItsStepsAgain(t *testing.T) {
	const addresses = "ann@example.com bob@example.com"
	for _, from := range []string{"its input", "its code"} {
		for _, kind := range []string{"agent", "tool", "step", "item"} {
			t.Run(kind+" from "+from, func(t *testing.T) {
				var mended atomic.Bool
				send := func(_ context.Context, to string) (string, error) {
					if !mended.Load() && strings.HasPrefix(to, "bob") {
						return "", errors.New("down")
					}
					return "sent to " + to, nil
				}
				look := errand.NewTool("look", "", func(ctx context.Context, c card) (string, error) {
					return send(ctx, c.Email)
				})
				look.Idempotent = true
				clerk := &errand.Agent{Name: "clerk", Model: et.Then(func(req *chat.Request) chat.Model {
					if answer, err := send(t.Context(), req.Messages[0].Text()); err == nil {
						return et.Say(answer)
					}
					return et.Status(400)
				})}
				ask := func(ctx context.Context, to string) (string, error) {
					return errand.CallAgent[string](ctx, clerk, to)
				}
				step := map[string]func(context.Context, string) (string, error){
					"agent": ask,
					"tool": func(ctx context.Context, to string) (string, error) {
						return errand.CallTool[string](ctx, "", look, card{to, 1})
					},
					"step": func(ctx context.Context, to string) (string, error) {
						return errand.Do(ctx, "send "+to, to, send)
					},
					"item": func(ctx context.Context, to string) (string, error) {
						items, err := errand.Map(ctx, "send", []string{to}, 1, ask)
						if err != nil {
							return "", err
						}
						return items[0].Value, items[0].Err
					},
				}[kind]
				plan := errand.NewPlan("plan", func(ctx context.Context, in string) (string, error) {
					if from == "its code" {
						in = addresses
					}
					var all sync.WaitGroup
					var answers [2]string
					var errs [2]error
					for i, to := range strings.Fields(in) {
						all.Go(func() { answers[i], errs[i] = step(ctx, to) })
						if from == "its code" || kind == "item" { // which only their order tells apart
							all.Wait()
						}
					}
					all.Wait()
					return answers[0] + answers[1], errors.Join(errs[:]...)
				})
				runner := &errand.Runner{Agent: plan, Store: new(journal.Memory), Logger: quiet}
				res, _ := runner.Run(t.Context(), errand.Input{Prompt: addresses})
				mended.Store(true)
				if _, err := runner.ResumeFailed(t.Context(), res.Run); err != nil {
					t.Fatal(err)
				}
				if d := differenceOf(t, plan, withoutAddresses(t, export(t, runner.Store, res.Run))); d != nil {
					t.Error(d)
				}
			})
		}
	}
}

func TestARedactedPlanStopsAtAKeyThatIsUsedTwice(t *testing.T) {
	send := func(context.Context, int) (int, error) { return 0, nil }
	plan := errand.NewPlan("plan", func(ctx context.Context, to string) (int, error) {
		_, _ = errand.Do(ctx, to, 0, send)
		return errand.Do(ctx, to, 0, send)
	})
	runner := &errand.Runner{Agent: plan, Store: new(journal.Memory), Logger: quiet}
	res, _ := runner.Run(t.Context(), errand.Input{Prompt: "ann@example.com"})
	rec := withoutAddresses(t, export(t, runner.Store, res.Run))
	if d := differenceOf(t, plan, rec); d != nil || res.Failure == nil {
		t.Error(d, res.Status)
	}
}

func withoutAddresses(t *testing.T, rec *replay.Recording) *replay.Recording {
	t.Helper()
	rec, err := rec.Redact(regexp.MustCompile(`[a-z]{3}@example\.com`))
	if err != nil {
		t.Fatal(err)
	}
	return rec
}
