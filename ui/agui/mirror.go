package agui

import (
	"encoding/json"
	"slices"

	"github.com/errand-go/errand/ui/internal/public"
)

// A mirror has the messages that a client holds. The protocol's one way to take a message back
// is a snapshot of all the others.
type mirror struct {
	entries []*entry
	byID    map[string]*entry
	called  map[string]bool
	partial bool // the client may hold more
}

type entry struct {
	Message
	text []byte          // the content of a message that is streamed
	raw  json.RawMessage // as the client sent it, until it is changed
	void bool
}

func (m *mirror) keep(message *Message, raw json.RawMessage, text string) *entry {
	if m.byID == nil {
		m.byID, m.called = map[string]*entry{}, map[string]bool{}
	}
	e := &entry{Message: *message, text: []byte(text), raw: raw}
	m.entries = append(m.entries, e)
	m.byID[e.ID] = e
	for _, c := range e.ToolCalls {
		m.called[c.ID] = true
	}
	return e
}

// edit returns a message, which it adds if it is new.
func (m *mirror) edit(id, role, owner string) *entry {
	e := m.byID[id]
	if e == nil {
		e = m.keep(&Message{ID: id, Role: role, SubagentRunID: owner}, nil, "")
	}
	e.raw = nil
	return e
}

// void takes a message's text away.
func (m *mirror) void(id string) {
	if e := m.byID[id]; e != nil && len(e.ToolCalls) > 0 {
		e.text, e.Content, e.raw = nil, nil, nil
	} else if e != nil {
		e.void = true
		delete(m.byID, id)
	}
}

// standing returns the entries that are not void.
func (m *mirror) standing() []*entry {
	m.entries = slices.DeleteFunc(m.entries, func(e *entry) bool { return e.void })
	return m.entries
}

func (e *entry) message() Message {
	m := e.Message
	if len(e.text) > 0 {
		m.Content = public.JSON(string(e.text))
	}
	return m
}

func (m *mirror) messages() []Message {
	messages := make([]Message, len(m.standing()))
	for i, e := range m.entries {
		messages[i] = e.message()
	}
	return messages
}

// snapshot returns the messages as JSON, or nil if they are not all known or would not fit in an event.
func (m *mirror) snapshot() json.RawMessage {
	if m.partial {
		return nil
	}
	messages, size := make([]json.RawMessage, len(m.standing())), 0
	for i, e := range m.entries {
		messages[i] = e.raw
		if e.raw == nil {
			messages[i] = public.JSON(e.message())
		}
		size += len(messages[i])
		if size > maxEvent {
			return nil
		}
	}
	if data := public.JSON(messages); len(data) <= maxEvent {
		return data
	}
	return nil
}
