package errand

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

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
	// Continue takes the history, the tasks and the labels of an earlier run, in place of History.
	// If that run could still be resumed, this ends it and denies its parked calls.
	Continue *Result
	// ID defaults to a random one. Starting an id again with the same input gives a handle on
	// that run. With another agent, input or labels, the error wraps [ErrConflict].
	ID string
	// Labels say whom the run acts for. They are kept with it, to find it by and for [Call.Labels].
	Labels map[string]string
}

func (in *Input) message() chat.Message { return chat.UserMessage(in.Prompt, in.Files...) }

// inherited returns the labels of the run that in continues, if any.
func (in *Input) inherited() map[string]string {
	if in.Continue == nil {
		return nil
	}
	return in.Continue.Labels
}

// labelsWithin returns the labels of an agent that is run from a step of another run. It can add to that run's, but not change them.
func (in *Input) labelsWithin(outer map[string]string) (map[string]string, error) {
	labels := map[string]string{}
	maps.Copy(labels, in.Labels)
	for key, value := range outer {
		if own, set := labels[key]; set && own != value {
			return nil, &ConfigError{fmt.Errorf("an agent that is run inside another run cannot change its label %q", key)}
		}
		labels[key] = value
	}
	return labels, nil
}

// identity returns what a stored run must have been started with, to be the run that in asks for.
func (in *Input) identity(agent string) *machine.Input {
	id := &machine.Input{Agent: agent, Labels: in.Labels, Inherited: in.inherited(), History: in.History, Prompt: in.message()}
	if in.Continue != nil {
		id.History = in.Continue.Messages
	}
	for res := in.Continue; res != nil; res = res.earlier {
		if res.store != nil {
			id.Continues = res.Run
		}
	}
	return id
}

// failed returns the result of a run that did not start.
func (in *Input) failed() *Result {
	res, history := &Result{Run: in.ID, Status: journal.Failed, earlier: in.Continue}, in.History
	res.Labels = machine.InheritLabels(in.inherited(), in.Labels)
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
	for key, value := range in.Labels {
		if !utf8.ValidString(key) || !utf8.ValidString(value) { // stored, two such labels could become one
			return fmt.Errorf("the label %.200q is not UTF-8", key)
		}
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
