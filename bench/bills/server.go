package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand-go/errand/bench/workload"
)

// A server is a fake Messages API for one run of one workload, which caches prefixes and keeps a bill.
type server struct {
	job     bool
	latency time.Duration

	mu        sync.Mutex
	cache     cache
	bill      float64
	calls     int
	contexts  []int // the size of each request that was not for a summary
	summaries int
	began     time.Time
	took      time.Duration
}

type content struct {
	Type  string          `json:"type"`
	Text  string          `json:"text,omitempty"`
	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
}

type message struct {
	ID      string    `json:"id"`
	Type    string    `json:"type"`
	Role    string    `json:"role"`
	Model   string    `json:"model"`
	Content []content `json:"content"`
	Stop    string    `json:"stop_reason"`
	Usage   usage     `json:"usage"`
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var req request
	err := json.NewDecoder(r.Body).Decode(&req)
	if err == nil && req.Stream {
		err = fmt.Errorf("the fake does not stream")
	}
	var reply *message
	if err == nil {
		reply, err = s.answer(&req)
	}
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"type":"error","error":{"type":"invalid_request_error","message":%q}}`, err)
		return
	}
	time.Sleep(s.latency)
	_ = json.NewEncoder(w).Encode(reply) // a client that is gone fails by itself
}

func (s *server) answer(req *request) (*message, error) {
	prefixes := req.prefixes()
	tokens := prefixes[len(prefixes)-1].tokens
	if tokens > workload.Window {
		return nil, fmt.Errorf("prompt is too long: %d tokens > %d maximum", tokens, workload.Window)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.began.IsZero() {
		s.began = now
	}
	s.took = now.Sub(s.began) + s.latency
	m := &message{ID: "msg", Type: "message", Role: "assistant", Model: workload.Claude, Stop: "end_turn"}
	if req.wantsSummary() {
		s.summaries++
		m.Content = []content{{Type: "text", Text: "<summary>" + workload.Prose(4000) + "</summary>"}}
	} else {
		s.contexts = append(s.contexts, tokens)
		m.Content = s.script(req)
	}
	if m.Content[0].Type == "tool_use" {
		m.Stop = "tool_use"
	}
	written, _ := json.Marshal(m.Content) // its inputs are valid
	m.Usage = s.cache.charge(prefixes, now, now.Add(s.latency))
	m.Usage.Output = len(written) / 4
	s.bill += m.Usage.price()
	return m, nil
}

// wantsSummary reports whether a request offers no tools, or ends a history by asking for a summary.
func (r *request) wantsSummary() bool {
	last := r.Messages[len(r.Messages)-1].Content
	text := last[len(last)-1].text("text")
	asks := strings.Contains(strings.ToLower(text), "summar") && !strings.Contains(text, workload.Prose(100))
	return len(r.Tools) == 0 || len(r.Messages) > 1 && asks
}

// delegations are the arguments of each system's tool for delegating.
var delegations = map[string]string{
	"task":          `{"subagent_type":"worker","description":"Check item %d."}`,
	"delegate_task": `{"agent_name":"worker","task":"Check item %d."}`,
	"worker":        `{"request":"Check item %d."}`,
}

// script has the job fetch many times. In the other workload a lead delegates, and each sibling fetches once.
func (s *server) script(req *request) (calls []content) {
	call := func(name, args string) content {
		s.calls++
		id := fmt.Sprintf("toolu_%024d", s.calls)
		return content{Type: "tool_use", ID: id, Name: name, Input: fmt.Appendf(nil, args, s.calls)}
	}
	if s.job && s.calls == workload.JobCalls || !s.job && len(req.Messages) > 1 {
		return []content{{Type: "text", Text: workload.Prose(200)}}
	}
	i := slices.IndexFunc(req.Tools, func(tool block) bool { return delegations[tool.text("name")] != "" })
	if i < 0 {
		return []content{call("fetch", `{"n":%d}`)}
	}
	for name := req.Tools[i].text("name"); len(calls) < workload.Siblings; {
		calls = append(calls, call(name, delegations[name]))
	}
	return calls
}
