package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// runBuiltin carries out a call of one of the machine's own tools.
func (m *Machine) runBuiltin(c *call, args json.RawMessage) {
	if c.task.ending != nil {
		m.interruptCall(c, textNotRun)
		return
	}
	if m.reachesBack(c, args) {
		m.launch(c.task, c, &Step{Op: ReadWholePast, Text: m.Run.Previous, Args: args, Attempt: 1})
		return
	}
	switch c.Name {
	case m.scope(c.task).recallName():
		withArgs(m, c, args, m.recallTool)
	case toolTask:
		withArgs(m, c, args, m.delegate)
	case toolCheck:
		withArgs(m, c, args, m.checkTaskTool)
	case toolWait:
		withArgs(m, c, args, m.waitTasksTool)
	case toolMessage:
		withArgs(m, c, args, m.messageTaskTool)
	case toolCancel:
		withArgs(m, c, args, m.cancelTaskTool)
	case toolAsk:
		withArgs(m, c, args, m.askParentTool)
	default:
		m.askForRetry(c, m.unknownTool(c), unknownToolsKey, nil)
	}
}

var onlyKnown = jsonv2.RejectUnknownMembers(true)

// mismatch puts an error from decoding arguments into words for the model that wrote them.
func mismatch(err error) string {
	e, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok || e.JSONPointer == "" {
		return strings.TrimPrefix(err.Error(), "json: ")
	}
	field := strings.Join(slices.Collect(e.JSONPointer.Tokens()), ".")
	switch {
	case errors.Is(err, jsonv2.ErrUnknownName):
		return fmt.Sprintf("unknown field %q.", field)
	case e.Err != nil:
		return fmt.Sprintf("%s: %v.", field, e.Err)
	}
	return fmt.Sprintf("%s cannot be %s.", field, jsonKinds[e.JSONKind])
}

var jsonKinds = map[jsontext.Kind]string{
	'n': "null", 't': "a boolean", 'f': "a boolean", '"': "a string", '0': "a number", '{': "an object", '[': "an array",
}

// withArgs decodes a call's arguments for do, which returns what is wrong with them, if anything.
func withArgs[A any](m *Machine, c *call, data json.RawMessage, do func(*call, A) (mistake string)) {
	var args A
	if c.Malformed != "" && string(data) == c.Malformed {
		m.askForRetry(c, TextNotObject, "", nil)
	} else if err := jsonv2.Unmarshal(data, &args, onlyKnown); err != nil {
		m.askForRetry(c, TextInvalid+mismatch(err), "", nil)
	} else if mistake := do(c, args); mistake != "" {
		m.askForRetry(c, TextInvalid+mistake, "", nil)
	}
}
