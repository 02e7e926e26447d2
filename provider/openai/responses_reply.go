package openai

import (
	"bufio"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

type response struct {
	Model      string           `json:"model"`
	Status     string           `json:"status"`
	Store      bool             `json:"store"`
	Output     []jsontext.Value `json:"output"`
	Error      jsontext.Value   `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input         int          `json:"input_tokens"`
		Output        int          `json:"output_tokens"`
		InputDetails  tokenDetails `json:"input_tokens_details"`
		OutputDetails tokenDetails `json:"output_tokens_details"`
	} `json:"usage"`
}

type outputItem struct {
	Type      string         `json:"type"`
	Native    itemNative     `json:",embed"`
	CallID    string         `json:"call_id"`
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
	Encrypted string         `json:"encrypted_content"`
	Summary   []outputBlock  `json:"summary"`
	Content   []outputBlock  `json:"content"`
}

type outputBlock struct {
	Text    string `json:"text"`
	Refusal string `json:"refusal"`
}

func joinText(blocks []outputBlock, sep string) string {
	texts := make([]string, len(blocks))
	for i, b := range blocks {
		texts[i] = b.Text
	}
	return strings.Join(texts, sep)
}

func (a *responsesAPI) Decode(data []byte) (*chat.Reply, error) {
	var res response
	if err := wire.Unmarshal(data, &res); err != nil {
		return nil, err
	}
	if res.Output == nil && res.Status != "failed" && res.Status != "incomplete" && !wire.IsError(res.Error) {
		return nil, wire.ErrNoReply
	}
	return a.reply(&res)
}

func (a *responsesAPI) Stream(r *bufio.Reader, emit func(chat.Delta)) (*chat.Reply, error) {
	events := wire.Events{R: r}
	var template wire.Template
	var kind chat.Kind
	done := map[int]jsontext.Value{} // their reasoning differs from the last event's, and is the one to keep
	for {
		data, err := events.Next()
		if text, ok := template.Match(data); ok {
			emit(chat.Delta{Kind: kind, Text: text})
			continue
		}
		var e struct {
			Type         string         `json:"type"`
			Delta        wire.Span      `json:"delta"`
			Sequence     wire.Span      `json:"sequence_number"`
			Obfuscation  wire.Span      `json:"obfuscation"`
			OutputIndex  *int           `json:"output_index"`
			SummaryIndex int            `json:"summary_index"`
			Item         jsontext.Value `json:"item"`
			Response     response       `json:"response"`
			Error        jsontext.Value `json:"error"`
		}
		if err == nil {
			err = wire.Unmarshal(data, &e)
		}
		if err != nil {
			return nil, wire.Broken(err)
		}
		if e.Type == "error" || wire.IsError(e.Error) {
			return nil, wire.ParseFailure(data)
		}
		switch name := strings.TrimPrefix(e.Type, "response."); name {
		case "output_text.delta", "reasoning_summary_text.delta", "reasoning_text.delta":
			kind = chat.KindReasoning
			if name == "output_text.delta" {
				kind = chat.KindText
			}
			emit(chat.Delta{Kind: kind, Text: wire.Text(e.Delta.Value)})
			template.Learn(data, e.Delta, e.Sequence, e.Obfuscation)
		case "reasoning_summary_part.added":
			if e.SummaryIndex > 0 {
				emit(chat.Delta{Kind: chat.KindReasoning, Text: "\n\n"})
			}
		case "output_item.done":
			done[*cmp.Or(e.OutputIndex, new(len(done)))] = e.Item
		case "completed", "incomplete", "failed", "done":
			res := &e.Response
			if name != "done" {
				res.Status = cmp.Or(res.Status, name)
			}
			if len(done) < len(res.Output) { // an item that was cut off is only here
				for i, item := range res.Output {
					if done[i] == nil {
						done[i] = item
					}
				}
			}
			res.Output = nil
			for _, i := range slices.Sorted(maps.Keys(done)) {
				res.Output = append(res.Output, done[i])
			}
			return a.reply(res)
		}
	}
}

func (a *responsesAPI) reply(res *response) (*chat.Reply, error) {
	u := res.Usage
	r := &chat.Reply{Model: res.Model, Detail: cmp.Or(res.Incomplete.Reason, res.Status), Usage: chat.Usage{
		InputTokens: u.Input, OutputTokens: u.Output, ReasoningTokens: u.OutputDetails.Reasoning,
		CacheReadTokens: u.InputDetails.Cached, CacheWriteTokens: u.InputDetails.CacheWrite,
	}}
	switch {
	case wire.IsError(res.Error):
		return r, wire.ParseFailure(res.Error)
	case slices.Contains([]string{"failed", "cancelled", "queued", "in_progress"}, res.Status):
		return r, &chat.Error{Kind: chat.Transient, Message: "the response's status is " + res.Status}
	case res.Status == "incomplete" && res.Incomplete.Reason == "":
		r.Stop = chat.CutOff
	default:
		r.Stop = cmp.Or(wire.Stop(res.Incomplete.Reason), wire.Stop(res.Status))
	}
	for _, raw := range res.Output {
		var item outputItem
		// An item of an unknown type may use the same names in its own way.
		if err := wire.Unmarshal(raw, &item); err != nil {
			var o wire.Object
			if wire.Unmarshal(raw, &o) != nil ||
				slices.Contains([]string{"message", "function_call", "reasoning"}, wire.Text(o.Get("type"))) {
				return r, err
			}
			item.Type = "unknown"
		}
		p, keep := chat.Part{Kind: chat.KindOpaque}, []byte(raw)
		switch item.Type {
		case "":
			continue
		case "message":
			p = chat.TextPart(joinText(item.Content, ""))
			keep, _ = wire.Marshal(&item.Native)
			for _, b := range item.Content {
				if b.Refusal != "" {
					r.Stop, r.Detail = chat.Refused, b.Refusal
				}
			}
		case "function_call":
			p = wire.CallPart(item.CallID, item.Name, []byte(wire.Text(item.Arguments)))
			keep, _ = wire.Marshal(&item.Native)
		case "reasoning":
			p = chat.Part{Kind: chat.KindReasoning, Text: joinText(item.Summary, "\n\n") + joinText(item.Content, "")}
			keep = nil
			if item.Encrypted != "" || len(item.Content) > 0 || res.Store { // or the server could not find it again
				keep = asInput(raw)
			}
		}
		if keep != nil {
			p.Native = &chat.Native{Provider: a.identity, Data: keep}
		}
		r.Parts = append(r.Parts, p)
	}
	return r, nil
}

// asInput returns a decoded reasoning item in the form that a request takes.
func asInput(item jsontext.Value) []byte {
	var o wire.Object
	_ = wire.Unmarshal(item, &o)
	o = slices.DeleteFunc(o, func(m wire.Member) bool { return m.Name == "status" || !wire.Present(m.Value) })
	if o.Get("summary") == nil {
		o.Set("summary", jsontext.Value("[]"))
	}
	return o.JSON()
}
