package wire

import "github.com/errand-go/errand/chat"

// A Dialogue writes a history for an API whose turns are lists of blocks, and which wants
// the user to speak first and last.
type Dialogue struct {
	User, Assistant []byte // open a turn and its list of blocks
	// Apart keeps results out of any turn that holds other blocks. Strict also keeps the
	// roles alternating around them.
	Apart, Strict bool
	Filler        []byte // the block of a turn that must exist but has nothing to say
	GoOn          []byte // the block that follows a history that ends with the assistant
}

// Write writes turns, merging neighbours. If resume is set, the assistant may have the last
// one. Tail, if any, is a last block for the last turn.
func (d *Dialogue) Write(b *Body, turns []Turn, resume bool, tail []byte) {
	last := chat.User
	next := func(opening, block []byte) {
		b.Close()
		b.Element(opening)
		b.Element(block)
	}
	b.Element(d.User)
	if len(turns) == 0 || turns[0].Role == chat.Assistant {
		b.Element(d.Filler)
	}
	for _, t := range turns {
		switch {
		case t.Role == chat.Assistant && last != chat.Assistant:
			next(d.Assistant, t.JSON)
		case t.Role != chat.Assistant && last == chat.Assistant:
			next(d.User, t.JSON)
		case t.Role == chat.User && last == chat.Tool && d.Apart:
			if d.Strict {
				next(d.Assistant, d.Filler)
			}
			next(d.User, t.JSON)
		default:
			b.Element(t.JSON)
		}
		last = t.Role
	}
	if last == chat.Assistant && !resume {
		next(d.User, d.GoOn)
	}
	if tail != nil {
		b.Element(tail)
	}
	b.Close()
}
