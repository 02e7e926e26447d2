package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
)

// On the current protocol a call can take several rounds. The server ends one with its questions and
// its state, and the next request brings both back. In between, the call is parked.

// maxQuestions keeps a server from asking for ever, when a program answers.
const maxQuestions = 100

// rounds is how far a call has got. It is kept as the state of its question.
type rounds struct {
	State string `json:"state,omitempty"` // the server's
	// Asked are the questions of this round, and Given those of the earlier ones.
	Asked []asked `json:"asked,omitempty"`
	Given []asked `json:"given,omitempty"`
	// Refused says that the server refused the call until the person has visited the pages of Asked.
	Refused bool `json:"refused,omitzero"`
	// Lost says that the server no longer takes State, and that the person is asked whether to start over.
	Lost bool `json:"lost,omitzero"`

	replay      []asked // the answers to give again, after starting over
	startedOver bool    // in this attempt
	advanced    bool    // in this attempt, past the round at which another would begin
}

type asked struct {
	Key      string          `json:"key"`
	Question errand.Question `json:"question"`
	Answer   *errand.Answer  `json:"answer,omitempty"`
}

// call takes a call through its rounds, until it has a result or a question.
func (s *Toolset) call(ctx context.Context, tool string, args json.RawMessage) (errand.Content, error) {
	call, r := errand.CallFrom(ctx), new(rounds)
	if call.Answer != nil {
		if err := s.take(r, *call.Answer); err != nil {
			return errand.Content{}, err
		}
	}
	for pause := time.Duration(0); ; {
		if open := r.open(); open != nil {
			return errand.Content{}, r.park(open.Question)
		}
		result, refusal, err := s.send(ctx, &sdk.CallToolParams{
			Name: tool, Arguments: args, Meta: callMeta(ctx), RequestState: r.State, InputResponses: r.responses(),
		})
		switch {
		case err != nil:
			err = s.failedRound(r, refusal, err)
		case result.NeedsInput() || len(result.InputRequests) > 0:
			err = s.nextRound(r, result.InputRequests, result.RequestState)
		default:
			return s.result(tool, result)
		}
		if err != nil {
			return errand.Content{}, err
		}
		if len(r.Asked) == 0 { // the server is busy, or at work
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return errand.Content{}, ctx.Err()
			}
			pause = min(2*pause+grace/20, grace)
		}
	}
}

func callMeta(ctx context.Context) sdk.Meta {
	meta := sdk.Meta{"errand/idempotency-key": errand.CallFrom(ctx).IdempotencyKey()}
	if deadline, ok := ctx.Deadline(); ok {
		meta[metaTimeout] = time.Until(deadline).Seconds()
	}
	return meta
}

// take restores r from an answer, and gives that to the question that waited for it.
func (s *Toolset) take(r *rounds, a errand.Answer) error {
	if json.Unmarshal([]byte(a.State), r) != nil { // the question was a hook's
		return nil //nolint:nilerr // and the call has not begun
	}
	a.State = ""
	switch open := r.open(); {
	case r.Lost && a.Value == nil:
		return s.unfinished(nil, "it no longer takes the answer to its question")
	case r.Lost:
		*r = rounds{replay: append(r.Given, r.Asked...), startedOver: true}
	case r.Refused && a.Value == nil:
		return errand.Fail("MCP server '%s' needs a person to visit a page first, and they did not. The call was not made.",
			s.Name)
	case open != nil:
		open.Answer = &a
	}
	return nil
}

// open returns the first question of this round that has no answer, or nil.
func (r *rounds) open() *asked {
	if i := slices.IndexFunc(r.Asked, func(a asked) bool { return a.Answer == nil }); i >= 0 {
		return &r.Asked[i]
	}
	return nil
}

func (r *rounds) park(q errand.Question) error {
	state, _ := json.Marshal(r) // all of it came from JSON
	q.State = string(state)
	return errand.NeedAnswer(q)
}

func (r *rounds) responses() sdk.InputResponseMap {
	if r.Refused || len(r.Asked) == 0 {
		return nil
	}
	responses := sdk.InputResponseMap{}
	for _, a := range r.Asked {
		responses[a.Key] = response(a.Question, *a.Answer)
	}
	return responses
}

// nextRound takes in the end of a round that gave no result.
func (s *Toolset) nextRound(r *rounds, requests sdk.InputRequestMap, state string) error {
	r.Given = append(r.Given, r.Asked...)
	r.Asked, r.State, r.Refused, r.advanced = nil, state, false, r.advanced || state != "" || len(requests) > 0
	if len(r.Given)+len(requests) > maxQuestions {
		return s.unfinished(nil, fmt.Sprintf("it has more than %d questions", maxQuestions))
	}
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		params, ok := requests[key].(*sdk.ElicitParams)
		if !ok {
			return s.unfinished(nil, "it asks for sampling or roots, which this client does not offer")
		}
		q, err := s.question(params)
		if err != nil {
			return s.unfinished(err, err.Error())
		}
		next := asked{Key: key, Question: q}
		if i := slices.IndexFunc(r.replay, next.isSame); i >= 0 {
			next.Answer = r.replay[i].Answer
			r.replay = slices.Delete(r.replay, i, i+1)
		}
		r.Asked = append(r.Asked, next)
	}
	return nil
}

func (a asked) isSame(b asked) bool {
	return a.Key == b.Key && string(encode(a.Question)) == string(encode(b.Question))
}

// failedRound returns what the tool is to return for a round that ended in err, or nil if the call goes on.
func (s *Toolset) failedRound(r *rounds, refusal *jsonrpc.Error, err error) error {
	if refusal != nil && !s.NoQuestions {
		if pages, ok, malformed := sdk.ParseURLElicitationRequiredError(refusal); ok && malformed == nil {
			requests := sdk.InputRequestMap{}
			for _, page := range pages {
				requests[page.ElicitationID] = page
			}
			err = s.nextRound(r, requests, "")
			r.Refused = true
			return err
		}
	}
	signal, isSignal := errors.AsType[*errand.Signal](err)
	switch {
	case !isSignal, signal.Kind == errand.SignalInterrupted, r.State == "" && !r.advanced:
		return err
	case (signal.Kind == errand.SignalStop || signal.Kind == errand.SignalTransient) && !r.advanced:
		return err // the next attempt sends this same round again
	case refusal == nil:
		return s.unfinished(err, "it could not be reached for the rest")
	case refusal.Code != jsonrpc.CodeInvalidParams || r.startedOver || len(r.Asked) == 0:
		return s.unfinished(err, refusal.Message)
	}
	// Many servers seal their state with a key that is lost when they restart, or let it expire.
	r.Lost = true
	return r.park(errand.Question{Message: fmt.Sprintf(
		"MCP server %q cannot go on from its question (%.200s). Start the call over, with the same answers? "+
			"Whatever it did before it asked would be done again.", s.Name, refusal.Message)})
}

// unfinished ends a call between two of its rounds.
func (s *Toolset) unfinished(cause error, why string) error {
	return interrupted(cause,
		"MCP server '%s' began the call but did not finish it: %s. It may have done part of its work.", s.Name, why)
}
