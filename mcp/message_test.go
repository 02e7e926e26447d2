package mcp

import (
	"bytes"
	"io"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// FuzzStreams checks that the SDK is given only lines that it can decode.
func FuzzStreams(f *testing.F) {
	f.Add([]byte(`{"a":1}[{"jsonrpc":"2.0","id":"1","result":{"content":[null,{"data":"a","mimeType":"b"}],"x":NaN}}]`))
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"error":{"code":"x"}}` + "\n" + `{"jsonrpc":"2.0","id":2,"result":{"tools":[{}`))
	f.Add([]byte("id: 1\ndata: {\"jsonrpc\":\"2.0\",\ndata: \"method\":\"ping\",\"id\":[]}\n\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		lines, _ := io.ReadAll(readableLines(io.NopCloser(bytes.NewReader(text))))
		events, _ := io.ReadAll(readableEvents(io.NopCloser(bytes.NewReader(text)), func(m message) []byte { return m.text }))
		for line := range bytes.Lines(events) {
			if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
				lines = append(lines, data...)
			}
		}
		for line := range bytes.Lines(lines) {
			if _, err := jsonrpc.DecodeMessage(line); err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	})
}
