package mcp_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

type rawRequest struct {
	ID     json.RawMessage
	Method string
	Params struct{ Arguments struct{ Write string } }
}

const rawTools = `[{"name":"write","description":null,"annotations":"none","inputSchema":{"type":"object"}}, 5,
	{"name":"bare"}, {"name":"slow","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}]`

// respond returns what a server without an SDK writes. For a call, that is the call's own argument.
func (r *rawRequest) respond() string {
	reply := `"error":{"code":-32601,"message":"no"}`
	switch r.Method {
	case "initialize":
		reply = `"result":{"protocolVersion":"2025-03-26","capabilities":{"tools":{}},"serverInfo":{"name":"raw"}}`
	case "ping":
		reply = `"result":{}`
	case "tools/list":
		reply = `"result":{"tools":` + strings.ReplaceAll(rawTools, "\n", "") + `}`
	case "tools/call":
		text := r.Params.Arguments.Write
		for word, size := range map[string]int{"LARGE": 20 << 20, "HUGE": 65 << 20} {
			if head, tail, found := strings.Cut(text, word); found {
				text = head + strings.Repeat("x", size) + tail
			}
		}
		return strings.ReplaceAll(text, "ID", string(r.ID))
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, r.ID, reply)
}

// serveRaw is such a server on standard input and output. probe is what it makes of the probe for the current protocol.
func serveRaw(log, probe string) {
	note(log, "start")
	if probe == "is slow to start" {
		time.Sleep(1500 * time.Millisecond)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var r rawRequest
		_ = json.Unmarshal(lines.Bytes(), &r)
		switch probed := r.Method == "server/discover"; {
		case probed && probe == "exits":
			os.Exit(1)
		case probed && probe == "exits on the next line":
			lines.Scan()
			os.Exit(1)
		case probed && probe == "hangs":
			time.Sleep(time.Minute)
		case r.ID == nil, probed && probe == "ignores it", (probed || r.Method == "ping") && probe == "ignores pings too":
		default:
			fmt.Println(r.respond())
		}
	}
}

func rawOverStdio(t *testing.T) *fixture {
	f := overStdio(t)
	f.Env["TEST_SERVER"] = "raw"
	return f
}

// rawOverHTTP has no sessions. Like a server on the Python SDK 1.9.3, it is out of action once it has been probed.
func rawOverHTTP(t *testing.T, stream bool) *fixture {
	f := newFixture(t)
	var probed atomic.Bool
	f.web = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var r rawRequest
		_ = json.NewDecoder(req.Body).Decode(&r)
		probed.CompareAndSwap(false, r.Method == "server/discover")
		switch {
		case probed.Load():
			w.WriteHeader(http.StatusInternalServerError)
		case req.Method == http.MethodGet: // and it sends no headers on this stream
			<-req.Context().Done()
		case r.ID == nil:
			w.WriteHeader(http.StatusAccepted)
		case stream:
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, ": hello\r\n\r\ndata: "+strings.ReplaceAll(r.respond(), "\n", "\n\ndata:")+"\n\n")
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, r.respond())
		}
	}))
	t.Cleanup(f.web.Close)
	f.URL = f.web.URL
	return f
}

func writes(text string) chat.Model {
	return errandtest.Call("test__write", map[string]string{"Write": text})
}

func resultOf(members string) string { return `{"jsonrpc":"2.0","id":ID,"result":{` + members + `}}` }

var receipt = resultOf(`"content":[{"type":"text","text":"receipt"}]`)

