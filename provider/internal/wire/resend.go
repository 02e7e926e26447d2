package wire

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
)

// An Adapter is an [API] that can write its requests in other ways, for servers that refuse the usual one.
type Adapter interface {
	// Adapt returns the API that avoids a refusal, whose words are in lower case, or nil. It must not return
	// to an earlier one.
	Adapt(words string) API
}

// A dialect is an API as the server has been found to take it, with what has been encoded for it.
type dialect struct {
	API
	heads heads
}

// staleReasoning matches, in lower case, the refusals of reasoning that was signed for another history.
var staleReasoning = Pattern(`bound to a different conversation|` +
	`invalid .?(signature|data).? in .?\w*thinking|thinking.? blocks .{0,50}cannot be modified|` +
	`(invalid|corrupted) thought.?signature|thought.?signature is not valid|` +
	`encrypted.content .{0,80}(could not|invalid)|invalid.encrypted.content`)

// send sends req, and sends it again for each refusal that the adapter can avoid.
func (m *Model) send(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	c, _ := req.Memo.Take(m).(*conversation)
	if c == nil {
		c = new(conversation)
	}
	defer req.Memo.Keep(m, c)
	usual := m.dialect.Load()
	for d := usual; ; {
		reply, err := m.exchange(ctx, d, c, req)
		if err == nil && d != usual {
			m.dialect.Store(d)
		}
		e, ok := errors.AsType[*chat.Error](err)
		if !ok || !mayBeOurs(e) {
			return reply, err
		}
		words := strings.ToLower(e.Message)
		signed := slices.ContainsFunc(req.Messages[min(c.bare, len(req.Messages)):], hasNative)
		if signed && staleReasoning().MatchString(words) {
			c.forget(0)
			c.bare = len(req.Messages)
			continue
		}
		adapter, ok := d.API.(Adapter)
		if !ok {
			return nil, err
		}
		next := adapter.Adapt(words)
		if next == nil {
			return nil, err
		}
		d = &dialect{API: next}
	}
}

// mayBeOurs reports whether a request may have failed for the way in which it was written.
// Servers report the exceptions of a chat template as their own errors.
func mayBeOurs(e *chat.Error) bool {
	internal := e.Kind == chat.Transient && (e.Status == http.StatusInternalServerError || e.Status == 0)
	return e.Usage == chat.Usage{} && (e.Kind == chat.Invalid || internal)
}

func hasNative(m chat.Message) bool {
	return slices.ContainsFunc(m.Parts, func(p chat.Part) bool { return p.Native != nil })
}

// withoutNative returns m without what only its provider can read, which the adapters then leave out.
func withoutNative(m chat.Message) chat.Message {
	m.Parts = slices.Clone(m.Parts)
	for i := range m.Parts {
		m.Parts[i].Native = nil
	}
	return m
}
