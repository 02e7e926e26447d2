package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

// decisionFlags are decisions as the command line gives them.
type decisionFlags struct {
	approve, deny, result, fail []string
	by, grant                   string
	always                      bool
}

func (f *decisionFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.approve, "approve", nil,
		"approve the call `ID`, or with \"all\" each that waits now; ID=JSON replaces its arguments")
	flags.StringArrayVar(&f.deny, "deny", nil, "deny a call or decline its question, as `ID[=REASON]`")
	flags.StringArrayVar(&f.result, "result", nil,
		"answer a question, or give its result to a call that is deferred or did happen, as `ID=JSON`")
	flags.StringArrayVar(&f.fail, "fail", nil, "fail a deferred call, as `ID=MESSAGE`")
	flags.BoolVar(&f.always, "always", false, "also grant the calls like those approved, for the rest of the conversation")
	flags.StringVar(&f.grant, "grant", "", "like --always, with a wider `RULE`, such as 'shell(go test *)'")
	refuseEmpty(cmd, "grant")
	flags.StringVar(&f.by, "by", "", "the `NAME` of who decides, for the journal (default: the user's)")
}

// parse returns the decisions. "all" stands for the pending approvals that no other flag names.
func (f *decisionFlags) parse(pending []errand.Pending) ([]errand.Decision, error) {
	for _, arg := range slices.Concat(f.approve, f.deny, f.result, f.fail) {
		if !utf8.ValidString(arg) {
			return nil, misuse("%q is not UTF-8 text", arg)
		}
	}
	always := f.always || f.grant != ""
	if always && len(f.approve) == 0 {
		return nil, misuse("--always and --grant go with --approve")
	}
	var decisions []errand.Decision
	for _, arg := range f.approve {
		id, args, edited := strings.Cut(arg, "=")
		d := errand.Approve(id)
		if edited {
			d.Args = json.RawMessage(args)
			if !json.Valid(d.Args) {
				return nil, misuse("--approve %s: want ID, all, or ID=JSON with the new arguments", arg)
			}
		}
		if arg != "all" {
			decisions = append(decisions, d)
		}
	}
	for _, arg := range f.deny {
		id, reason, _ := strings.Cut(arg, "=")
		decisions = append(decisions, errand.Deny(id, reason))
	}
	for _, arg := range f.result {
		id, text, _ := strings.Cut(arg, "=")
		if text = strings.TrimSpace(text); !json.Valid([]byte(text)) {
			return nil, misuse(`--result %s: want ID=JSON, as in %s='"some text"' or %[2]s='{"ok": true}'`, arg, id)
		}
		if text[0] == '"' {
			_ = json.Unmarshal([]byte(text), &text) // it is a valid string
		}
		decisions = append(decisions, errand.Supply(id, text, nil))
	}
	for _, arg := range f.fail {
		id, message, _ := strings.Cut(arg, "=")
		if message == "" {
			return nil, misuse("--fail %s: want ID=MESSAGE", arg)
		}
		decisions = append(decisions, errand.Supply(id, nil, errand.Fail("%s", message)))
	}
	if err := wholeCallIDs(decisions, pending); err != nil {
		return nil, err
	}
	if slices.Contains(f.approve, "all") {
		named, found := map[string]bool{}, false
		for _, d := range decisions {
			named[d.ID] = true
		}
		for _, p := range pending {
			if p.Kind != journal.NeedsApproval || p.Expired(time.Now()) {
				continue
			}
			found = true
			if !named[p.ID] {
				decisions = append(decisions, errand.Approve(p.ID))
			}
		}
		if !found {
			return nil, fmt.Errorf("%w: --approve all: no call waits for approval", errand.ErrRefused)
		}
	}
	by := cmp.Or(f.by, userName())
	for i := range decisions {
		decisions[i].By = by
		if always && decisions[i].Verdict == journal.Approve {
			decisions[i].Always, decisions[i].Rule = true, f.grant
		}
	}
	return decisions, nil
}
