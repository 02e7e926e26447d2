package temporal

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// lost tells the owner that a step's activity ended without a report. If it did make one, that came first.
func (a *activities) lost(ctx context.Context, t ticket) error {
	return a.report(ctx, t, machine.Outcome{Signal: machine.Lost})
}

// A report is the content of a letter from a step. It is a gob, which unlike JSON carries
// malformed arguments and text as they are: what they mean is for the machine to say.
type report struct {
	Step    machine.Ref
	Outcome machine.Outcome
	// Change is the outcome's, as JSON. A gob would leave out a temperature of zero, and an empty list of messages.
	Change []byte
}

var changeFormat = json.JoinOptions(journal.Format(), json.FormatNilSliceAsNull(true))

func letterID(ref machine.Ref) string { return fmt.Sprintf("step %s/%s#%d", ref.Task, ref.Call, ref.N) }

func (a *activities) report(ctx context.Context, t ticket, o machine.Outcome) error {
	change, err := json.Marshal(o.Change, changeFormat)
	if err != nil {
		return err
	}
	o.Err, o.Change = nil, nil
	if o.Failure != nil {
		o.Failure = new(*o.Failure)
		o.Failure.Err = nil
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(report{t.Step, o, change}); err != nil {
		return err
	}
	return a.post(ctx, t.Run, journal.Letter{ID: letterID(t.Step), Report: data.Bytes()})
}

// reportLate posts a tool's outcome as a late result, which counts if its step has been reported as lost.
func (a *activities) reportLate(ctx context.Context, t ticket, step *machine.Step, o *machine.Outcome) error {
	letter, finished := step.LateLetter(o)
	if !finished || step.Tool.Idempotent {
		return nil
	}
	return a.post(ctx, t.Run, letter)
}

func (a *activities) post(ctx context.Context, run string, letter journal.Letter) error {
	err := a.Store.Post(ctx, run, letter)
	if errors.Is(err, journal.ErrNotFound) { // the run was deleted
		return nil
	}
	return err
}

// decodeReport returns nil for a letter that holds none.
func decodeReport(letter journal.Letter) *report {
	r := new(report)
	if gob.NewDecoder(bytes.NewReader(letter.Report)).Decode(r) != nil {
		return nil
	}
	if r.Change != nil && json.Unmarshal(r.Change, &r.Outcome.Change, changeFormat) != nil {
		return nil
	}
	return r
}
