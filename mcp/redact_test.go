package mcp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/mcp"
)

func TestEchoedCredentialsAreRedacted(t *testing.T) {
	for _, stream := range []bool{false, true} {
		f := rawOverHTTP(t, stream)
		f.Headers = map[string]string{
			"authorization": "Bearer hidden/0123456789", "X-API-Key": "hidden/0123456789-more",
			"X-Secret": `hidden"0123456789`, "X-Token": "ordinary", "X-Team": "the-weather-department",
		}
		const echo = `"Bearer hidden\/0123456789, hidden/0123456789-more, hidden\"0123456789, ` +
			`ordinary, the-weather-department"`
		const want = "Bearer [token], [token], [token], ordinary, the-weather-department"
		r := results(t, f, writes(resultOf(`"content":`+echo)), writes(`{"jsonrpc":"2.0","id":ID,"error":`+echo+`}`))
		is(t, r[0], chat.Success, want)
		is(t, r[1], chat.Failed, want)
	}
}

func TestCredentialsInAnHTTPErrorAreRedacted(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w,
			`{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"bad key `+req.Header.Get("X-Key")+`"}}`)
	}))
	defer web.Close()
	set := &mcp.Toolset{
		Name: "test", URL: web.URL, Headers: map[string]string{"X-Key": "hidden-0123456789"},
		OAuth: mcp.OAuth{Dir: t.TempDir()},
	}
	has(t, agentWith(set).Check(t.Context()), "bad key [token]")
}
