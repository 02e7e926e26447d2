// Package mcptest has MCP servers for tests: one that asks questions, and one that wants a login.
package mcptest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Handler serves a server over HTTP, on the current protocol or only on the older ones.
func Handler(server *sdk.Server, older bool) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server },
		&sdk.StreamableHTTPOptions{Stateless: !older})
}

// A Booking is a server whose tool "book" holds a seat, asks for the day, and then books the seat.
// On the older protocol the SDK asks while the call stays in flight.
type Booking struct {
	Held, Booked atomic.Int32
	// Restarts is raised to have it refuse the state that it gave out before.
	Restarts atomic.Int32
}

const dayForm = `{"type":"object","required":["day"],"properties":{
	"day":{"type":"integer","minimum":1},"class":{"type":"string","enum":["first","second"],"default":"second"}}}`

// Server returns a new server with the tool.
func (b *Booking) Server(opts *sdk.ServerOptions) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "booking"}, opts)
	server.AddTool(&sdk.Tool{Name: "book", InputSchema: json.RawMessage(`{"type":"object"}`)}, b.book)
	return server
}

func (b *Booking) book(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	state := fmt.Sprint("seat ", b.Restarts.Load())
	answer, _ := req.Params.InputResponses["when"].(*sdk.ElicitResult)
	switch {
	case req.Params.RequestState == "":
		b.Held.Add(1)
		return &sdk.CallToolResult{RequestState: state, InputRequests: sdk.InputRequestMap{"when": &sdk.ElicitParams{
			Message: "Which day? " + string(req.Params.Arguments), RequestedSchema: json.RawMessage(dayForm),
		}}}, nil
	case req.Params.RequestState != state || answer == nil:
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "unknown state"}
	case answer.Action != "accept":
		return Say("not booked: " + answer.Action), nil
	}
	b.Booked.Add(1)
	return Say(fmt.Sprintf("booked day %v in %v class", answer.Content["day"], answer.Content["class"])), nil
}

// Say returns a result with a text.
func Say(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}
