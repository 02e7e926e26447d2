package wire

import (
	"slices"

	"github.com/errand-go/errand/chat"
)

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

// Write writes turns, merging neighbours. If resume is set, the assistant may have the last one.
func (d *Dialogue) Write(b *Body, turns []Turn, resume bool) {
	last := chat.User
	next := func(opening []byte) {
		b.Close()
		b.Element(opening)
	}
	b.Element(d.User)
	if len(turns) == 0 || turns[0].Role == chat.Assistant {
		b.Element(d.Filler)
	}
	for _, t := range turns {
		switch {
		case t.Role == chat.Assistant && last != chat.Assistant:
			next(d.Assistant)
		case t.Role != chat.Assistant && last == chat.Assistant:
			next(d.User)
		case t.Role == chat.User && last == chat.Tool && d.Apart:
			if d.Strict {
				next(d.Assistant)
				b.Element(d.Filler)
			}
			next(d.User)
		}
		b.Turn(t)
		last = t.Role
	}
	if last == chat.Assistant && !resume {
		next(d.User)
		b.Element(d.GoOn)
	}
	b.Close()
}

// MarkCache returns turns with mark as the [Turn.Last] of the latest two that end a request. The server looks
// only 20 blocks back from a mark, so after a turn of many calls it is the older mark that finds the cache.
// Refuses, if set, says which messages cannot be marked.
func MarkCache(turns []Turn, messages []chat.Message, mark []byte, refuses func(chat.Message) bool) []Turn {
	turns = slices.Clone(turns)
	for i, ends := len(turns)-1, 0; i >= 0 && ends < 2; i-- {
		if turns[i].Role == chat.Assistant || i+1 < len(turns) && turns[i+1].Role != chat.Assistant {
			continue
		}
		ends++
		if refuses == nil || !refuses(messages[turns[i].message]) {
			turns[i].Last = mark
		}
	}
	return turns
}
