package google

import (
	"context"
	"errors"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

// A model joins the pieces of a reply that Gemini splits over several requests. Each piece
// ends in a token, with which the same request, and not a longer history, is sent again.
type model struct{ *wire.Model }

const maxPieces = 16

func (m model) Reply(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	reply, err := m.Model.Reply(ctx, req)
	for pieces := 1; err == nil && reply.Stop == chat.Paused; pieces++ {
		if pieces == maxPieces {
			reply.Stop, reply.Detail = chat.CutOff, "CONTINUATION"
			break
		}
		var extra wire.Object
		_ = wire.Unmarshal(req.Settings.Extra, &extra) // it is empty, or has passed once
		extra.Set("continuationToken", wire.Quote(reply.Detail))
		again, before := *req, reply
		again.Settings.Extra = []byte(extra.JSON())
		if reply, err = m.Model.Reply(ctx, &again); err == nil {
			reply.Parts = append(before.Parts, reply.Parts...)
			reply.Usage.Add(before.Usage)
		} else if e, ok := errors.AsType[*chat.Error](err); ok {
			e.Usage.Add(before.Usage)
		}
	}
	return reply, err
}
