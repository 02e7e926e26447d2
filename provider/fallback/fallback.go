// Package fallback provides a model that turns to the next of several when one is unavailable.
package fallback

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
)

// New returns a model that asks each of models in turn until one replies.
//
// It moves on after an outage, a rate limit, exhausted quota, a context overflow or a refused file.
// A setup mistake or a bad request is returned at once, since hiding it would leave it unmended.
// If all fail, the error is the one that is worth another try soonest, else the first overflow or
// refused file, else the first.
//
// Two models' text is never joined. When one fails after streaming some, the request fails
// as transient, and the conversation's next request starts with the model after it.
func New(models ...chat.Model) chat.Model { return &chain{slices.Clone(models)} }

type chain struct{ models []chat.Model }

// A conversation is what a chain keeps in a [chat.Memo].
type conversation struct {
	memos []chat.Memo // one for each model
	first int
}

func (c *chain) String() string {
	names := make([]string, len(c.models))
	for i, m := range c.models {
		names[i] = "unnamed"
		if s, ok := m.(fmt.Stringer); ok {
			names[i] = s.String()
		}
	}
	return "fallback:" + strings.Join(names, ",")
}

// Models returns the models in order, for a program that lists them.
func (c *chain) Models() []chat.Model { return slices.Clone(c.models) }

// Info describes the first model, with which a request starts, and the others as its fallbacks.
func (c *chain) Info() chat.Info {
	if len(c.models) == 0 {
		return chat.Info{}
	}
	info := chat.Describe(c.models[0])
	for _, m := range c.models[1:] {
		info.Fallbacks = append(slices.Clip(info.Fallbacks), chat.Describe(m))
	}
	return info
}

func (c *chain) Check() error {
	if len(c.models) == 0 || slices.Contains(c.models, nil) {
		return &chat.Error{Kind: chat.Setup, Message: "a fallback needs at least one model, and none may be nil"}
	}
	var errs []error
	for _, m := range c.models {
		if checker, ok := m.(chat.Checker); ok {
			errs = append(errs, checker.Check())
		}
	}
	return errors.Join(errs...)
}

func (c *chain) Reply(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	conv, ok := req.Memo.Take(c).(*conversation)
	if !ok {
		conv = &conversation{memos: make([]chat.Memo, len(c.models))}
	}
	defer req.Memo.Keep(c, conv)
	first := conv.first
	conv.first = 0

	inner, streamed := *req, false
	if req.OnDelta != nil {
		inner.OnDelta = func(d chat.Delta) { streamed = true; req.OnDelta(d) }
	}
	var spent chat.Usage
	var shares []chat.Share
	var chosen chat.Error
	for n := range c.models {
		i := (first + n) % len(c.models)
		inner.Memo = &conv.memos[i]
		reply, err := c.models[i].Reply(ctx, &inner)
		if err == nil {
			if reply != nil && (n > 0 || i > 0) {
				reply = new(*reply)
				reply.Fallbacks = append(shares, c.shares(i, reply.Usage, reply.Fallbacks)...)
				reply.Usage.Add(spent)
			}
			return reply, nil
		}
		e, ok := errors.AsType[*chat.Error](err)
		if !ok || ctx.Err() != nil {
			return nil, err
		}
		spent.Add(e.Usage)
		shares = append(shares, c.shares(i, e.Usage, e.Fallbacks)...)
		if e.Kind == chat.Overflow && i > 0 {
			shares[len(shares)-1].Overflowed = true
		}
		mistake := e.Kind == chat.Setup || e.Kind == chat.Invalid
		// The caller can mend an overflow or a file, whatever else has failed for good.
		mendable := isMendable(e) && !isMendable(&chosen) && !chosen.Temporary()
		if n == 0 || mistake || mendable || e.Temporary() && (!chosen.Temporary() || e.RetryAfter < chosen.RetryAfter) {
			chosen = *e
		}
		if streamed && !mistake && i+1 < len(c.models) {
			conv.first = i + 1
			chosen = chat.Error{Kind: chat.Transient, Status: e.Status, Message: e.Message, Err: e.Err}
		}
		if streamed || mistake {
			break
		}
	}
	chosen.Usage, chosen.Fallbacks = spent, shares
	return nil, &chosen
}

func isMendable(e *chat.Error) bool { return e.Kind == chat.Overflow || e.Kind == chat.BadFile }

// shares divides the usage of the model at i, which may have fallbacks of its own, among those that had it.
// The first model's part is not listed: it is what the others leave of the total.
func (c *chain) shares(i int, total chat.Usage, inner []chat.Share) []chat.Share {
	if i == 0 {
		return inner
	}
	for _, s := range inner {
		total.InputTokens -= s.Usage.InputTokens
		total.OutputTokens -= s.Usage.OutputTokens
		total.CacheReadTokens -= s.Usage.CacheReadTokens
		total.CacheWriteTokens -= s.Usage.CacheWriteTokens
		total.ReasoningTokens -= s.Usage.ReasoningTokens
	}
	return append([]chat.Share{{Usage: total, Tiers: chat.Describe(c.models[i]).Tiers}}, inner...)
}
