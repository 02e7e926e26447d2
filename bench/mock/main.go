// Command mock serves scripted chat completions on loopback, over HTTP/1.1 and over TLS with HTTP/2.
// It prints both URLs and writes its certificate to the file named by its argument.
package main

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/errand-go/errand/bench/workload"
)

const (
	head  = `{"id":"chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT","object":%q,"created":1741569952,"model":"mock-2025-04-14","service_tier":"default","system_fingerprint":"fp_fc9f1d7035",`
	usage = `"usage":{"prompt_tokens":900,"completion_tokens":40,"total_tokens":940,"prompt_tokens_details":{"cached_tokens":0,"audio_tokens":0},"completion_tokens_details":{"reasoning_tokens":0,"audio_tokens":0,"accepted_prediction_tokens":0,"rejected_prediction_tokens":0}}}`
)

type turn struct {
	whole   []byte
	events  [][]byte
	burst   []byte
	results int // tool results the request must carry
}

func q(s string) []byte { return workload.Must(json.Marshal(s)) }

func render(r workload.Reply) (t turn) {
	event := func(rest string) {
		t.events = append(t.events, fmt.Appendf(nil, "data: "+head+"%s\n\n", "chat.completion.chunk", rest))
	}
	delta := func(d, finish string) {
		event(`"choices":[{"index":0,"delta":{` + d + `},"logprobs":null,"finish_reason":` + finish + `}],"usage":null}`)
	}
	delta(`"role":"assistant","content":""`, "null")
	for _, d := range r.Deltas {
		delta(`"content":`+string(q(d)), "null")
	}
	var calls []string
	for i, c := range r.Calls {
		calls = append(calls,
			fmt.Sprintf(`{"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}`, c.ID, c.Name, q(c.Args)))
		delta(fmt.Sprintf(`"tool_calls":[{"index":%d,"id":%q,"type":"function","function":{"name":%q,"arguments":""}}]`,
			i, c.ID, c.Name), "null")
		for a := c.Args; a != ""; a = a[min(8, len(a)):] {
			delta(fmt.Sprintf(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, q(a[:min(8, len(a))])), "null")
		}
	}
	body, finish := `"content":`+string(q(r.Text())), `"stop"`
	if calls != nil {
		body, finish = `"content":null,"tool_calls":[`+strings.Join(calls, ",")+`]`, `"tool_calls"`
	}
	delta("", finish)
	event(`"choices":[],` + usage)
	t.events = append(t.events, []byte("data: [DONE]\n\n"))
	t.burst = bytes.Join(t.events, nil)
	t.whole = fmt.Appendf(nil,
		head+`"choices":[{"index":0,"message":{"role":"assistant",%s,"refusal":null,"annotations":[]},"logprobs":null,"finish_reason":%s}],`+usage, "chat.completion", body, finish)
	return t
}

func main() {
	scripts := map[string][]turn{}
	for name, replies := range workload.Scripts {
		results := 0
		for _, r := range replies {
			t := render(r)
			t.results = results
			results += len(r.Calls)
			scripts[name] = append(scripts[name], t)
		}
	}
	var requests, received atomic.Int64
	pool := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	http.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, requests.Swap(0), received.Swap(0))
	})
	http.HandleFunc("POST /chat/completions", func(w http.ResponseWriter, r *http.Request) {
		buf := pool.Get().(*bytes.Buffer)
		defer pool.Put(buf)
		buf.Reset()
		if _, err := buf.ReadFrom(r.Body); err != nil {
			return
		}
		b := buf.Bytes()
		received.Add(int64(len(b)))
		_, model, _ := bytes.Cut(b, []byte(`"model":"`))
		model, _, _ = bytes.Cut(model, []byte(`"`))
		script, n := scripts[string(model)], bytes.Count(b, []byte(`role":"assistant"`))
		sampled := requests.Add(1)%50 == 1 // full validation is slow, so only some requests get it
		if n >= len(script) || bytes.Count(b, []byte(`role":"tool"`)) != script[n].results ||
			r.Header.Get("Authorization") != "Bearer mock" || sampled && !json.Valid(b) {
			http.Error(w, `{"error":{"message":"off script"}}`, http.StatusBadRequest)
			return
		}
		if !bytes.Contains(b, []byte(`stream":true`)) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(script[n].whole)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = w.Write(script[n].burst)
	})
	h2 := httptest.NewUnstartedServer(http.DefaultServeMux)
	h2.EnableHTTP2 = true
	h2.StartTLS()
	workload.Check(os.WriteFile(os.Args[1], pem.EncodeToMemory(&pem.Block{
		Type: "CERTIFICATE", Bytes: h2.Certificate().Raw,
	}), 0o600))
	fmt.Println(httptest.NewServer(http.DefaultServeMux).URL, h2.URL)
	select {}
}
