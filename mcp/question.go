package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/schema"
)

const methodElicit = "elicitation/create"

// question turns a server's question into one for a person.
func (s *Toolset) question(p *sdk.ElicitParams) (errand.Question, error) {
	q := errand.Question{From: fmt.Sprintf("MCP server %q", s.Name), Message: p.Message, URL: p.URL}
	if u, err := url.Parse(p.URL); p.URL != "" && (err != nil || !isWeb(u)) {
		return q, errors.New("its question has a link that is not to a web page")
	}
	if s.NoQuestions {
		return q, errors.New("it has a question for a person, and questions are turned off")
	}
	if p.RequestedSchema != nil {
		q.Schema = inputSchema(p.RequestedSchema)
	}
	return q, nil
}

// response turns a person's answer into the server's, with the defaults of what they left out.
func response(q errand.Question, a errand.Answer) *sdk.ElicitResult {
	switch {
	case a.Declined:
		return &sdk.ElicitResult{Action: "decline"}
	case a.Value == nil:
		return &sdk.ElicitResult{Action: "cancel"}
	case q.URL != "":
		return &sdk.ElicitResult{Action: "accept"}
	}
	var form struct {
		Properties map[string]struct{ Default json.RawMessage }
	}
	_ = json.Unmarshal(q.Schema, &form) // what it lacks has no default
	content := map[string]any{}
	for name, field := range form.Properties {
		if field.Default != nil && string(field.Default) != "null" {
			content[name] = field.Default
		}
	}
	var given map[string]json.RawMessage
	_ = schema.Decode(a.Value, &given) // it is an object
	for name, value := range given {
		content[name] = value
	}
	return &sdk.ElicitResult{Action: "accept", Content: content}
}

// liveQuestions handles the questions of the older protocol, which a server asks while a call stays in flight.
func (s *Toolset) liveQuestions(c *conn) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			asked, ok := req.(*sdk.ElicitRequest)
			if !ok || asked.Params == nil {
				return next(ctx, method, req)
			}
			q, err := s.question(asked.Params)
			if err != nil {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
			}
			a, err := c.ask(ctx, string(encode(asked.ID.Raw())), q)
			if err != nil && ctx.Err() == nil {
				s.warn("its question was put to nobody: %v", err)
			}
			return response(q, a), nil
		}
	}
}

// ask puts a question to a person, as part of the call that it belongs to.
func (c *conn) ask(ctx context.Context, id string, q errand.Question) (errand.Answer, error) {
	c.mu.Lock()
	candidates := slices.Clone(c.deliveries)
	c.mu.Unlock()
	for _, d := range candidates {
		if _, own := d.questions.Load(id); own {
			candidates = []*delivery{d}
			break
		}
	}
	for {
		d, err := c.asker(ctx, candidates)
		if err != nil {
			return errand.Answer{}, err
		}
		asking, cancel := context.WithCancel(d.call)
		stop := context.AfterFunc(ctx, cancel)
		a, err := errand.Ask(asking, q)
		stop()
		cancel()
		c.mu.Lock()
		d.asking--
		c.mu.Unlock()
		// If that call has returned meanwhile, the question was another's.
		if a.Value != nil || a.Declined || d.call.Err() == nil || len(candidates) == 1 {
			return a, err
		}
	}
}

// asker picks the call that a question belongs to, among those that were in flight when it came.
// The older protocol seldom says, but a call that returns was not the one. If several remain, any of one
// run will do, since the same people answer. Between runs it is never guessed.
func (c *conn) asker(ctx context.Context, candidates []*delivery) (*delivery, error) {
	for began := time.Now(); ctx.Err() == nil; time.Sleep(grace / 100) {
		left := slices.DeleteFunc(slices.Clone(candidates), func(d *delivery) bool { return d.call.Err() != nil })
		if len(left) == 0 {
			return nil, errors.New("it came during no call")
		}
		run := errand.CallFrom(left[0].call).Run
		oneRun := !slices.ContainsFunc(left, func(d *delivery) bool { return errand.CallFrom(d.call).Run != run })
		switch waited := time.Since(began); {
		case len(left) == 1, oneRun && waited > grace:
			c.mu.Lock()
			d := slices.MinFunc(left, func(a, b *delivery) int { return a.asking - b.asking })
			d.asking++
			c.mu.Unlock()
			return d, nil
		case waited > 10*grace:
			return nil, errors.New("calls of several runs were in flight, and it does not say which is meant")
		}
	}
	return nil, ctx.Err()
}
