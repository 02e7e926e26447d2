package wire

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/errand-go/errand/chat"
)

// A Turn is a message, or a piece of one, as an API encodes it.
type Turn struct {
	Role chat.Role
	JSON []byte // array elements joined by commas; never empty
	// Last, if set, stands in for the brace that closes the last element, so that it can add a member.
	Last []byte

	message int // the index of the message that it comes from
}

// AppendTurn appends a turn that holds the elements, if there are any.
func AppendTurn[E any](dst []Turn, role chat.Role, elements []E) ([]Turn, error) {
	if len(elements) == 0 {
		return dst, nil
	}
	data, err := Marshal(&elements)
	if err != nil {
		return dst, err
	}
	return append(dst, Turn{Role: role, JSON: data[1 : len(data)-1]}), nil
}

// A Body is a request body that refers to its pieces, so that a long history is not copied.
type Body struct {
	pieces [][]byte
	size   int
}

// wholeBody is the size up to which a body is joined, which lets net/http send it in one write.
const wholeBody = 16 << 10

var comma, closing = []byte(","), []byte("]}")

func (b *Body) add(piece []byte) {
	b.pieces = append(b.pieces, piece)
	b.size += len(piece)
}

// Element adds to the innermost open array. The data must never change.
func (b *Body) Element(data []byte) {
	if last := b.pieces[len(b.pieces)-1]; last[len(last)-1] != '[' {
		b.add(comma)
	}
	b.add(data)
}

// Turn adds the elements of t to the innermost open array.
func (b *Body) Turn(t Turn) {
	if t.Last == nil {
		b.Element(t.JSON)
		return
	}
	b.Element(t.JSON[:len(t.JSON)-1])
	b.add(t.Last)
}

// Close ends the innermost open array and the object that holds it.
func (b *Body) Close() { b.add(closing) }

// Reader returns a new reader of the whole body.
func (b *Body) Reader() io.Reader {
	if len(b.pieces) == 1 {
		return bytes.NewReader(b.pieces[0])
	}
	pieces := net.Buffers(slices.Clone(b.pieces))
	return &pieces
}

// A conversation is what a model keeps in a [chat.Memo].
type conversation struct {
	dialect *dialect
	head    *head
	seen    []seenMessage
	turns   []Turn
	bare    int   // how many messages, from the first, are sent without their signatures
	counted count // of the last request, if the next one extends it
}

// forget drops what is known of the messages from the nth on.
func (c *conversation) forget(n int) {
	if n < c.counted.messages {
		c.counted = count{}
	}
	c.seen, c.bare = c.seen[:n], min(c.bare, n)
	if n == 0 {
		c.turns = c.turns[:0]
	} else {
		c.turns = c.turns[:c.seen[n-1].end]
	}
}

type seenMessage struct {
	chat.Message
	end int // in turns
}

func (s seenMessage) is(m chat.Message) bool {
	return s.Role == m.Role && len(s.Parts) == len(m.Parts) && (len(m.Parts) == 0 || &s.Parts[0] == &m.Parts[0])
}

// encode writes req to b, encoding only what earlier requests have not.
func (c *conversation) encode(b *Body, d *dialect, req *chat.Request) error {
	tools := len(req.Tools) > 0
	if c.dialect != d || c.head == nil || tools != (len(c.head.req.Tools) > 0) {
		room := len(req.Messages) + 2 // for the next turn
		*c = conversation{dialect: d, bare: min(c.bare, len(req.Messages))}
		c.seen, c.turns = make([]seenMessage, 0, room), make([]Turn, 0, room)
	}
	var err error
	if !c.head.fits(req) {
		c.counted = count{}
		c.head, err = d.heads.get(d.API, req)
		if err != nil {
			return err
		}
	}
	same := 0
	for same < min(len(c.seen), len(req.Messages)) && c.seen[same].is(req.Messages[same]) {
		same++
	}
	if same < len(c.seen) {
		c.forget(same)
	}
	for _, msg := range req.Messages[same:] {
		if err := c.add(msg, tools); err != nil {
			return err
		}
	}

	b.pieces = make([][]byte, 0, 2*len(c.turns)+2)
	b.add(c.head.json)
	d.History(b, req, c.turns)
	b.Close()
	if b.size <= wholeBody {
		b.pieces = [][]byte{bytes.Join(b.pieces, nil)}
	}
	return nil
}

// add encodes the next message.
func (c *conversation) add(msg chat.Message, tools bool) error {
	index, sent := len(c.seen), msg
	if index < c.bare {
		sent = withoutNative(msg)
	}
	turns, err := c.dialect.Turns(c.turns, sent, tools)
	if err != nil {
		return fmt.Errorf("message %d: %w", index+1, err)
	}
	for i := len(c.turns); i < len(turns); i++ {
		turns[i].message = index
	}
	c.turns, c.seen = turns, append(c.seen, seenMessage{msg, len(turns)})
	return nil
}

// A head is the encoded start of a request, and what it was made from.
type head struct {
	req      chat.Request
	streamed bool
	json     []byte
	prefix   uint64 // stands for the instructions and tools
}

func (h *head) fits(req *chat.Request) bool {
	if h == nil {
		return false
	}
	a, b := &h.req.Settings, &req.Settings
	return h.streamed == (req.OnDelta != nil) && h.req.Instructions == req.Instructions &&
		bytes.Equal(h.req.Output, req.Output) &&
		a.MaxTokens == b.MaxTokens && a.Reasoning == b.Reasoning && sameNumber(a.Temperature, b.Temperature) &&
		sameNumber(a.TopP, b.TopP) &&
		slices.Equal(a.Stop, b.Stop) && bytes.Equal(a.Extra, b.Extra) &&
		slices.EqualFunc(h.req.Tools, req.Tools, func(a, b chat.ToolSpec) bool {
			return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema)
		})
}

func sameNumber(a, b *float64) bool { return a == b || a != nil && b != nil && *a == *b }

func cloneNumber(p *float64) *float64 {
	if p == nil {
		return nil
	}
	return new(*p)
}

// heads lets the conversations of one agent share a head.
type heads struct {
	mu     sync.Mutex
	recent map[uint64]*head
}

const maxHeads = 64

var seed = maphash.MakeSeed()

func (hs *heads) get(api API, req *chat.Request) (*head, error) {
	key := maphash.String(seed, req.Instructions) + maphash.Bytes(seed, req.Output)
	for _, t := range req.Tools {
		key = 31*key + maphash.Comparable(seed, [...]string{t.Name, t.Description}) + maphash.Bytes(seed, t.Schema)
	}
	hs.mu.Lock()
	h := hs.recent[key]
	hs.mu.Unlock()
	if h.fits(req) {
		return h, nil
	}

	data, err := api.Head(req)
	if err != nil {
		return nil, err
	}
	s := req.Settings
	s.Temperature, s.TopP = cloneNumber(s.Temperature), cloneNumber(s.TopP)
	s.Stop, s.Extra = slices.Clone(s.Stop), slices.Clone(s.Extra)
	h = &head{json: data, prefix: key, streamed: req.OnDelta != nil, req: chat.Request{
		Instructions: req.Instructions, Tools: slices.Clone(req.Tools), Output: slices.Clone(req.Output), Settings: s,
	}}
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if len(hs.recent) >= maxHeads || hs.recent == nil {
		hs.recent = map[uint64]*head{}
	}
	hs.recent[key] = h
	return h, nil
}
