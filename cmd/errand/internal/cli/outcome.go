package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
)

// conclude prints how a run came out: its answer or report on standard output, and on
// standard error what went wrong and how to go on. res is nil if there was no run.
func (o *options) conclude(res *errand.Result, err error) error {
	if res == nil {
		return err
	}
	var unwritten error
	items := itemReports(res)
	switch {
	case o.json:
		unwritten = printJSON(newReport(res, err))
	case items != nil:
		unwritten = printItems(items)
	case err == nil || kindOf(err) == kindSuspended && res.Output != "":
		unwritten = printAnswer(res.Output)
	}
	switch kind := kindOf(err); {
	case (err == nil || kind == kindSuspended) && res.Partial:
		notef("The answer is partial: the agent was told to wrap up at its limit.")
	case kind == journal.Cancellation && res.Status == journal.Cancelled:
		notef("errand: run %s was cancelled", res.Run)
	case err != nil && kind != kindSuspended:
		complain(err)
	}
	if res.Status != journal.Running {
		fmt.Fprint(os.Stderr, o.briefAdvice(res))
	}
	if items != nil {
		err = o.concludeItems(res, items, err)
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
