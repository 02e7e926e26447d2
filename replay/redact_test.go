package replay_test

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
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
