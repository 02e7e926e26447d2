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
	// Wait is how long a call waits for its run before it returns a ticket, if the runner has a Store.
	// Zero means 50 seconds, since most clients give up after 60, and [errand.None] means to the end.
	Wait time.Duration
}

// NewServer returns a server with a tool, named for the runner's agent, that runs it on a prompt.
// opts may be nil.
//
// Only an answer is a result without isError. Of a failure the client sees just [errand.Failure.Public],
// and the rest goes to the runner's Logger. Cancelling the call cancels the run.
//
// A client cannot approve a call or resume a run. If the runner has a Store, the client of a run that
// suspends, stops or takes long is given a secret ticket. With that, a second tool, whose name
// ends in "_answer", fetches the outcome later. A client that asks for progress is sent it while it waits.
func NewServer(runner *errand.Runner, opts *ServerOptions) *sdk.Server {
	name := cmp.Or(runner.Agent.Name, machine.Unnamed)
	s := served{*cmp.Or(opts, new(ServerOptions)), runner, name}
	server := sdk.NewServer(implementation, &sdk.ServerOptions{
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}, // whose list never changes
	})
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

// Handler serves a server over streamable HTTP, on the current protocol and the older ones.
// It does not authenticate its clients. A request has at most 32 MiB.
func Handler(server *sdk.Server) http.Handler {
	const limit = 32 << 20
	get := func(*http.Request) *sdk.Server { return server }
	// On the current protocol a client cancels a call by hanging up. On the older ones it sends a
	// notice, which needs a session to find that call.
	current := sdk.NewStreamableHTTPHandler(get,
		&sdk.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true, MaxRequestBodyBytes: limit})
	older := sdk.NewStreamableHTTPHandler(get,
		&sdk.StreamableHTTPOptions{SessionTimeout: time.Hour, MaxRequestBodyBytes: limit})
	either := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Protocol-Version") >= currentProtocol {
			current.ServeHTTP(w, r)
		} else {
			older.ServeHTTP(w, r)
		}
	})
	return http.NewCrossOriginProtection().Handler(httpbody.Handler(either, limit))
}
