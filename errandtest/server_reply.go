package errandtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"

	"github.com/errand-go/errand/chat"
)

// A completionWriter writes the answer to one request.
type completionWriter struct {
	w       http.ResponseWriter
	model   string
	stream  bool
	started bool // an event has been sent
	// How much the model has streamed.
	text, reasoning int
}

type completionBody struct {
	Object  string             `json:"object"`
	Model   string             `json:"model"`
	Choices []completionChoice `json:"choices"`
	Usage   json.RawMessage    `json:"usage,omitempty"`
}

type completionChoice struct {
	Index        int                `json:"index"`
	Message      *completionMessage `json:"message,omitempty"`
	Delta        *completionMessage `json:"delta,omitempty"`
	FinishReason string             `json:"finish_reason,omitempty"`
}

type completionMessage struct {
	Role      string           `json:"role"`
	Content   string           `json:"content,omitempty"`
	Reasoning string           `json:"reasoning_content,omitempty"`
	Refusal   string           `json:"refusal,omitempty"`
	ToolCalls []completionCall `json:"tool_calls,omitempty"`
}

type completionError struct {
	Message string `json:"message"`
	Code    string `json:"code"`
	Status  int    `json:"status_code"`
	Window  int    `json:"n_ctx,omitzero"`
}

func (o *completionWriter) event(v any) {
	o.w.Header().Set("Content-Type", "text/event-stream")
	o.started = true
	data, _ := json.Marshal(v)
	fmt.Fprintf(o.w, "data: %s\n\n", data)
	_ = http.NewResponseController(o.w).Flush() // the client may have left
}

func (o *completionWriter) whole(status int, v any) {
	o.w.Header().Set("Content-Type", "application/json")
	o.w.WriteHeader(status)
	_ = json.NewEncoder(o.w).Encode(v) // the client may have left
}

func (o *completionWriter) chunk(m completionMessage, finish string) {
	m.Role = "assistant"
	o.event(completionBody{
		Object: "chat.completion.chunk", Model: o.model, Choices: []completionChoice{{Delta: &m, FinishReason: finish}},
	})
}

func (o *completionWriter) delta(d chat.Delta) {
	if d.Kind == chat.KindReasoning {
		o.reasoning += len(d.Text)
		o.chunk(completionMessage{Reasoning: d.Text}, "")
	} else {
		o.text += len(d.Text)
		o.chunk(completionMessage{Content: d.Text}, "")
	}
}

func (o *completionWriter) finish(r *chat.Reply, withUsage bool) {
	m, finish := completionMessage{Role: "assistant", Content: r.Message().Text()}, "stop"
	for _, p := range r.Parts {
		if p.Kind == chat.KindReasoning {
			m.Reasoning += p.Text
		} else if p.Call != nil {
			c := completionCall{Index: len(m.ToolCalls), ID: p.Call.ID, Type: "function"}
			c.Function.Name, c.Function.Arguments = p.Call.Name, cmp.Or(p.Call.Malformed, string(p.Call.Args))
			m.ToolCalls = append(m.ToolCalls, c)
			finish = "tool_calls"
		}
	}
	switch r.Stop {
	case chat.CutOff:
		finish = "length"
	case chat.Refused:
		m.Refusal, finish = r.Detail, "content_filter"
	case chat.Malformed:
		o.report(completionError{Status: http.StatusBadRequest, Code: "tool_use_failed", Message: r.Detail})
		return
	}
	u := r.Usage
	usage := fmt.Appendf(nil, `{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
		`"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d},"completion_tokens_details":{"reasoning_tokens":%d}}`,
		u.InputTokens, u.OutputTokens, u.InputTokens+u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.ReasoningTokens)
	o.model = cmp.Or(r.Model, o.model)
	if !o.stream {
		o.whole(http.StatusOK, completionBody{
			"chat.completion", o.model, []completionChoice{{Message: &m, FinishReason: finish}}, usage,
		})
		return
	}
	m.Content = m.Content[min(o.text, len(m.Content)):]
	m.Reasoning = m.Reasoning[min(o.reasoning, len(m.Reasoning)):]
	o.chunk(m, finish)
	if withUsage {
		o.event(completionBody{"chat.completion.chunk", o.model, []completionChoice{}, usage})
	}
	_, _ = io.WriteString(o.w, "data: [DONE]\n\n")
}

var completionErrors = map[chat.ErrorKind]struct {
	status int
	code   string
}{
	chat.Transient:   {http.StatusInternalServerError, "server_error"},
	chat.RateLimited: {http.StatusTooManyRequests, "rate_limit_exceeded"},
	chat.Quota:       {http.StatusTooManyRequests, "insufficient_quota"},
	chat.Setup:       {http.StatusUnauthorized, "invalid_api_key"},
	chat.Overflow:    {http.StatusBadRequest, "context_length_exceeded"},
	chat.BadFile:     {http.StatusUnsupportedMediaType, "unsupported_file"},
	chat.Invalid:     {http.StatusBadRequest, "invalid_request_error"},
}

func (o *completionWriter) fail(err error) {
	e, ok := errors.AsType[*chat.Error](err)
	if !ok {
		e = &chat.Error{Kind: chat.Invalid, Message: err.Error()}
	}
	if e.Kind == chat.Transient && e.Status == 0 {
		o.breakOff(errors.Is(e, io.ErrUnexpectedEOF))
		return
	}
	if e.RetryAfter > 0 {
		o.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(e.RetryAfter.Seconds()))))
		o.w.Header().Set("Retry-After-Ms", strconv.FormatFloat(e.RetryAfter.Seconds()*1000, 'f', -1, 64))
	}
	usual := completionErrors[e.Kind]
	status := cmp.Or(e.Status, usual.status, http.StatusBadRequest)
	o.report(completionError{Status: status, Code: usual.code, Message: e.Message, Window: e.Window})
}

func (o *completionWriter) report(e completionError) {
	e.Message = cmp.Or(e.Message, http.StatusText(e.Status))
	body := map[string]completionError{"error": e}
	if o.started {
		o.event(body)
	} else {
		o.whole(e.Status, body)
	}
}

func (o *completionWriter) breakOff(cleanly bool) {
	switch {
	case !cleanly:
		panic(http.ErrAbortHandler)
	case o.stream:
		o.chunk(completionMessage{}, "")
	default:
		o.w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(o.w, `{"choices":[`)
	}
}
