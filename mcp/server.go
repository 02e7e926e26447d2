package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

// ServerOptions tune [NewServer].
type ServerOptions struct {
	// Labels are kept with each run.
	Labels map[string]string
	// OnStart, if set, is given each run as it starts.
	OnStart func(*errand.Run)
}

// NewServer returns a server with one tool, named for the runner's agent, that runs it on a prompt.
// opts may be nil.
//
// Only an answer is a result without isError. Of a failure the client sees just [errand.Failure.Public],
// and the rest goes to the runner's Logger. A client cannot approve a call: a run that suspends waits
// in the runner's Store. Cancelling the call cancels the run.
func NewServer(runner *errand.Runner, opts *ServerOptions) *sdk.Server {
	s := served{runner, *cmp.Or(opts, new(ServerOptions))}
	name := cmp.Or(runner.Agent.Name, "agent")
	server := sdk.NewServer(implementation, nil)
	sdk.AddTool(server, &sdk.Tool{Name: name, Description: cmp.Or(runner.Agent.Description, "Gives a task to the agent "+name+", and returns its answer.")}, s.run)
	return server
}

// Handler serves a server over streamable HTTP. It does not authenticate its clients.
func Handler(server *sdk.Server) http.Handler {
	// With sessions, a client's notice that it cancels a call finds that call.
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{SessionTimeout: time.Hour})
	return http.NewCrossOriginProtection().Handler(handler)
}

type served struct {
	runner *errand.Runner
	ServerOptions
}

type task struct {
	Prompt string `json:"prompt" jsonschema:"the whole task, with all that the agent needs to know"`
}

func (s served) run(ctx context.Context, _ *sdk.CallToolRequest, in task) (*sdk.CallToolResult, any, error) {
	if strings.TrimSpace(in.Prompt) == "" {
		return nil, nil, errors.New("the prompt is empty")
	}
	res := &errand.Result{Status: journal.Failed}
	run, err := s.runner.Start(ctx, errand.Input{Prompt: in.Prompt, Labels: s.Labels})
	if err == nil {
		if s.OnStart != nil {
			s.OnStart(run)
		}
		res, err = run.Wait()
	}
	text := res.Output
	switch {
	case err != nil:
		text = s.explain(ctx, res, err)
	case res.Partial:
		text += "\n\n[This answer is partial: the agent reached its limit.]"
	}
	return &sdk.CallToolResult{
		Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: err != nil,
		Meta: sdk.Meta{"errand/run": res.Run, "errand/status": res.Status},
	}, nil, nil
}

// explain returns what a client may know of a run that gave no answer.
func (s served) explain(ctx context.Context, res *errand.Result, err error) string {
	if suspended, ok := errors.AsType[*errand.Suspended](err); ok {
		need := "a person's approval"
		if suspended.Kind() == journal.NeedsResult {
			need = "a result from outside"
		}
		if s.runner.Store == nil {
			return "There is no answer: the run is suspended for " + need + ", and this server cannot resume it."
		}
		return fmt.Sprintf("There is no answer yet: run %s is suspended, and waits for %s. Calling again would start another run.", res.Run, need)
	}
	if ctx.Err() == nil {
		cmp.Or(s.runner.Logger, slog.Default()).ErrorContext(ctx, "a run for an MCP client gave no answer", "run", res.Run, "error", err)
	}
	if res.Failure == nil {
		return "The agent could not be run."
	}
	return "The agent gave no answer: " + res.Failure.Public
}
