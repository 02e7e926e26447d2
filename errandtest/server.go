package errandtest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/errand-go/errand/chat"
)

// Handler returns a Chat Completions server, streamed and plain, that answers with model.
// It serves any path that ends in /chat/completions.
//
// Like a real server, it answers 400 to a call without its result, a result without its
// call, and arguments that are not a JSON object. A [*chat.Error] from the model becomes
// the matching status, error body and Retry-After; once deltas have been sent, it becomes
// an error event. A [chat.Transient] error without a status drops the connection or, if it
// wraps [io.ErrUnexpectedEOF], ends the reply cleanly but unfinished.
//
// The wire has no outcomes: a result framed as {"error": …} reaches the model as
// [chat.Failed], and any other as [chat.Success].
func Handler(model chat.Model) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out := &completionWriter{w: w}
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/chat/completions") {
			out.fail(&chat.Error{Kind: chat.Setup, Status: http.StatusNotFound, Message: "want POST …/chat/completions"})
			return
		}
		var in completionRequest
		var req *chat.Request
		// Reading to the end lets the server notice a client that leaves.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 256<<20))
		if err == nil {
			err = json.Unmarshal(body, &in)
		}
		if err == nil {
			req, err = in.request()
		}
		if err != nil {
			out.fail(&chat.Error{Kind: chat.Invalid, Message: err.Error()})
			return
		}
		out.model, out.stream = in.Model, in.Stream
		if in.Stream {
			req.OnDelta = out.delta
		}
		if reply, err := model.Reply(r.Context(), req); err != nil {
			out.fail(err)
		} else {
			out.finish(reply, in.StreamOptions.IncludeUsage)
		}
	})
}

