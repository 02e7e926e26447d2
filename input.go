package errand

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// Input is what a run starts from.
type Input struct {
	// Prompt may be empty if there is a history.
	Prompt string
	// Value, if set, stands in for Prompt: a string as it is, and anything else as JSON. See [NewPlan].
	Value any
	// Each, if not nil, has the agent answer each of these prompts by itself, as the items of a [Map]. They
	// share its Budget. Their outcomes are the tasks of the result that have an Item and the root for a Parent.
	Each  []string
	Files []chat.File
	// History comes before the prompt. Calls in it that have no result are given one, as interrupted.
	History []chat.Message
	// Conversation makes the run the next turn of the conversation with this id, or else its first.
	// It needs a Store. The turn takes over as with Continue, but cannot change a label.
	// If another turn is at work, the error wraps [ErrRefused].
	Conversation string
	// Continue takes the history, the tasks and the labels of an earlier run, in place of History.
	// If that run could still be resumed, this ends it and denies its parked calls.
	// This run begins a new conversation, a branch, if that one is not the latest turn of its own,
	// or if Labels change one of its labels.
	Continue *Result
	// KeepWaiting has the turn take over the parked calls of the one before, with their tasks and ids, and not
	// deny them. It answers its prompt and is then suspended. It needs a Store that has that turn.
	KeepWaiting bool
	// Compact has the history compacted before the first request, however much room is left.
	Compact bool
	// ID defaults to a random one. Starting an id again with the same input gives a handle on
	// that run. With another agent, input or labels, the error wraps [ErrConflict].
	ID string
	// Labels say whom the run acts for. They are kept with it, to find it by and for [Call.Labels].
	Labels map[string]string
}

// encodeValue turns Each or the Value into the Prompt, and checks that it fits the agent if that is a plan.
func (in *Input) encodeValue(r *Runner) (err error) {
	if in.Each != nil {
		if err := in.encodeEach(); err != nil {
			return &ConfigError{err}
		}
	}
	if err := checkExported(reflect.TypeOf(in.Value), "the input's Value"); err != nil {
		return err
	}
	agent := r.agentFor(in.Labels)
	switch text, isText := in.Value.(string); {
	case in.Value == nil:
	case in.Prompt != "":
		return &ConfigError{errors.New("a run takes a Prompt or a Value, not both")}
	case isText:
		in.Prompt = text
	default:
		in.Prompt, err = encodeValue(in.Value)
	}
	switch {
	case err != nil:
		return &ConfigError{fmt.Errorf("the input's Value: %w", err)}
	case agent == nil || agent.plan == nil:
		return nil
	case in.Prompt == "" || len(in.Files) > 0:
		return &ConfigError{fmt.Errorf("plan %q takes a Value or a Prompt, and no files", agent.name())}
	}
	return agent.plan.check(in.Prompt)
}

func (in *Input) message() chat.Message { return chat.UserMessage(in.Prompt, in.Files...) }

// conversation returns the id of the conversation that in names, itself or through a run that did not start.
func (in *Input) conversation() string {
	if in.Continue != nil {
		return in.Continue.wanted
	}
	return in.Conversation
}

// inherited returns the labels of the run that in continues, if any.
func (in *Input) inherited() map[string]string {
	if in.Continue == nil {
		return nil
	}
	return in.Continue.Labels
}

// labelsWithin returns the labels of an agent that is run from a step of another run. It can add to that
// run's, but not change them.
func labelsWithin(own, outer map[string]string) (map[string]string, error) {
	labels := map[string]string{}
	maps.Copy(labels, own)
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
	id := &machine.Input{
		Agent: agent, Labels: in.Labels, Inherited: in.inherited(),
		Conversation: in.conversation(), History: in.ownHistory(), Prompt: in.message(),
	}
	if earlier := in.continued(); earlier != nil {
		id.Continues = earlier.Run
	}
	return id
}

// continued returns the run that Continue leads to, past any that did not start, or nil.
func (in *Input) continued() *Result {
	res := in.Continue
	for res != nil && res.store == nil {
		res = res.earlier
	}
	return res
}

// ownHistory returns the messages before the prompt that belong to no run that it continues.
func (in *Input) ownHistory() (history []chat.Message) {
	switch {
	case in.Continue == nil:
		return in.History
	case in.continued() == nil:
		return in.Continue.Messages
	}
	for res := in.Continue; res.store == nil; res = res.earlier {
		history = slices.Concat(res.prompt, history)
	}
	return history
}

// failed returns the result of a run that did not start.
func (in *Input) failed() *Result {
	res, history := &Result{
		Run: in.ID, Status: journal.Failed, earlier: in.Continue, wanted: in.conversation(),
	}, in.History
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
	case in.Continue != nil && in.Conversation != "":
		return errors.New("a run is a turn of a Conversation or continues a given run, not both")
	case !validID(in.Conversation):
		return fmt.Errorf("%.200q cannot be a conversation's id, which is up to 200 bytes of printable text", in.Conversation)
	case in.Continue != nil && len(in.History) > 0:
		return errors.New("a run takes a History or continues another, not both")
	case !validID(in.ID):
		return fmt.Errorf("%.200q cannot be a run's id, which is up to 200 bytes of printable text", in.ID)
	}
	for key, value := range in.Labels {
		if !utf8.ValidString(key) || !utf8.ValidString(value) { // stored, two such labels could become one
			return fmt.Errorf("the label %.200q is not UTF-8", key)
		}
	}
	return nil
}

func validID(id string) bool {
	return len(id) <= 200 && !strings.ContainsFunc(id, func(r rune) bool {
		return !unicode.IsPrint(r) || r == unicode.ReplacementChar
	})
}
