package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
)

// A delivery is one request to call a tool, with what is known of it that the SDK's errors do not tell.
type delivery struct {
	call context.Context // the tool's, which also ends when the request returns
	// unsent is set if the call found no server, or one that no longer knows the session.
	unsent atomic.Bool
	status atomic.Int32 // of HTTP

	// The SDK tells the server in the background that a call is cancelled, and closing the
	// connection meanwhile would leave the tool running. notified is sent to when it has.
	notified chan struct{}

	questions sync.Map // has the ids, as JSON, of the server's questions that came on this call's own stream
	asking    int      // how many questions it has open; guarded by its connection's mu
}

type deliveryKey struct{}

// send sends a request once, or twice if it is certain that no tool got the first.
// Its error is what the tool is to return, and refusal the server's error response behind that, if any.
func (s *Toolset) send(
	ctx context.Context, params *sdk.CallToolParams,
) (_ *sdk.CallToolResult, refusal *jsonrpc.Error, _ error) {
	for again := true; ; again = false {
		if err := s.acquire(ctx); err != nil {
			return nil, nil, err
		}
		c, err := s.connection(ctx)
		if err == nil {
			c.calls.Add(1)
		}
		s.unlock()
		if err != nil && ctx.Err() != nil {
			return nil, nil, ctx.Err()
		} else if err != nil {
			return nil, nil, s.unavailable(err)
		}
		changes, _ := s.news.count()
		result, d, err := c.deliver(ctx, params)
		c.calls.Done()
		switch {
		case err == nil:
			if c.grows && !result.NeedsInput() {
				s.news.linger(params.Name, changes)
			}
			return result, nil, nil
		case ctx.Err() != nil:
			c.suspect.Store(true)
			return nil, nil, ctx.Err()
		case d.unsent.Load() && again:
			c.broken.Store(true)
		default:
			return nil, protocolError(err), s.failure(c, d, err)
		}
	}
}

func (c *conn) deliver(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, *delivery, error) {
	call, returned := context.WithCancel(ctx)
	defer returned()
	d := &delivery{call: call, notified: make(chan struct{}, 1)}
	defer c.track(d)()
	done := c.watch(ctx)
	result, err := c.session.CallTool(context.WithValue(ctx, deliveryKey{}, d), params)
	done()
	if err != nil && ctx.Err() != nil && c.process == nil {
		select {
		case <-d.notified:
		case <-time.After(grace):
		}
	}
	return result, d, err
}

// track counts d among the calls in flight, until done is called.
func (c *conn) track(d *delivery) (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deliveries = append(c.deliveries, d)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.deliveries = slices.DeleteFunc(c.deliveries, func(other *delivery) bool { return other == d })
	}
}

// failure says what a call that got no result means.
func (s *Toolset) failure(c *conn, d *delivery, err error) error {
	status, refusal := int(d.status.Load()), protocolError(err)
	switch {
	case errors.As(err, new(*accessError)) && status == 0:
		c.broken.Store(true) // the session may belong to the old login
		return s.unavailable(c.explain(err))
	case refusal != nil && (refusal.Code == codeUnreadable || refusal.Code == codeTooLarge):
		return interrupted(err, "MCP server '%s' answered, but %s. The call may have taken effect.", s.Name, refusal.Message)
	case status == http.StatusTooManyRequests:
		return errand.Transient(fmt.Errorf("MCP server %q: %w", s.Name, err))
	case refusal != nil && s.OnError == Error:
		return s.report(Error, refusal.Message, refusal.Data)
	case refusal != nil:
		return s.report(Retry, refusal.Message, refusal.Data)
	}
	c.broken.Store(true)
	err = c.explain(err)
	if d.unsent.Load() || status/100 == 4 {
		return s.unavailable(err)
	}
	s.warn("a call got no answer: %v", err)
	return interrupted(err, "The connection to MCP server '%s' was lost during the call. "+
		"Its effect is unknown: it may or may not have taken effect.", s.Name)
}

// interrupted ends a call whose effect is unknown.
func interrupted(cause error, format string, args ...any) error {
	return &errand.Signal{Kind: errand.SignalInterrupted, Err: cause, Message: fmt.Sprintf(format, args...)}
}

// unavailable says what it means that no tool got a call.
func (s *Toolset) unavailable(err error) error {
	if errors.As(err, new(*accessError)) {
		return s.named(err)
	}
	if s.OnError == Error {
		return fmt.Errorf("MCP server %q: %w", s.Name, err)
	}
	s.warn("a call could not be made: %v", err)
	return &errand.Signal{
		Kind: errand.SignalFail, Err: err,
		Message: fmt.Sprintf("MCP server '%s' is unavailable. The call was not made.", s.Name),
	}
}

// report returns what a server's error, with any details, means under the given rule.
func (s *Toolset) report(rule OnError, message string, details json.RawMessage) error {
	signal := errand.Retry("%s", message)
	switch rule {
	case Error:
		return fmt.Errorf("MCP server %q: %s", s.Name, joinLines(message, string(details)))
	case Failed:
		signal = errand.Fail("%s", message)
	}
	if details == nil {
		return signal
	}
	return signal.With(details)
}
