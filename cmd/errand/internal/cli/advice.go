package cli

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/internal/process"
	"github.com/errand-go/errand/journal"
)

// advice lists a run's pending calls and the command that resumes it, if it can be resumed, for printing to out.
func (o *options) advice(res *errand.Result, out *os.File) string {
	if !res.Resumable {
		return ""
	}
	var b strings.Builder

	var decisions strings.Builder
	var refusals []string
	grantable := false
	for _, p := range res.Pending {
		b.WriteString("\n" + view.Pending(p, out))
		decision, refusal := " --approve "+shellWord(p.ID), "--deny ID=REASON"
		if p.Kind == journal.NeedsResult {
			decision, refusal = " --result "+shellWord(p.ID)+"=JSON", "--fail ID=MESSAGE"
		} else if p.Question != nil {
			decision, refusal = " "+view.AnswerFlag(p), "--deny ID"
		}
		if p.Expired(time.Now()) {
			b.WriteString("  It has expired, and the run will go on without it.\n")
			continue
		}
		if p.Repeat {
			b.WriteString("  If it did happen, give its result in place of an approval: --result " + shellWord(p.ID) + "=JSON\n")
		}
		decisions.WriteString(decision)
		grantable = grantable || p.Rule != ""
		if !slices.Contains(refusals, refusal) {
			refusals = append(refusals, refusal)
		}
	}
	if grantable {
		b.WriteString("\nWith --always, an approval holds for the rest of the conversation. --grant RULE grants more.\n")
	}
	heading := "To go on:"
	if len(refusals) > 0 {
		heading = "To go on (or refuse, with " + strings.Join(refusals, " or ") + "):"
	} else if res.Status == journal.Failed {
		heading = "The run stopped on an error. Once that is mended, to go on:"
	}
	fmt.Fprintf(&b, "\n%s\n  %s\n", heading, view.Line(o.resumeCommand(res.Run)+decisions.String()))
	return b.String()
}

func (o *options) resumeCommand(run string) string {
	command := "errand resume " + shellWord(run) + o.again
	if o.store != "" {
		command += " --store " + shellWord(withoutPassword(o.store))
	}
	return command
}

var shellWord = process.ShellWord

// withoutPassword keeps a database's password out of logs. PGPASSWORD can supply it.
func withoutPassword(place string) string {
	if !urlScheme.MatchString(place) {
		return place
	}
	u, err := url.Parse(place)
	if err != nil {
		return "URL"
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	query := u.Query()
	query.Del("password")
	query.Del("sslpassword")
	u.RawQuery = query.Encode()
	return u.String()
}
