package machine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A view is a history as its model is sent it: compacted, with large results cut, and without
// what the model would refuse. The history keeps everything.
type view struct {
	journal.View
	cut cut

	seen     int            // messages of the history
	messages []chat.Message // nil while they are the history's own
	tokens   int            // the estimate of messages
	wasCut   bool
	// stubbed has messages as stubs, by their first results. It passes from view to view, and to those of drafts.
	stubbed map[*chat.Result]chat.Message
}

// viewFor returns v, which may be nil, if it shows a history in the given way, and otherwise a new view.
func viewFor(v *view, way journal.View, c cut) *view {
	switch {
	case v == nil || v.cut != c:
		return &view{View: way, cut: c}
	case v.Compaction == way.Compaction && v.Base == way.Base && v.StaleTo == way.StaleTo &&
		slices.Equal(v.NoFiles, way.NoFiles):
		return v
	}
	return &view{View: way, cut: c, stubbed: v.stubbed}
}

// of brings the view up to date with a history that has only grown.
func (v *view) of(history []chat.Message) []chat.Message {
	if v.Compaction != nil && v.messages == nil {
		v.messages = v.opening(history)
		v.tokens = messageTokens(v.messages...)
		v.seen = v.from(history)
	}
	for ; v.seen < len(history); v.seen++ {
		m, changed := v.show(history, v.seen)
		if changed && v.messages == nil {
			v.messages = append(make([]chat.Message, 0, len(history)), history[:v.seen]...)
		}
		if len(m.Parts) == 0 { // it had nothing but reasoning
			continue
		}
		v.tokens += messageTokens(m)
		if v.messages != nil {
			v.messages = append(v.messages, m)
		}
	}
	if v.messages != nil {
		history = v.messages
	}
	return slices.Clip(history)
}

// from returns the index of the first message that has not been dropped.
func (v *view) from(history []chat.Message) int {
	if v.Compaction == nil {
		return 0
	}
	return min(max(v.Base+v.Compaction.From, 0), len(history))
}

// opening returns what stands before the messages that have not been dropped: the kept ones,
// between the two parts of the reminder.
func (v *view) opening(history []chat.Message) []chat.Message {
	messages := []chat.Message{}
	before, after := reminder(v.Compaction, v.cut.recall)
	if before != "" {
		messages = append(messages, injected(before))
	}
	for _, kept := range v.Compaction.Kept {
		if i := v.Base + kept; 0 <= i && i < len(history) {
			m, _ := v.show(history, i)
			messages = append(messages, m)
		}
	}
	if after != "" {
		messages = append(messages, injected(after))
	}
	return messages
}

// injected returns a message to the model that errand wrote.
func injected(text string) chat.Message {
	m := chat.UserMessage(text)
	m.Injected = true
	return m
}

// show returns one message of a history as the model is sent it.
func (v *view) show(history []chat.Message, i int) (m chat.Message, changed bool) {
	m, edited := withEdits(history[i])
	c := v.Compaction
	if c != nil && c.CutAll && v.Base+c.StubsTo <= i && i < v.Base+c.CutTo && i != v.Base+c.Prompt {
		m, edited = squeeze(m, c.CutBytes, v.cut.recall), true
	}
	switch {
	case m.Role == chat.Assistant && i < v.StaleTo:
		m, changed = withoutSigned(m)
	case m.Role != chat.Tool:
	case c != nil && i < v.Base+c.StubsTo:
		m, changed = v.stubs(history[i]), true
	case c != nil && c.CutBytes > 0 && i < v.Base+c.CutTo:
		m, changed = v.cut.within(c.CutBytes).fit(m)
	default:
		m, changed = v.cut.fit(m)
		v.wasCut = v.wasCut || changed
	}
	if slices.ContainsFunc(v.NoFiles, func(s journal.Span) bool { return s.From <= i && i < s.To }) && hasFiles(m) {
		return withoutFiles(m), true
	}
	return m, changed || edited
}

