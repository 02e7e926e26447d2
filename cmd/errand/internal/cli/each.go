package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
)

// errItemsFailed sets the exit status of a batch that ended with failures.
var errItemsFailed = errors.New("some items failed")

// saveMemory has garbage collected sooner. Most of a batch's memory is its finished items, which
// the default would let double.
func saveMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(10)
	}
}

// An itemReport is a line of a batch's output.
type itemReport struct {
	Item    int            `json:"item"`
	Status  journal.Status `json:"status"`
	Output  string         `json:"output"`
	Error   *string        `json:"error"`
	Partial bool           `json:"partial,omitzero"` // its agent was told to wrap up
}

// itemReports describes each item of a run with --each, in order. It returns nil for any other run.
func itemReports(res *errand.Result) []itemReport {
	if res.Labels[journal.EachLabel] == "" {
		return nil
	}
	items := make([]itemReport, view.CountItems(res.Messages))
	for i := range items {
		items[i] = itemReport{Item: i + 1, Status: journal.Queued}
	}
	partial := map[string]bool{} // by the task of an item, whose child is its agent's
	for i := range res.Tasks {
		if t := &res.Tasks[i]; t.Partial {
			partial[t.Parent] = true
		}
	}
	for i := range res.Tasks {
		t := &res.Tasks[i]
		if t.Parent != journal.Root || t.Item < 1 || int(t.Item) > len(items) {
			continue
		}
		item := &items[t.Item-1]
		item.Status, item.Output, item.Partial = t.Status, t.Output, partial[t.ID] && t.Status == journal.Completed
		if t.Failure != nil {
			item.Error = &t.Failure.Message
		}
	}
	return items
}

func printItems(items []itemReport) error {
	out := bufio.NewWriter(os.Stdout)
	enc := json.NewEncoder(escapedJSON{out})
	enc.SetEscapeHTML(false)
	for _, item := range items {
		if err := enc.Encode(item); err != nil {
			return err
		}
	}
	return out.Flush()
}

// escapedJSON writes whole JSON values, in which it escapes what a terminal would act on.
type escapedJSON struct{ *bufio.Writer }

func (w escapedJSON) Write(value []byte) (int, error) {
	_, err := w.WriteString(view.JSON(string(value)))
	return len(value), err
}

// maxListed is how many pending calls are listed when a run suspends. A batch can have thousands.
const maxListed = 20

// briefAdvice is the advice for a run's first pending calls, with a count of the rest.
func (o *options) briefAdvice(res *errand.Result) string {
	if len(res.Pending) <= maxListed {
		return o.advice(res, os.Stderr)
	}
	first := *res
	first.Pending = res.Pending[:maxListed]
	return o.advice(&first, os.Stderr) + fmt.Sprintf(
		"\nThese are the first %d of %d calls that wait. \"errand show\" lists them all, "+
			"and --approve all gives every approval.\n", maxListed, len(res.Pending))
}

// concludeItems says how to go on with the items that did not complete, in a batch that has ended.
// It returns the command's error.
func (o *options) concludeItems(res *errand.Result, items []itemReport, err error) error {
	failed, unfinished := 0, 0
	for _, item := range items {
		if item.Status == journal.Failed {
			failed++
		} else if item.Status != journal.Completed {
			unfinished++
		}
	}
	command := view.Line(o.resumeCommand(res.Run) + " --failed")
	switch {
	case res.Resumable, errors.Is(err, errand.ErrRefused):
	case res.Status != journal.Completed && failed+unfinished > 0:
		notef("\nTo go on with the %d items that did not complete:\n  %s", failed+unfinished, command)
	case failed > 0:
		notef("\n%d of %d items failed. To run them again:\n  %s", failed, len(items), command)
	}
	if err == nil && failed+unfinished > 0 {
		return errItemsFailed
	}
	return err
}
