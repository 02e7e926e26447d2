package replay

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// match compares an event that the machine has come to with the next of its lane.
func (p *player) match(e *journal.Event) error {
	if e.Piece != nil && e.Piece.Setup != nil {
		p.setups[e.Piece.ID] = e.Piece.Setup
	}
	l, compared := laneOf(e)
	if !compared {
		return nil
	}
	i := p.head(l)
	switch sameKind := i >= 0 && p.events[i].Kind == e.Kind; {
	case p.isNested(e) && !sameKind:
		return nil
	case p.isNested(e):
	case !sameKind:
		return p.unexpected(e, l, i)
	default:
		if err := p.compare(i, e); err != nil {
			return err
		}
	}
	p.matched[i] = true
	p.heads[l]++
	return nil
}

func (p *player) compare(index int, e *journal.Event) error {
	recorded := &p.events[index]
	if e.Sent != nil && recorded.Sent.Setup != e.Sent.Setup {
		pair := [2]string{recorded.Sent.Setup, e.Sent.Setup}
		if !p.alike[pair] {
			was, is := describeSetup(p.pieces[pair[0]].Setup), describeSetup(p.setup(pair[1]))
			if !p.masks.equal(was, is) {
				return p.differ(index, "the request differs", was, is)
			}
			p.alike[pair] = true
		}
	}
	if was, is := describe(recorded), describe(e); !p.masks.equal(was, is) {
		return p.differ(index, cmp.Or(differences[e.Kind], "the run goes another way"), was, is)
	}
	return nil
}

var differences = map[journal.Kind]string{
	journal.Requested: "the request differs", journal.Replied: "the reply is taken differently",
	journal.CallSettled: "the call has another result", journal.CallParked: "the call waits for something else",
	journal.TaskTold: "the model is told something else", journal.Compacted: "the history is compacted differently",
}

// setup returns one of today's setups. One that an earlier turn stored is not stored again.
func (p *player) setup(id string) *journal.Setup {
	if piece := p.pieces[id]; p.setups[id] == nil && piece != nil {
		return piece.Setup
	}
	return p.setups[id]
}

// compareChange compares a request as today's hooks left it with the one that was sent.
func (p *player) compareChange(s *machine.Step, change *machine.Change, end int) error {
	index, changed := p.changes[end]
	if !changed && change == nil {
		return nil
	}
	was := request{setup: s.Setup.Setup, history: s.Messages, pieces: p.pieces}
	is := request{setup: s.Setup.Setup, history: s.Messages, pieces: map[string]*journal.Piece{}}
	if changed {
		sent := p.events[index].Sent
		if change != nil && change.Setup.ID == sent.Setup && slices.Equal(change.Messages, sent.Messages) {
			return nil
		}
		was.setup, was.spans = p.pieces[sent.Setup].Setup, sent.Messages
	}
	if change != nil {
		is.setup, is.spans = change.Setup.Setup, change.Messages
		for _, piece := range change.Pieces {
			is.pieces[piece.ID] = piece
		}
	}
	if was, is := was.describe(), is.describe(); !p.masks.equal(was, is) {
		return p.differ(end, "the request differs, as hooks leave it", was, is)
	}
	return nil
}

// unexpected returns the difference of an event where its lane has the one at an index, or none at -1.
func (p *player) unexpected(e *journal.Event, l lane, index int) error {
	if l.status || index < 0 { // it comes in place of the task's next
		index = -1
		for i := p.cursor; i < len(p.events) && index < 0; i++ {
			_, compared := laneOf(&p.events[i])
			if compared && !p.matched[i] && (p.events[i].Task == e.Task || e.Task == "") {
				index = i
			}
		}
	}
	was := "nothing more"
	if index >= 0 {
		was = describe(&p.events[index])
	} else {
		index = p.cursor
	}
	d := p.differ(index, "the run goes another way", was, describe(e))
	d.Agent = cmp.Or(p.paths[e.Task], d.Agent)
	return d
}

// missing returns the difference of the event at the cursor, to which the machine has not come.
func (p *player) missing(e *journal.Event) error {
	return p.differ(p.cursor, "the run goes another way", describe(e), "that does not happen")
}

// maxDiffBytes bounds each side of a diff, from shortly before the first byte that differs.
const maxDiffBytes = 64 << 10

// differ returns the difference at the event with an index.
func (p *player) differ(index int, what, was, is string) *Difference {
	d := &Difference{Run: p.events[0].Run.ID, Step: p.stepOf(index), What: what}
	d.Agent = cmp.Or(p.paths[p.events[d.Step-1].Task], p.events[0].Run.Agent)
	d.Diff = diff("recorded", "today", was, p.masks.hide(was, is))
	return d
}

