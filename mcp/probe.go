package mcp

import (
	"context"
	"errors"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// The SDK probes for the current protocol with a request that older servers do not know, and on any
// error shakes hands in the older way. But some of them never answer it, and some die of it.
const (
	currentProtocol = "2026-07-28"
	olderProtocol   = "2025-11-25"
	methodProbe     = "server/discover"
)

// probing makes the probe safe, gives up on it after limit, and sets c.ping.
func (c *conn) probing(limit time.Duration) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if method != methodProbe && method != "initialize" {
				return next(ctx, method, req)
			}
			// Either request has the _meta that its protocol wants on all others.
			session, meta := req.GetSession().(*sdk.ClientSession), req.GetParams().GetMeta()
			ping := func(ctx context.Context) error {
				_, err := next(ctx, "ping", &sdk.ClientRequest[*sdk.PingParams]{
					Session: session, Params: &sdk.PingParams{Meta: meta},
				})
				return err
			}
			c.ping = ping
			if method != methodProbe {
				return next(ctx, method, req)
			}
			ctx, giveUp := context.WithTimeout(ctx, limit)
			defer giveUp()
			if c.process != nil {
				defer time.AfterFunc(grace, func() { nudge(context.WithoutCancel(ctx), ping, giveUp) }).Stop()
			} else if ping(ctx) == nil {
				// The current protocol has no ping. The probe itself would put a stateless server on
				// the Python SDK 1.9.3 out of action, for all of its clients.
				return nil, errors.New("the server speaks the older protocol")
			}
			return next(ctx, method, req)
		}
	}
}

// nudge tells a process that is slow to start from one that will never answer the probe. The first
// answers both requests in the end. The other answers only the ping, or exits on reading it.
func nudge(ctx context.Context, ping func(context.Context) error, giveUp func()) {
	if answered(ping(ctx)) {
		time.AfterFunc(grace/4, giveUp) // the two answers may come in either order
	}
}
