package cli

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
)

// conclude prints how a run came out: its answer or report on standard output, and on
// standard error what went wrong and how to go on. res is nil if there was no run.
func (o *options) conclude(res *errand.Result, err error) error {
	if res == nil {
		return err
	}
	var unwritten error
	if o.json {
		unwritten = printJSON(newReport(res, err))
	} else if err == nil {
		unwritten = printAnswer(res.Output)
	}
	switch kind := kindOf(err); {
	case err == nil && res.Partial:
		notef("The answer is partial: the agent was told to wrap up at its limit.")
	case kind == journal.Cancellation && res.Status == journal.Cancelled:
		notef("errand: run %s was cancelled", res.Run)
	case err != nil && kind != kindSuspended:
		complain(err)
	}
	if advice := o.advice(res); advice != "" && res.Status != journal.Running {
		fmt.Fprint(os.Stderr, advice)
	}
	if unwritten != nil {
		return fmt.Errorf("writing the result of run %s: %w", res.Run, unwritten)
	}
	if err != nil {
		return reported{err}
	}
	return nil
}

// printAnswer gives a pipe or a file the answer as it is, and a terminal only its text.
func printAnswer(answer string) error {
	if view.IsTerminal(os.Stdout) {
		answer = view.Text(answer)
	}
	_, err := fmt.Println(strings.TrimSuffix(answer, "\n"))
	return err
}

// advice lists a run's pending calls and the command that resumes it, if it can be resumed.
func (o *options) advice(res *errand.Result) string {
	if !res.Resumable {
		return ""
	}
	var b strings.Builder
	command := "errand resume " + shellWord(res.Run) + o.again
	if o.store != "" {
		command += " --store " + shellWord(withoutPassword(o.store))
	}
	for _, p := range res.Pending {
		b.WriteString("\n" + view.Pending(p))
		if p.Kind == journal.NeedsApproval {
			command += " --approve " + shellWord(p.ID)
		} else {
			command += " --result " + shellWord(p.ID) + "=JSON"
		}
	}
	heading := "To go on:"
	if len(res.Pending) > 0 {
		heading = "To go on (or refuse, with --deny ID=REASON or --fail ID=MESSAGE):"
	} else if res.Status == journal.Failed {
		heading = "Once that is mended, to go on:"
	}
	fmt.Fprintf(&b, "\n%s\n  %s\n", heading, view.Line(command))
	return b.String()
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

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
