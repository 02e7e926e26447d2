package google

import (
	"bufio"
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

// A response is a whole reply or one event of a stream.
type response struct {
	Candidates []struct {
		Content struct {
			Parts []incomingPart `json:"parts"`
		} `json:"content"`
		FinishReason      string `json:"finishReason"`
		FinishMessage     string `json:"finishMessage"`
		ContinuationToken string `json:"continuationToken"`
	} `json:"candidates"`
	Feedback struct {
		Reason  string `json:"blockReason"`
		Message string `json:"blockReasonMessage"`
	} `json:"promptFeedback"`
	Usage usage          `json:"usageMetadata"`
	Model string         `json:"modelVersion"`
	Error jsontext.Value `json:"error"`
}

// An incomingPart is a part that knows where its text stood.
type incomingPart struct {
	part
	Span wire.Span `json:"text"`
}

// In a stream the counts are running totals.
type usage struct {
	Prompt     int `json:"promptTokenCount"`
	ToolPrompt int `json:"toolUsePromptTokenCount"`
	Cached     int `json:"cachedContentTokenCount"`
	// These grow from one event to the next.
	Candidates wire.Span `json:"candidatesTokenCount"`
	Thoughts   wire.Span `json:"thoughtsTokenCount"`
	Total      wire.Span `json:"totalTokenCount"`
}

func (u *usage) total() chat.Usage {
	candidates, _ := strconv.Atoi(wire.Text(u.Candidates.Value)) // either may be absent
	thoughts, _ := strconv.Atoi(wire.Text(u.Thoughts.Value))
	return chat.Usage{
		InputTokens: u.Prompt + u.ToolPrompt, OutputTokens: candidates + thoughts, CacheReadTokens: u.Cached,
		ReasoningTokens: thoughts,
	}
}

// A gatherer joins responses into a reply.
type gatherer struct {
	chat.Reply
	emit     func(chat.Delta)
	run      strings.Builder // unsigned text that is not yet a part
	runKind  chat.Kind
	token    string
	answered bool
	finished bool

	template wire.Template
	matched  []byte // the last event, if it matched the template: its usage has not been read
}

func (*api) Decode(data []byte) (*chat.Reply, error) {
	g := gatherer{emit: func(chat.Delta) {}}
	if err := g.add(data); err != nil {
		return &g.Reply, err
	}
	if !g.answered && !g.finished && g.Usage == (chat.Usage{}) {
		return nil, wire.ErrNoReply
	}
	return g.result(), nil
}

func (*api) Stream(r *bufio.Reader, emit func(chat.Delta)) (*chat.Reply, error) {
	g := gatherer{emit: emit}
	for events := (wire.Events{R: r}); ; {
		data, err := events.Next()
		if text, ok := g.template.Match(data); ok {
			g.write(text)
			g.matched = append(g.matched[:0], data...)
			continue
		}
		g.countMatched()
		if err == nil {
			err = g.add(data)
		}
		switch _, reported := errors.AsType[*wire.Failure](err); {
		case reported:
			return &g.Reply, err
		case err != nil && g.finished: // the last usage can follow the reason
			return g.result(), nil
		case err != nil:
			return &g.Reply, wire.Broken(err)
		}
	}
}

func (g *gatherer) add(data []byte) error {
	if jsontext.Value(data).Kind() == '[' { // errors are sometimes in a list
		var list []jsontext.Value
		if err := wire.Unmarshal(data, &list); err != nil {
			return err
		}
		for _, v := range list {
			if err := g.addObject(v); err != nil {
				return err
			}
		}
		return nil
	}
	return g.addObject(data)
}

func (g *gatherer) addObject(data []byte) error {
	g.template.Forget()
	var res response
	if err := wire.Unmarshal(data, &res); err != nil {
		return err
	}
	if wire.IsError(res.Error) {
		return wire.ParseFailure(data)
	}
	g.Model, g.Usage = cmp.Or(res.Model, g.Model), cmp.Or(res.Usage.total(), g.Usage)
	if f := res.Feedback; f.Reason != "" {
		g.finish(chat.Refused, f.Reason, f.Message)
	}
	if len(res.Candidates) == 0 {
		return nil
	}
	c := res.Candidates[0]
	g.answered, g.token = true, cmp.Or(c.ContinuationToken, g.token)
	for _, p := range c.Content.Parts {
		if wire.Present(p.Span.Value) {
			p.Text = new(wire.Text(p.Span.Value))
		}
		if joined := g.addPart(p.part); joined && len(c.Content.Parts) == 1 {
			g.template.Learn(data, p.Span, res.Usage.Candidates, res.Usage.Thoughts, res.Usage.Total)
		}
	}
	if c.FinishReason != "" && c.FinishReason != "FINISH_REASON_UNSPECIFIED" {
		g.finish(stop(c.FinishReason), c.FinishReason, c.FinishMessage)
	}
	return nil
}

// countMatched reads the usage of the last of a series of matching events, which covers them all.
func (g *gatherer) countMatched() {
	if len(g.matched) == 0 {
		return
	}
	var res response
	if wire.Unmarshal(g.matched, &res) == nil {
		g.Usage = cmp.Or(res.Usage.total(), g.Usage)
	}
	g.matched = g.matched[:0]
}

// finish notes a reason for stopping. One that means failure is not undone by a later one.
func (g *gatherer) finish(s chat.Stop, reason, message string) {
	if g.Stop != chat.Done {
		return
	}
	g.finished, g.Stop, g.Detail = true, s, strings.TrimSuffix(reason+": "+message, ": ")
}

func stop(reason string) chat.Stop {
	switch {
	case reason == "CONTINUATION":
		return chat.Paused
	case wire.ContainsAny(reason, "MODEL_ARMOR", "ESCALATION", "IMAGE", "LANGUAGE", "OTHER", "PUP_"):
		return chat.Refused
	}
	return wire.Stop(reason)
}

// addPart reports whether the part was text that the next may be joined to.
func (g *gatherer) addPart(in part) (joined bool) {
	p, native := chat.Part{Kind: chat.KindOpaque}, in.Native
	switch {
	case in.Call != nil:
		p = wire.CallPart(in.Call.ID, in.Call.Name, in.Call.Args)
	case in.Text != nil && *in.Text != "":
		p = chat.TextPart(*in.Text)
		if in.Thought {
			p.Kind = chat.KindReasoning
		}
		if native == nil { // only unsigned text may be joined
			if g.runKind != p.Kind {
				g.endRun()
			}
			g.runKind = p.Kind
			g.write(p.Text)
			return true
		}
		g.emit(chat.Delta{Kind: p.Kind, Text: p.Text})
	case in.Inline != nil && !in.Thought:
		p = chat.Part{Kind: chat.KindFile, File: &chat.File{MediaType: in.Inline.MIMEType, Data: in.Inline.Data}}
		if native == nil {
			native = jsontext.Value("{}")
		}
	case native == nil && in.Inline == nil && in.Remote == nil:
		return false
	default: // an unknown part, or an empty one that carries a signature
		native, _ = wire.Marshal(&in)
	}
	if native != nil {
		p.Native = &chat.Native{Provider: provider, Data: []byte(native)}
	}
	g.endRun()
	g.Parts = append(g.Parts, p)
	return false
}

func (g *gatherer) write(text string) {
	g.run.WriteString(text)
	g.emit(chat.Delta{Kind: g.runKind, Text: text})
}

func (g *gatherer) endRun() {
	if g.run.Len() > 0 {
		g.Parts = append(g.Parts, chat.Part{Kind: g.runKind, Text: g.run.String()})
		g.run.Reset()
	}
}

// result returns the reply. If it is paused, its Detail is the token with which to go on.
func (g *gatherer) result() *chat.Reply {
	g.endRun()
	if g.Stop == chat.Paused && g.token == "" {
		g.Stop = chat.CutOff
	} else if g.Stop == chat.Paused {
		g.Detail = g.token
	}
	return new(g.Reply)
}
