package errand

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// Input is what a run starts from.
type Input struct {
	// Prompt may be empty if there is a history.
	Prompt string
	Files  []chat.File
	// History comes before the prompt. Calls in it that have no result are given one, as interrupted.
	History []chat.Message
	// Continue takes the history and the tasks of an earlier run, in place of History.
	// If that run could still be resumed, this ends it and denies its parked calls.
	Continue *Result
	// ID defaults to a random one. Starting an id that the store has gives a handle on that run.
	ID string
	// Labels are kept with the run, to find it by.
	Labels map[string]string
}

func (in *Input) message() chat.Message { return chat.UserMessage(in.Prompt, in.Files...) }

// failed returns the result of a run that did not start.
func (in *Input) failed() *Result {
	res, history := &Result{Run: in.ID, Status: journal.Failed, earlier: in.Continue}, in.History
	if in.Continue != nil {
		history = in.Continue.Messages
	}
	if m := in.message(); len(m.Parts) > 0 {
		res.prompt = []chat.Message{m}
	}
	res.Messages = append(machine.Repair(history), res.prompt...)
	return res
}

func (in *Input) check() error {
	switch {
	case strings.TrimSpace(in.Prompt) == "" && len(in.Files)+len(in.History) == 0 && in.Continue == nil:
		return errors.New("there is no prompt and no history")
	case in.Continue != nil && len(in.History) > 0:
		return errors.New("a run takes a History or continues another, not both")
	case len(in.ID) > 200 || strings.ContainsFunc(in.ID, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }):
		return fmt.Errorf("%.200q cannot be a run's id, which is up to 200 bytes of printable text", in.ID)
	}
	return nil
}

// supersede ends the result's run if it could be resumed, and returns what the next run takes over.
func (res *Result) supersede(ctx context.Context) ([]chat.Message, *journal.Earlier, error) {
	if res.earlier != nil {
		history, earlier, err := res.earlier.supersede(ctx)
		return slices.Concat(history, res.prompt), earlier, err
	}
	if res.store == nil {
		return res.Messages, nil, nil
	}
	state, _, err := driver.Load(ctx, res.store, res.Run)
	if err == nil && state.Resumable() {
		if err = driver.Send(ctx, res.store, res.Run, journal.Order{Supersede: true}); err == nil {
			state, _, err = driver.Load(ctx, res.store, res.Run)
		}
	}
	if err != nil {
		return nil, nil, storeError(err)
	}
	return state.Root.Messages, state.Earlier(), nil
}
