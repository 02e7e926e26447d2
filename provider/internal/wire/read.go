package wire

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
)

// attempt sends the exchange's request and reads its reply, streamed or plain.
func (m *Model) attempt(ctx context.Context, api API, x *Exchange, req *chat.Request) (*chat.Reply, error) {
	defer x.close()
	err := api.Send(x.watch(ctx), x)
	switch {
	case x.refusal != nil:
		return nil, x.refusal
	case err != nil:
		return nil, err
	}
	r := bufio.NewReaderSize(x, 0) // only to look at the first byte
	// Servers mislabel their replies, and some ignore the wish for a stream or for none.
	first, err := r.Peek(1)
	if err != nil {
		return nil, Broken(err)
	}
	x.report(true)
	if strings.IndexByte(streamStarts, first[0]) < 0 &&
		!strings.Contains(x.res.Header.Get("Content-Type"), "event-stream") {
		return m.plain(api, r, x.res.ContentLength, req)
	}
	r = bufio.NewReaderSize(r, 8<<10)
	emit, flush := req.OnDelta, func() {}
	if emit != nil && !m.parsesMarkup() {
		emit, flush = splitDeltas(req, emit)
	}
	reply, err := api.Stream(r, wholeDeltas(emit))
	if err == nil {
		flush()
		m.mend(req, reply, true)
		x.drain(r)
	}
	return reply, err
}

// parsesMarkup reports whether the model is served by its maker, so that markup in its text is its own to write.
func (m *Model) parsesMarkup() bool {
	family := m.entry.Family
	return m.entry.Tiers != nil && (family == catalog.Claude || family == catalog.GPT || family == catalog.Gemini)
}

// mend undoes what a stream did to a reply, and reads the markup that the server should have.
func (m *Model) mend(req *chat.Request, r *chat.Reply, streamed bool) {
	mendParts(r, streamed)
	if !m.parsesMarkup() {
		splitReasoning(req, r, m.strayThink)
	}
	readTextCalls(req, r, !m.parsesMarkup())
	isCall := func(p chat.Part) bool { return p.Call != nil }
	if r.Stop == chat.Done && PromisesCall(r.Detail) && !slices.ContainsFunc(r.Parts, isCall) {
		r.Stop, r.Detail = chat.Malformed, "It stopped to call a tool, but held no call."
	}
}

// streamStarts holds the first bytes of "data:", "event:", a comment and a binary frame.
const streamStarts = "de:\x00"

// plain reads a reply that is not streamed. size is what the server announced, or -1.
func (m *Model) plain(api API, r io.Reader, size int64, req *chat.Request) (*chat.Reply, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(size, 0), 1<<20)+bytes.MinRead))
	if _, err := body.ReadFrom(r); err != nil {
		return nil, err
	}
	data := body.Bytes()
	reply, err := api.Decode(data)
	if _, ok := err.(*Failure); ok { //nolint:errorlint // adapters return it bare
		return reply, err
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, err
	case err != nil:
		return nil, &chat.Error{Kind: chat.Invalid, Message: excerpt(string(data)), Err: err}
	}
	m.mend(req, reply, false)
	for _, p := range reply.Parts {
		if req.OnDelta != nil && p.Text != "" {
			req.OnDelta(chat.Delta{Kind: p.Kind, Text: p.Text})
		}
	}
	return reply, nil
}
