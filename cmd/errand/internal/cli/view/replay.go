package view

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

func diff(text string, out *os.File) string {
	return preview(&journal.Preview{Format: "diff", Text: text}, wantsColour(out))
}

// Replayed writes how a replay came out.
func Replayed(out *os.File, name string, r *replay.Report) error {
	text := fmt.Sprintf("the same (%s, %s)\n", counted(r.Steps, "step"), Line(string(r.Status)))
	if d := r.Difference; d != nil {
		text = fmt.Sprintf("differs at step %d, in %s: %s\n%s", d.Step, Line(d.Agent), d.What, diff(d.Diff, out))
	}
	_, err := fmt.Fprintf(out, "%s: %s", Line(name), text)
	return err
}

// A LiveRow is one live replay.
type LiveRow struct {
	Name string
	*replay.LiveReport
}

// Verdict says in a few words how the replay compares with its recording.
func (r LiveRow) Verdict() string {
	switch {
	case r.Left != nil:
		return "left the recording"
	case r.Live.Status != r.Recorded.Status:
		return "now " + string(r.Live.Status)
	case r.Live.Output != r.Recorded.Output:
		return "another answer"
	case !r.Same():
		return "other calls"
	}
	return "the same"
}

// LiveTable writes what has changed in each replay, and then a table of them all.
func LiveTable(file *os.File, replays []LiveRow) error {
	if len(replays) == 0 {
		return nil
	}
	out := bufio.NewWriter(file)
	var rows []string
	var was, is chat.Usage
	changed := 0
	for _, r := range replays {
		if !r.Same() {
			changed++
			fmt.Fprintf(out, "%s: %s\n", Line(r.Name), r.Verdict())
			if r.Left != nil {
				fmt.Fprintln(out, Brief(r.Left.Error(), 1000))
			} else if r.Live.Failure != nil {
				fmt.Fprintln(out, Line(r.Live.Failure.Error()))
			}
			if r.Left != nil && r.Left.Runnable {
				fmt.Fprintln(out, "With --run-idempotent that call is made, and the replay goes on.")
			}
			fmt.Fprintln(out, diff(r.Diff, file))
		}
		calls := fmt.Sprint(len(r.Live.Calls), ", the same")
		if !slices.Equal(r.Recorded.Calls, r.Live.Calls) {
			calls = fmt.Sprint(len(r.Recorded.Calls), " → ", len(r.Live.Calls), ", changed")
		}
		rows = append(
			rows,
			fmt.Sprintf("%s\t%s\t%s\t%s", Line(r.Name), r.Verdict(), calls, spending(r.Recorded.Usage, r.Live.Usage)),
		)
		was.Add(r.Recorded.Usage)
		is.Add(r.Live.Usage)
	}
	total := fmt.Sprintf("in all\t%d of %d changed\t\t%s", changed, len(replays), spending(was, is))
	table(out, "RUN\tRESULT\tCALLS\tREQUESTS\tTOKENS\tCOST", append(rows, total))
	return out.Flush()
}

func spending(was, is chat.Usage) string {
	return fmt.Sprintf("%d → %d\t%d → %d\t%s → %s", was.Requests, is.Requests,
		was.InputTokens+was.OutputTokens, is.InputTokens+is.OutputTokens, costCell(was), costCell(is))
}

// Steps lists the steps of a run.
func Steps(w io.Writer, events []journal.Event) error {
	var run tree.Tree
	var rows []string
	attempts := map[[2]string]int{} // the row of each call's latest
	for i := range events {
		e := &events[i]
		if _, err := run.Apply(e); err != nil {
			return err
		}
		key := [2]string{e.Task, e.Call}
		if row, ok := attempts[key]; ok && e.Kind == journal.CallParked && e.Pending.Kind == journal.NeedsApproval {
			rows[row] += " (up to its request for approval)"
			delete(attempts, key)
		}
		if !machine.IsStep(e) {
			continue
		}
		attempts[key] = len(rows)
		what := "a request"
		if call := run.Call(e.Task, e.Call); call != nil {
			what = Brief(call.Name+" "+string(call.Args), 80)
		} else if e.Kind == journal.CallStarted {
			what = "its function"
		}
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s", e.Seq, Line(run.Task(e.Task).Path), what))
	}
	out := bufio.NewWriter(w)
	table(out, "STEP\tAGENT\tTAKES", rows)
	return out.Flush()
}