type completionRequest struct {
	Model    string `json:"model"`
	Messages []struct {
		Role       string           `json:"role"`
		Content    json.RawMessage  `json:"content"`
		Reasoning  string           `json:"reasoning_content"`
		ToolCalls  []completionCall `json:"tool_calls"`
		ToolCallID string           `json:"tool_call_id"`
	} `json:"messages"`
	Tools []struct {
		Function struct {
			Name        string          `json:"name"`
			Description string          `json:"description"`
			Parameters  json.RawMessage `json:"parameters"`
		} `json:"function"`
	} `json:"tools"`
	ResponseFormat struct {
		JSONSchema struct {
			Schema json.RawMessage `json:"schema"`
		} `json:"json_schema"`
	} `json:"response_format"`
	Stream        bool `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int      `json:"max_tokens"`
	MaxCompletionTokens int      `json:"max_completion_tokens"`
	Temperature         *float64 `json:"temperature"`
	TopP                *float64 `json:"top_p"`
	Stop                []string `json:"stop"`
	ReasoningEffort     string   `json:"reasoning_effort"`
}

type completionCall struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// request checks the history and translates the request.
func (in *completionRequest) request() (*chat.Request, error) {
	if len(in.Messages) == 0 {
		return nil, errors.New("messages is empty")
	}
	req := &chat.Request{Output: in.ResponseFormat.JSONSchema.Schema, Settings: chat.Settings{
		MaxTokens: cmp.Or(in.MaxCompletionTokens, in.MaxTokens), Temperature: in.Temperature, TopP: in.TopP, Stop: in.Stop, Reasoning: in.ReasoningEffort,
	}}
	for _, t := range in.Tools {
		req.Tools = append(req.Tools, chat.ToolSpec{Name: t.Function.Name, Description: t.Function.Description, Schema: t.Function.Parameters})
	}
	open := map[string]*chat.Result{}
	for i, m := range in.Messages {
		parts, err := contentParts(m.Content)
		if err != nil {
			return nil, fmt.Errorf("messages[%d].content: %w", i, err)
		}
		msg := chat.Message{Role: chat.Role(m.Role), Parts: parts}
		if len(open) > 0 && m.Role != "tool" {
			return nil, fmt.Errorf("messages[%d]: %d of the calls before it have no result", i, len(open))
		}
		switch m.Role {
		case "system", "developer":
			req.Instructions = strings.TrimPrefix(req.Instructions+"\n\n", "\n\n") + msg.Text()
		case "user":
			req.Messages = append(req.Messages, msg)
		case "tool":
			r := open[m.ToolCallID]
			if r == nil {
				return nil, fmt.Errorf("messages[%d]: no call %q waits for a result", i, m.ToolCallID)
			}
			delete(open, m.ToolCallID)
			unframe(r, msg.Text())
		case "assistant":
			if m.Reasoning != "" {
				msg.Parts = slices.Insert(msg.Parts, 0, chat.Part{Kind: chat.KindReasoning, Text: m.Reasoning})
			}
			results := chat.Message{Role: chat.Tool}
			for _, c := range m.ToolCalls {
				args := bytes.TrimSpace([]byte(c.Function.Arguments))
				if !json.Valid(args) || args[0] != '{' {
					return nil, fmt.Errorf("messages[%d]: the arguments of call %q are not a JSON object", i, c.ID)
				}
				if c.ID == "" || open[c.ID] != nil {
					return nil, fmt.Errorf("messages[%d]: the call id %q is empty or repeated", i, c.ID)
				}
				open[c.ID] = &chat.Result{CallID: c.ID, Name: c.Function.Name}
				msg.Parts = append(msg.Parts, chat.Part{Kind: chat.KindCall, Call: &chat.Call{ID: c.ID, Name: c.Function.Name, Args: args}})
				results.Parts = append(results.Parts, chat.Part{Kind: chat.KindResult, Result: open[c.ID]})
			}
			if req.Messages = append(req.Messages, msg); len(open) > 0 {
				req.Messages = append(req.Messages, results)
			}
		default:
			return nil, fmt.Errorf("messages[%d]: unknown role %q", i, m.Role)
		}
	}
	if len(open) > 0 {
		return nil, fmt.Errorf("%d of the last calls have no result", len(open))
	}
	return req, nil
}

func unframe(r *chat.Result, text string) {
	var frame struct {
		Error   string          `json:"error"`
		Details json.RawMessage `json:"details"`
	}
	r.Outcome, r.Text = chat.Success, text
	if strings.HasPrefix(text, `{"error":`) && json.Unmarshal([]byte(text), &frame) == nil {
		r.Outcome, r.Text, r.Details = chat.Failed, frame.Error, frame.Details
	}
}

func contentParts(content json.RawMessage) ([]chat.Part, error) {
	var text string
	if len(content) == 0 || json.Unmarshal(content, &text) == nil {
		return chat.UserMessage(text).Parts, nil
	}
	var blocks []struct {
		Type  string               `json:"type"`
		Text  string               `json:"text"`
		Image struct{ URL string } `json:"image_url"`
		File  struct {
			Name string `json:"filename"`
			Data string `json:"file_data"`
		} `json:"file"`
	}
	if err := json.Unmarshal(content, &blocks); err != nil {
		return nil, err
	}
	var parts []chat.Part
	for _, b := range blocks {
		if b.Type == "text" {
			parts = append(parts, chat.TextPart(b.Text))
			continue
		}
		f := &chat.File{Name: b.File.Name, URL: cmp.Or(b.Image.URL, b.File.Data)}
		if f.URL == "" {
			return nil, fmt.Errorf("blocks of type %q are not supported", b.Type)
		}
		if mediaType, encoded, ok := strings.Cut(strings.TrimPrefix(f.URL, "data:"), ";base64,"); ok {
			data, err := base64.StdEncoding.DecodeString(encoded)
			if err != nil {
				return nil, err
			}
			f.MediaType, f.Data, f.URL = mediaType, data, ""
		}
		parts = append(parts, chat.Part{Kind: chat.KindFile, File: f})
	}
	return parts, nil
}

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
	Error struct {
		Message string `json:"message"`
		Code    string `json:"code"`
		Status  int    `json:"status_code"`
	} `json:"error"`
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
	o.event(completionBody{Object: "chat.completion.chunk", Model: o.model, Choices: []completionChoice{{Delta: &m, FinishReason: finish}}})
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
			m.ToolCalls, finish = append(m.ToolCalls, c), "tool_calls"
		}
	}
	switch r.Stop {
	case chat.CutOff:
		finish = "length"
	case chat.Refused:
		m.Refusal, finish = r.Detail, "content_filter"
	case chat.Malformed:
		o.report(http.StatusBadRequest, "tool_use_failed", r.Detail)
		return
	}
	u := r.Usage
	usage := fmt.Appendf(nil, `{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
		`"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d},"completion_tokens_details":{"reasoning_tokens":%d}}`,
		u.InputTokens, u.OutputTokens, u.InputTokens+u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.ReasoningTokens)
	o.model = cmp.Or(r.Model, o.model)
	if !o.stream {
		o.whole(http.StatusOK, completionBody{"chat.completion", o.model, []completionChoice{{Message: &m, FinishReason: finish}}, usage})
		return
	}
	m.Content, m.Reasoning = m.Content[min(o.text, len(m.Content)):], m.Reasoning[min(o.reasoning, len(m.Reasoning)):]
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
	o.report(cmp.Or(e.Status, usual.status, http.StatusBadRequest), usual.code, e.Message)
}

func (o *completionWriter) report(status int, code, message string) {
	var body completionError
	body.Error.Status, body.Error.Code, body.Error.Message = status, code, cmp.Or(message, http.StatusText(status))
	if o.started {
		o.event(body)
	} else {
		o.whole(status, body)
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