func TestWhatCanBeReadIsKept(t *testing.T) {
	wrong := strings.Replace(receipt, "receipt", "wrong", 1)
	for name, f := range map[string]*fixture{
		"stdio": rawOverStdio(t), "events": rawOverHTTP(t, true), "json": rawOverHTTP(t, false),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f.Timeout = time.Minute
			_, release, err := f.Open(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			defer release()
			for _, c := range []struct {
				text    string
				outcome chat.Outcome
				want    string
			}{
				{`{"level":30,"msg":"paid"}` + "\n" + receipt, chat.Success, "receipt"},
				{`{"id":ID,"result":{}}` + receipt, chat.Success, "receipt"},
				{"{ not JSON\n" + receipt, chat.Success, "receipt"},
				{"upstream: " + wrong + "\n" + receipt, chat.Success, "receipt"},
				{`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"?"}}` + "\n" + receipt, chat.Success, "receipt"},
				{"working..." + receipt, chat.Success, "receipt"},
				{"\ufeff" + receipt + "\r", chat.Success, "receipt"},
				{`[{"jsonrpc":"2.0","method":"notifications/odd"},` + receipt + `]`, chat.Success, "receipt"},
				{strings.Replace(receipt, "ID", `"ID"`, 1), chat.Success, "receipt"},
				{resultOf(`"content":[{"type":"text","text":"receipt LARGE"}]`), chat.Success, "receipt xxx"},
				{resultOf(`"content":[],"structuredContent":{"a":NaN,"b":"NaN"}`), chat.Success, `{"a":"NaN","b":"NaN"}`},
				{resultOf(`"content":[null,{"type":"chart","n":1},{"type":"text","text":"ok"}]`), chat.Success, "\"n\":1}\nok"},
				{resultOf(`"content":[{"type":"text","text":{"n":1},"annotations":7}]`), chat.Success, `{"n":1}`},
				{resultOf(`"content":"receipt"`), chat.Success, "receipt"},
				{resultOf(`"content":[{"type":"audio","mimeType":"a/b","data":"data:a/b;base64,YWI"}]`), chat.Success, "2 bytes"},
				{resultOf(`"content":[{"type":"image","mimeType":"image/png","data":"?"}]`), chat.Success, "not be decoded"},
				{resultOf(`"content":"no funds","isError":"true"`), chat.Failed, "no funds"},
				{resultOf(`"error":"no funds"`), chat.Failed, "no funds"},
				{resultOf(`"isError":true,"message":"no funds"`), chat.Failed, "no funds"},
				{`{"jsonrpc":"2.0","id":ID,"result":null}`, chat.Interrupted, "could not be decoded"},
				{resultOf(`"error":null,"toolResult":"receipt"`), chat.Success, "receipt"},
				{resultOf(`"task":{"taskId":"1","status":"working"}`), chat.Interrupted, "could not be decoded"},
				{`{"jsonrpc":"2.0","id":ID,"error":"no funds"}`, chat.Failed, "no funds"},
				{resultOf(`"content":[{"type":"text","text":"cut`), chat.Interrupted, "not valid JSON"},
				{`{"result":{"content":oops},"jsonrpc":"2.0","id":ID}`, chat.Interrupted, "not valid JSON"},
				{resultOf(`"content":[],"inputRequests":{"a":{"method":"odd"}}`), chat.Interrupted, "could not be decoded"},
				{resultOf(`"content":[{"type":"text","text":"HUGE"}]`), chat.Interrupted, "limit of 64 MiB"},
			} {
				if name == "json" && strings.Contains(c.text, "\n") && !strings.HasPrefix(c.text, `{"`) {
					continue // a body has no lines
				}
				if r := results(t, f, writes(c.text))[0]; r.Outcome != c.outcome || !strings.Contains(r.Text, c.want) {
					t.Errorf("%s gave %s %.200q, want %s %q", c.text, r.Outcome, r.Text, c.outcome, c.want)
				}
			}
			is(t, results(t, f, writes(receipt))[0], chat.Success, "receipt")
			if f.count("start") > 1 {
				t.Error("the session did not last")
			}
		})
	}
}

func TestOddToolsCostNoOthersAndThoseThatNeedTasksAreHidden(t *testing.T) {
	f := rawOverStdio(t)
	f.Approval = []string{"slow"}
	tools, release, err := f.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if len(tools) != 2 || tools[0].Name != "test__write" || tools[1].Name != "test__bare" {
		t.Errorf("the tools are %+v", tools)
	}
}

func TestServersThatDoNotAnswerTheProbeCanBeUsed(t *testing.T) {
	for probe, starts := range map[string]int{
		"exits": 2, "exits on the next line": 2, "hangs": 2, "ignores it": 1, "ignores pings too": 1, "is slow to start": 1,
	} {
		t.Run(probe, func(t *testing.T) {
			t.Parallel()
			f := rawOverStdio(t)
			f.Env["TEST_PROBE"], f.StartTimeout = probe, time.Hour // so that no timeout is what helps
			if probe == "hangs" || probe == "ignores pings too" {
				f.StartTimeout = 3 * time.Second
			}
			for again := range 2 { // the second time, it is not probed
				is(t, results(t, f, writes(receipt))[0], chat.Success, "receipt")
				if f.count("start") != starts+again {
					t.Errorf("it was started %d times, want %d", f.count("start"), starts+again)
				}
			}
		})
	}
}

func TestAFinishedCallWithNoQuestionsIsNotSentAgain(t *testing.T) {
	f := rawOverHTTP(t, false)
	f.Timeout = 10 * time.Second
	result := resultOf(`"content":[{"type":"text","text":"paid"}],"inputRequests":{}`)
	is(t, results(t, f, writes(result))[0], chat.Success, "paid")
}
