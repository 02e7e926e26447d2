package machine

import (
	"cmp"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A setupKey tells apart the setups of one scope's tasks.
type setupKey struct {
	instructions string // that were computed
	recalls      bool
	added        int    // how many tools its toolsets have added
	held         int    // how many are held back
	found        string // the note of those that were found
}

// setup returns what t's requests hold besides their messages, unless hooks change it.
func (m *Machine) setup(t *Task) *journal.Piece {
	s, added := m.scope(t), m.addedSpecs(t)
	key, shelf := setupKey{instructions: t.instructions, recalls: m.recalls(t), added: len(added)}, m.shelf(t)
	if shelf != nil {
		key.held, key.found = len(shelf.held), t.notes.Get(foundNote)
	}
	if piece := s.setups[key]; piece != nil {
		return piece
	}
	instructions := s.Instructions
	if s.Made != nil {
		instructions = s.Made.Instructions
	}
	if instructions != "" && t.instructions != "" {
		instructions += "\n\n"
	}
	tools := s.offer()
	if shelf != nil {
		tools = shelf.offer(s, key.found)
	}
	setup := journal.Setup{
		Model: s.model.Name, Instructions: instructions + t.instructions, Tools: withAdded(tools, added),
		Output: s.Output, Settings: s.Settings, MaxResultBytes: s.ResultBytes, MaxTurnBytes: s.TurnBytes,
	}
	setup.Supplied = s.supplied()
	if shelf != nil && setup.Supplied != nil {
		setup.Supplied.Held = shelf.held
	}
	if key.recalls {
		spec := recallSpec
		spec.Name, spec.Description = s.recallName(), cmp.Or(s.Descriptions[toolRecall], spec.Description)
		setup.Tools, setup.Recall = append(setup.Tools, spec), spec.Name
	}
	setKey(&s.setups, key, setupPiece(setup))
	return s.setups[key]
}

func setupPiece(setup journal.Setup) *journal.Piece {
	setup.Settings.Extra = withoutCredentials(setup.Settings.Extra)
	setup.Output = storable(setup.Output)
	// Schemas are hashed as they are, since encoding them would check them again.
	texts := append(make([]string, 0, 3*len(setup.Tools)+2), string(setup.Output))
	for _, tool := range setup.Tools {
		texts = append(texts, tool.Name, tool.Description, string(tool.Schema))
	}
	rest := setup
	rest.Tools, rest.Output, rest.Supplied = nil, nil, nil
	return &journal.Piece{ID: digest(append(texts, encode(rest))...), Setup: &setup}
}

func encode[T any](v T) string {
	data, _ := jsonv2.Marshal(v, journal.Format()) // raw JSON in it has been checked
	return string(data)
}

var (
	credentialName = regexp.MustCompile(`(?i)authoriz|secret|passw|credential|cookie|bearer|headers|(key|auth|token)$`)
	urlUser        = regexp.MustCompile(`(://)[^/?#\s]*@`)
	urlQuery       = regexp.MustCompile(`(://[^?\s]*\?)\S*`)
)

// withoutCredentials hides the members of extra settings that are named like credentials, such as a remote
// server's token, and the user and query of URLs.
func withoutCredentials(extra json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	var text string
	switch {
	case storable(extra) == nil:
		return nil
	case json.Unmarshal(extra, &members) == nil && members != nil:
		for name, value := range members {
			members[name] = withoutCredentials(value)
			if credentialName.MatchString(name) {
				members[name] = json.RawMessage(`"[hidden]"`)
			}
		}
		extra, _ = json.Marshal(members) // it was just decoded
	case json.Unmarshal(extra, &items) == nil && items != nil:
		for i := range items {
			items[i] = withoutCredentials(items[i])
		}
		extra, _ = json.Marshal(items)
	case json.Unmarshal(extra, &text) == nil && strings.Contains(text, "://"):
		text = urlUser.ReplaceAllString(text, "${1}[hidden]@")
		extra, _ = json.Marshal(urlQuery.ReplaceAllString(text, "${1}[hidden]"))
	}
	return extra
}

// storePiece records a piece, unless the conversation has it already, and returns its id.
func (m *Machine) storePiece(piece *journal.Piece) string {
	if m.pieces[piece.ID] == nil {
		m.emit(nil, nil, journal.Event{Kind: journal.PieceStored, Piece: piece})
	}
	return piece.ID
}

// A Change is what hooks made of a request.
type Change struct {
	Setup    *journal.Piece
	Messages []journal.Span // nil if they are as they were
	Pieces   []*journal.Piece
	Added    int // tokens, by an estimate
}

// Change compares the step's request with the one that its hooks left. It returns nil if they are alike.
func (s *Step) Change(sent *chat.Request) *Change {
	setup := *s.Setup.Setup
	setup.Instructions = sent.Instructions
	setup.Output = sent.Output
	setup.Settings = sent.Settings
	setup.Tools = slices.Clone(sent.Tools)
	for i := range setup.Tools {
		setup.Tools[i].Schema = storable(setup.Tools[i].Schema)
	}
	c := &Change{Setup: setupPiece(setup), Messages: []journal.Span{}}
	c.compare(s.Messages, sent.Messages)
	before := setupTokens(s.Setup.Setup) + messageTokens(s.Messages...)
	c.Added = max(setupTokens(&setup)+messageTokens(sent.Messages...)-before, 0)
	if slices.Equal(c.Messages, []journal.Span{{To: len(s.Messages)}}) {
		c.Messages = nil
	}
	if c.Messages == nil && c.Setup.ID == s.Setup.ID {
		return nil
	}
	return c
}

// compare describes the messages that were sent in terms of the history.
func (c *Change) compare(history, sent []chat.Message) {
	places := map[*chat.Part]int{}
	for i, m := range history {
		if len(m.Parts) > 0 {
			places[&m.Parts[0]] = i
		}
	}
	next := 0 // where a message that a hook merely copied would be
	for _, m := range sent {
		if len(m.Parts) > 0 {
			if i, ok := places[&m.Parts[0]]; ok {
				next = i
			}
		}
		last := len(c.Messages) - 1
		switch {
		case next >= len(history) || !reflect.DeepEqual(history[next], m):
			m = storableMessage(m)
			piece := &journal.Piece{ID: digest(encode(m)), Message: &m}
			c.Pieces = append(c.Pieces, piece)
			c.Messages = append(c.Messages, journal.Span{ID: piece.ID})
		case last >= 0 && c.Messages[last].ID == "" && c.Messages[last].To == next:
			c.Messages[last].To++
		default:
			c.Messages = append(c.Messages, journal.Span{From: next, To: next + 1})
		}
		next++
	}
}

// storableMessage returns a copy of a hook's message without the raw JSON that a journal could not hold.
func storableMessage(m chat.Message) chat.Message {
	m.Parts = validText(m.Parts)
	for i := range m.Parts {
		p := &m.Parts[i]
		if p.Call != nil {
			p.Call = clone(p.Call)
			p.Call.Args, _ = object(p.Call.Args)
		}
		if p.Result != nil {
			p.Result = clone(p.Result)
			p.Result.Details = storable(p.Result.Details)
		}
		if p.Native != nil && storable(p.Native.Data) == nil {
			p.Native = nil
		}
	}
	return m
}

// recordChange records what hooks made of t's request.
func (m *Machine) recordChange(t *Task, c *Change) {
	for _, piece := range c.Pieces {
		m.storePiece(piece)
	}
	m.emit(t, nil, journal.Event{
		Kind: journal.RequestChanged, Sent: &journal.Sent{Setup: m.storePiece(c.Setup), Messages: c.Messages, Added: c.Added},
	})
}

// Requests returns each request in a journal as its model got it. whole is the journal's state,
// with all of its past and the histories of the tasks that it continues.
func Requests(events []journal.Event, whole *State) []journal.Request {
	var requests []journal.Request
	s, latest, views := new(State), map[string]int{}, map[string]*view{}
	for i := range events {
		e := &events[i]
		_ = s.Apply(e) // it has been folded before
		switch t := s.tasks[e.Task]; e.Kind {
		case journal.TaskStarted:
			if from := whole.tasks[e.Task]; from.earlierCount > 0 && t.earlierCount == 0 {
				t.prepend(from.earlier())
			}
		case journal.Requested, journal.SummaryRequested:
			if e.Origin != nil { // an earlier turn made it
				continue
			}
			sent := cmp.Or(e.Sent, new(journal.Sent))
			r := journal.Request{Step: e.Seq, Task: e.Task, Agent: t.Path, Setup: whole.setupOf(sent.Setup)}
			r.Compacting = sent.Summary != nil
			if r.Compacting {
				r.Messages = t.summaryMessages(cutOf(&r.Setup), sent.Summary)
			} else {
				views[e.Task] = viewFor(views[e.Task], t.view, cutOf(&r.Setup))
				r.Messages = views[e.Task].of(t.Messages)
			}
			latest[e.Task] = len(requests)
			requests = append(requests, r)
		case journal.RequestChanged:
			if e.Origin != nil {
				continue
			}
			r := &requests[latest[e.Task]]
			r.Setup = whole.setupOf(e.Sent.Setup)
			if e.Sent.Messages != nil {
				r.Messages = whole.messagesOf(e.Sent.Messages, r.Messages)
			}
		}
	}
	return requests
}

func (s *State) setupOf(id string) journal.Setup {
	if s.pieces[id] == nil || s.pieces[id].Setup == nil {
		return journal.Setup{}
	}
	return *s.pieces[id].Setup
}

func (s *State) messagesOf(spans []journal.Span, history []chat.Message) []chat.Message {
	messages := []chat.Message{}
	for _, span := range spans {
		if piece := s.pieces[span.ID]; piece != nil && piece.Message != nil {
			messages = append(messages, *piece.Message)
		} else if 0 <= span.From && span.From <= span.To && span.To <= len(history) {
			messages = append(messages, history[span.From:span.To]...)
		}
	}
	return messages
}
