package mcptest

import (
	"context"
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Growing returns a server with instructions, whose tool "enable" adds the tools "extra.read" and "extra.pay".
// ran is told of each call.
func Growing(ran func(tool string)) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "growing"}, &sdk.ServerOptions{Instructions: "Dates are DD.MM."})
	add := func(name string, then func()) {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				ran(name)
				then()
				return Say("did " + name), nil
			})
	}
	add("pay", func() {})
	add("enable", func() {
		add("extra.read", func() {})
		add("extra.pay", func() {})
	})
	return server
}
