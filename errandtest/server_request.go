package errandtest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
)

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
		MaxTokens: cmp.Or(in.MaxCompletionTokens, in.MaxTokens), Temperature: in.Temperature, TopP: in.TopP, Stop: in.Stop,
		Reasoning: in.ReasoningEffort,
	}}
	for _, t := range in.Tools {
		req.Tools = append(req.Tools, chat.ToolSpec{
			Name: t.Function.Name, Description: t.Function.Description, Schema: t.Function.Parameters,
		})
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
				msg.Parts = append(msg.Parts, chat.Part{
					Kind: chat.KindCall, Call: &chat.Call{ID: c.ID, Name: c.Function.Name, Args: args},
				})
				results.Parts = append(results.Parts, chat.Part{Kind: chat.KindResult, Result: open[c.ID]})
			}
			req.Messages = append(req.Messages, msg)
			if len(open) > 0 {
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
