package machine

import (
	"encoding/json"
	"errors"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
)

// runBuiltin carries out a call of one of the machine's own tools.
func (m *Machine) runBuiltin(c *call, args json.RawMessage) {
	if c.task.ending != nil || m.gaveUpOn(c) {
		m.interruptCall(c, textNotRun)
		return
	}
	if m.reachesBack(c, args) {
		m.launch(c.task, c, &Step{Op: ReadWholePast, Text: m.Run.Previous, Args: args, Attempt: 1})
		return
	}
	if m.isSearch(c) {
		withArgs(m, c, args, m.searchTool)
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

// mismatch puts an error from decoding a built-in tool's arguments into words for the model that wrote them.
func (m *Machine) mismatch(c *call, args json.RawMessage, err error) string {
	if s := m.builtinSchema(c.task, c.Name); s != nil {
		if text := s.Check(args); text != "" {
			return text
		}
	}
	if e, ok := errors.AsType[*jsonv2.SemanticError](err); ok && e.JSONPointer != "" { // a schema does not bound numbers
		return e.JSONPointer.LastToken() + " is out of range."
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}

// withArgs decodes a call's arguments for do, which returns what is wrong with them, if anything.
func withArgs[A any](m *Machine, c *call, data json.RawMessage, do func(*call, A) (mistake string)) {
	var args A
	if c.Malformed != "" && string(data) == c.Malformed {
		m.askForRetry(c, TextNotObject, "", nil)
	} else if err := jsonv2.Unmarshal(data, &args, onlyKnown); err != nil {
		m.askForRetry(c, TextInvalid+m.mismatch(c, data, err), "", nil)
	} else if mistake := do(c, args); mistake != "" {
		m.askForRetry(c, TextInvalid+mistake, "", nil)
	}
}
