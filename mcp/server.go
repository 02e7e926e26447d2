package mcp

import (
	"cmp"
	"net/http"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/httpbody"
	"github.com/errand-go/errand/internal/machine"
)

// ServerOptions tune [NewServer].
type ServerOptions struct {
	// Labels are kept with each run.
	Labels map[string]string
	// OnStart, if set, is given each run as it starts.
	OnStart func(*errand.Run)
}

// NewServer returns a server with a tool, named for the runner's agent, that runs it on a prompt.
// opts may be nil.
//
// Only an answer is a result without isError. Of a failure the client sees just [errand.Failure.Public],
// and the rest goes to the runner's Logger. Cancelling the call cancels the run.
//
// A client cannot approve a call or resume a run. If the runner has a Store, a run that suspends or
// stops waits there, and its client is given a secret ticket. With that, a second tool, whose name
// ends in "_answer", fetches the outcome later.
func NewServer(runner *errand.Runner, opts *ServerOptions) *sdk.Server {
	name := cmp.Or(runner.Agent.Name, machine.Unnamed)
	s := served{*cmp.Or(opts, new(ServerOptions)), runner, name}
	server := sdk.NewServer(implementation, nil)
	sdk.AddTool(server, &sdk.Tool{
		Name: name, Description: cmp.Or(runner.Agent.Description,
			"Gives a task to the agent "+name+", and returns its answer."),
	}, s.run)
	if runner.Store != nil {
		sdk.AddTool(server, &sdk.Tool{
			Name: s.answerTool(), Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true},
			Description: "Fetches the answer to an earlier call of " + name +
				" that had none yet. It waits while the agent is at work, and starts nothing.",
		}, s.answer)
	}
	return server
}

// Handler serves a server over streamable HTTP. It does not authenticate its clients.
// A request has at most 32 MiB.
func Handler(server *sdk.Server) http.Handler {
	// With sessions, a client's notice that it cancels a call finds that call.
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server },
		&sdk.StreamableHTTPOptions{SessionTimeout: time.Hour})
	return http.NewCrossOriginProtection().Handler(httpbody.Handler(handler, 32<<20))
}