// stubs returns a message of results as stubs.
func (v *view) stubs(m chat.Message) chat.Message {
	first := m.Parts[0].Result
	stubbed, ok := v.stubbed[first]
	if !ok {
		m, _ = withEdits(m)
		stubbed = stubs(m, v.cut.recall)
		setKey(&v.stubbed, first, stubbed)
	}
	return stubbed
}

// withEdits says in the text of each result which arguments ran, if a person changed them.
func withEdits(m chat.Message) (_ chat.Message, changed bool) {
	for i, p := range m.Parts {
		if p.Result == nil || p.Result.Args == nil {
			continue
		}
		if !changed {
			m.Parts, changed = slices.Clone(m.Parts), true
		}
		r := *p.Result
		r.Text, r.Args = fmt.Sprintf(textEdited, r.Args)+r.Text, nil
		m.Parts[i].Result = &r
	}
	return m, changed
}

// within returns a cut that also keeps the results of a turn to size bytes.
func (c cut) within(size int) cut {
	if c.all <= 0 || size < c.all {
		c.all = size
	}
	return c
}

// withoutSigned removes the reasoning that a provider has signed or hidden.
func withoutSigned(m chat.Message) (_ chat.Message, changed bool) {
	signed := func(p chat.Part) bool {
		return p.Native != nil && (p.Kind == chat.KindReasoning || p.Kind == chat.KindOpaque)
	}
	if !slices.ContainsFunc(m.Parts, signed) {
		return m, false
	}
	m.Parts = slices.DeleteFunc(slices.Clone(m.Parts), signed)
	return m, true
}

// What a stub keeps of a result, in bytes. A failure's reason matters more than a success's beginning.
const stubOfSuccess, stubOfFailure = 60, 240

// stubs replaces each result of a message by its beginning, unless that would win little.
func stubs(m chat.Message, recall string) chat.Message {
	m.Parts = slices.Clone(m.Parts)
	for i, p := range m.Parts {
		r, keep := *p.Result, stubOfFailure
		if r.Outcome == chat.Success {
			keep = stubOfSuccess
		}
		stub := beginning(r.Text, keep) + fmt.Sprintf(textStub, recall, r.CallID)
		if len(r.Files) > 0 || len(r.Text)+len(r.Details) > 2*len(stub) {
			r.Text, r.Details, r.Files = stub, nil, nil
			m.Parts[i].Result = &r
		}
	}
	return m
}

// shown returns t's history as its model is sent it.
func (m *Machine) shown(t *Task) []chat.Message {
	t.mem.view = viewFor(t.mem.view, t.view, m.scope(t).cut())
	return t.mem.view.of(t.Messages)
}

func (s *Scope) cut() cut {
	return cutOf(&journal.Setup{MaxResultBytes: s.ResultBytes, MaxTurnBytes: s.TurnBytes, Recall: s.recallName()})
}

// CompactedRoot returns a function that gives the root's history as it now stands compacted, or nil if it is not.
func (s *State) CompactedRoot() func() []chat.Message {
	way := s.Root.view
	if way.Compaction == nil {
		return nil
	}
	history := s.Root.Describe().Messages
	way.StaleTo = len(history)
	return func() []chat.Message { return unshared(viewFor(nil, way, cut{recall: toolRecall}).of(history)) }
}

// RootMessages returns the root's history: the earlier turns as last compacted, and then this turn whole.
func (s *State) RootMessages() []chat.Message {
	t := s.Root
	messages := t.Describe().Messages
	own := min(t.earlierCount+t.copiedCount, len(messages))
	if t.inherited.Compaction == nil && own == 0 {
		return messages
	} else if t.inherited.Compaction == nil {
		return append(unshared(messages[:own]), messages[own:]...)
	}
	earlier := view{View: t.inherited, cut: cut{recall: cmp.Or(s.setupOf(t.inherited.Setup).Recall, toolRecall)}}
	return append(unshared(earlier.of(messages[:own])), messages[own:]...)
}
