package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
)

// call sends a call once, or twice if it is certain that no tool got the first.
func (s *Toolset) call(ctx context.Context, tool string, args json.RawMessage) (errand.Content, error) {
	for again := true; ; again = false {
		if err := s.acquire(ctx); err != nil {
			return errand.Content{}, err
		}
		c, err := s.connection(ctx)
		if err == nil {
			c.calls.Add(1)
		}
		s.unlock()
		if err != nil && ctx.Err() != nil {
			return errand.Content{}, ctx.Err()
		} else if err != nil {
			return errand.Content{}, s.unavailable(err)
		}
		d := delivery{call: ctx, notified: make(chan struct{}, 1)}
		params := &sdk.CallToolParams{
			Name: tool, Arguments: args, Meta: sdk.Meta{"errand/idempotency-key": errand.CallFrom(ctx).IdempotencyKey()},
		}
		done := c.watch(ctx)
		result, err := c.session.CallTool(context.WithValue(ctx, deliveryKey{}, &d), params)
		done()
		if err != nil && ctx.Err() != nil && c.process == nil {
			d.awaitNotice()
		}
		c.calls.Done()
		switch {
		case err == nil:
			return s.result(tool, result)
		case ctx.Err() != nil:
			c.suspect.Store(true)
			return errand.Content{}, ctx.Err()
		case d.unsent.Load() && again:
			c.broken.Store(true)
		default:
			return errand.Content{}, s.failure(c, &d, err)
		}
	}
}

// failure says what a call that got no result means.
func (s *Toolset) failure(c *conn, d *delivery, err error) error {
	status, refusal := int(d.status.Load()), protocolError(err)
	switch {
	case status == http.StatusUnauthorized:
		c.broken.Store(true)
		return &errand.ConfigError{Err: fmt.Errorf("MCP server %q: %w", s.Name, err)}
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
	return &errand.Signal{
		Kind: errand.SignalInterrupted, Err: err,
		Message: fmt.Sprintf(
			"The connection to MCP server '%s' was lost during the call. Its effect is unknown: it may or may not have taken effect.", s.Name),
	}
}

func (s *Toolset) unavailable(err error) error {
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