func diff(from, to, was, is string) string {
	same := 0
	for same < min(len(was), len(is)) && was[same] == is[same] {
		same++
	}
	clip := func(text string) string {
		text = text[max(same-maxDiffBytes/2, 0):]
		return strings.ToValidUTF8(strings.TrimSuffix(text[:min(len(text), maxDiffBytes)], "\n"), "") + "\n"
	}
	return udiff.Unified(from, to, clip(was), clip(is))
}

// describe says in words all of an event that a replay compares, but for a request's setup.
func describe(e *journal.Event) string {
	var b strings.Builder
	b.WriteString(strings.ReplaceAll(string(e.Kind), "_", " "))
	switch e.Kind {
	case journal.Requested:
		if e.Last {
			b.WriteString(", as its last request")
		}
	case journal.Replied:
		b.WriteString("\n" + describeMessage(e.Reply.Message()) + e.Text)
	case journal.Compacted:
		c := e.Compaction
		fmt.Fprintf(
			&b,
			"\nmessages dropped: %d\nstubs up to: %d\ncut up to: %d\n%s",
			c.Dropped,
			c.StubsTo,
			c.CutTo,
			c.Summary,
		)
	case journal.TaskStarted:
		fmt.Fprintf(&b, " (background: %t): %s", e.Start.Background, signatureOf(e))
	case journal.CallNested:
		b.WriteString(": " + e.Nested.Tool + "\n" + indented(e.Nested.Args))
	case journal.TaskTold, journal.Summarized:
		b.WriteString("\n" + e.Text)
	case journal.CallParked:
		fmt.Fprintf(&b, " (%s): %s\n%s", e.Pending.Kind, e.Pending.Tool, indented(e.Pending.Args))
	case journal.CallDecided:
		b.WriteString(": " + string(e.Decision.Verdict))
	case journal.CallSettled:
		b.WriteString("\n" + describeResult(e.Result))
	case journal.TaskEnding, journal.TaskEnded, journal.RunEnded:
		b.WriteString(": " + string(e.Status))
	}
	if e.Failure != nil && e.Kind != journal.CallSettled {
		b.WriteString("\nerror: " + e.Failure.Message)
	}
	if e.Retry != nil {
		b.WriteString("\nit is tried again")
	}
	if e.Overflow != nil || e.NoFiles != nil {
		b.WriteString("\nit is sent again with less")
	}
	return b.String()
}

func describeResult(r *chat.Result) string {
	text := "result of " + r.Name + " (" + string(r.Outcome) + "):\n" + r.Text
	if r.Details != nil {
		text += "\n" + indented(r.Details)
	}
	for i := range r.Files {
		text += "\n" + describeFile(&r.Files[i])
	}
	return text
}

func describeFile(f *chat.File) string {
	return fmt.Sprintf("file %q (%s, %d bytes) %s", f.Name, f.MediaType, len(f.Data), f.URL)
}

func describeMessage(m chat.Message) string {
	var b strings.Builder
	for _, part := range m.Parts {
		switch {
		case part.Call != nil:
			b.WriteString("call of " + part.Call.Name + ": " + string(part.Call.Args))
		case part.Result != nil:
			b.WriteString(describeResult(part.Result))
		case part.File != nil:
			b.WriteString(describeFile(part.File))
		default:
			b.WriteString(part.Text)
		}
		b.WriteString("\n")
	}
	return b.String()
}

func describeSetup(s *journal.Setup) string {
	var b strings.Builder
	settings, _ := json.Marshal(s.Settings) // they are from a journal, or fit for one
	fmt.Fprintf(&b, "model: %s\nsettings: %s\nbytes of a result: %d, of a turn: %d\ninstructions:\n%s\n",
		s.Model, settings, s.MaxResultBytes, s.MaxTurnBytes, s.Instructions)
	for _, tool := range s.Tools {
		fmt.Fprintf(&b, "tool %s:\n%s\n%s\n", tool.Name, tool.Description, indented(tool.Schema))
	}
	if s.Output != nil {
		fmt.Fprintf(&b, "output:\n%s\n", indented(s.Output))
	}
	return b.String()
}

// A request is a history and a setup, as hooks have left them.
type request struct {
	setup   *journal.Setup
	history []chat.Message
	spans   []journal.Span // nil for the whole history
	pieces  map[string]*journal.Piece
}

func (r *request) describe() string {
	var b strings.Builder
	b.WriteString(describeSetup(r.setup))
	for _, m := range machine.MessagesOf(r.spans, r.history, r.pieces) {
		b.WriteString(string(m.Role) + ":\n" + describeMessage(m))
	}
	return b.String()
}

func indented(data json.RawMessage) string {
	var b bytes.Buffer
	if json.Indent(&b, bytes.TrimSpace(data), "", "  ") != nil {
		return string(data)
	}
	return b.String()
}
