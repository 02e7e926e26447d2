package openai

import (
	"bufio"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

// A completion gathers chunks into a reply.
type completion struct {
	identity string
	emit     func(chat.Delta) // nil for a plain reply
	reply    *chat.Reply

	text, reasoning, refusal strings.Builder
	native                   chatNative
	details                  []detail
	calls                    []partialCall
	finish                   string
	answered                 bool // a choice has come

	template wire.Template
	repeated chat.Kind // of the text in the template
	current  int       // the call that the last arguments went to
}

type partialCall struct {
	index    *int
	id, name string
	args     []byte
	extra    jsontext.Value
}

// A detail is an entry of reasoning_details, whose text may come in pieces.
type detail struct {
	wire.Object
	text []byte
}

func (a *chatAPI) Decode(data []byte) (*chat.Reply, error) {
	c := completion{identity: a.identity, reply: new(chat.Reply)}
	if err := c.add(data); err != nil {
		return c.reply, err
	}
	if !c.answered {
		return nil, wire.ErrNoReply
	}
	return c.result()
}

func (a *chatAPI) Stream(r *bufio.Reader, emit func(chat.Delta)) (*chat.Reply, error) {
	c := completion{identity: a.identity, emit: emit, reply: new(chat.Reply)}
	events := wire.Events{R: r}
	for {
		data, err := events.Next()
		if err == nil && string(data) == "[DONE]" {
			return c.result()
		}
		if text, ok := c.template.Match(data); ok {
			c.write(c.repeated, text)
			continue
		}
		if err == nil {
			err = c.add(data)
		}
		if _, reported := errors.AsType[*wire.Failure](err); reported {
			return c.reply, err
		}
		if err != nil && c.finish != "" { // only the usage can be missing
			return c.result()
		}
		if err != nil {
			return c.reply, wire.Broken(err)
		}
	}
}

func (c *completion) write(kind chat.Kind, text string) {
	if text == "" {
		return
	}
	switch kind {
	case chat.KindCall:
		c.calls[c.current].args = append(c.calls[c.current].args, text...)
		return
	case chat.KindText:
		c.text.WriteString(text)
	default:
		c.reasoning.WriteString(text)
	}
	if c.emit != nil {
		c.emit(chat.Delta{Kind: kind, Text: text})
	}
}

func (c *completion) add(data []byte) error {
	var ch chunk
	if err := wire.Unmarshal(data, &ch); err != nil {
		return err
	}
	c.template.Forget()
	c.reply.Model = cmp.Or(ch.Model, c.reply.Model)
	if u := cmp.Or(ch.Usage, ch.Groq.Usage); u != nil && *u != (chatUsage{}) {
		c.reply.Usage = u.usage()
	}
	if wire.IsError(ch.Error) || ch.Object == "error" {
		return wire.ParseFailure(data)
	}
	for i := range ch.Choices {
		choice := &ch.Choices[i]
		if choice.Index != 0 && len(ch.Choices) > 1 {
			continue
		}
		if wire.IsError(choice.Error) {
			return wire.ParseFailure(choice.Error)
		}
		d := choice.Delta
		if d == nil {
			d = new(delta)
		}
		if choice.Message != nil && (c.emit == nil || !c.answered && d.Content.Value == nil) {
			d = choice.Message
			for j := range d.ToolCalls { // each is whole, whatever its index says
				d.ToolCalls[j].Index = &j
			}
		}
		c.answered = true
		c.stopFor(choice.FinishReason)
		if wire.IsKnownFailure(choice.NativeReason) {
			c.stopFor(choice.NativeReason)
		}
		only, err := c.addDelta(d)
		if err != nil {
			return err
		}
		if c.emit != nil && len(ch.Choices) == 1 && choice.Message == nil {
			c.template.Learn(data, only, ch.Obfuscation)
		}
	}
	return nil
}

// stopFor notes a reason for stopping. One that means failure, or promises a call, is not undone by a later success.
func (c *completion) stopFor(reason string) {
	if reason != "" && wire.Stop(c.finish) == chat.Done &&
		(wire.Stop(reason) != chat.Done || !wire.PromisesCall(c.finish)) {
		c.finish = reason
	}
}

// addDelta adds d. If all that d held was one piece of text or arguments, it returns that.
func (c *completion) addDelta(d *delta) (only wire.Span, err error) {
	pieces := 0
	thought, field := d.ReasoningContent, "reasoning_content"
	if len(thought.Value) <= len(`""`) || thought.Value.Kind() != '"' {
		thought, field = d.Reasoning, "reasoning"
	} else if wire.Text(d.Reasoning.Value) != "" {
		pieces++ // the same text twice
	}
	if text := wire.Text(thought.Value); text != "" && thought.Value.Kind() == '"' {
		c.write(chat.KindReasoning, text)
		c.native.Field, c.repeated, only = field, chat.KindReasoning, thought
		pieces++
	}
	for _, o := range d.Details {
		if text := c.addDetail(o); c.native.Field == "" {
			c.write(chat.KindReasoning, text)
		}
	}
	if d.Content.Value.Kind() == '[' {
		err = c.addBlocks(chat.KindText, d.Content.Value)
		pieces += 2
	} else if text := wire.Text(d.Content.Value); text != "" {
		c.write(chat.KindText, text)
		c.repeated, only = chat.KindText, d.Content
		pieces++
	}
	c.refusal.WriteString(d.Refusal)
	if wire.Present(d.Extra) {
		c.native.Extra = d.Extra
	}
	if len(d.ToolCalls) == 0 && d.FunctionCall.Name+wire.Text(d.FunctionCall.Arguments.Value) != "" {
		d.ToolCalls = []callDelta{{Function: d.FunctionCall}}
	}
	c.calls = slices.Grow(c.calls, len(d.ToolCalls))
	for _, call := range d.ToolCalls {
		c.addCall(call)
		pieces++
		if call.Function.Name == "" {
			c.repeated, only = chat.KindCall, call.Function.Arguments
		}
	}
	if pieces != 1 || len(d.Details)+len(d.Refusal) > 0 {
		only = wire.Span{}
	}
	return only, err
}

// addBlocks adds content that is a list, in which Mistral nests its reasoning.
func (c *completion) addBlocks(kind chat.Kind, list jsontext.Value) error {
	var blocks []struct {
		Text     jsontext.Value `json:"text"`
		Thinking jsontext.Value `json:"thinking"`
	}
	if err := wire.Unmarshal(list, &blocks); err != nil {
		return err
	}
	for _, b := range blocks {
		c.write(kind, wire.Text(b.Text))
		if b.Thinking.Kind() != '[' || kind != chat.KindText {
			c.write(chat.KindReasoning, wire.Text(b.Thinking))
		} else if err := c.addBlocks(chat.KindReasoning, b.Thinking); err != nil {
			return err
		}
	}
	return nil
}

// textMember names the member of a detail that holds readable text, if it has one.
func textMember(o wire.Object) string {
	switch wire.Text(o.Get("type")) {
	case "reasoning.text":
		return "text"
	case "reasoning.summary":
		return "summary"
	}
	return ""
}

// addDetail adds an entry, or a streamed piece of the last one, and returns its text.
func (c *completion) addDetail(o wire.Object) string {
	member := textMember(o)
	text := wire.Text(o.Get(member))
	if n := len(c.details); c.emit != nil && n > 0 && member != "" {
		last := &c.details[n-1]
		if textMember(last.Object) == member && wire.Text(last.Get("index")) == wire.Text(o.Get("index")) {
			last.text = append(last.text, text...)
			for _, m := range o {
				if wire.Text(m.Value) != "" {
					last.Set(m.Name, m.Value)
				}
			}
			return text
		}
	}
	c.details = append(c.details, detail{o, []byte(text)})
	return text
}

func (c *completion) addCall(d callDelta) {
	i := len(c.calls) - 1
	for d.Index != nil && i >= 0 && (c.calls[i].index == nil || *c.calls[i].index != *d.Index) {
		i--
	}
	// Some servers give no index, or the same to every call. There a new id starts a new
	// call, and so does a name once the arguments are whole.
	args := wire.Text(d.Function.Arguments.Value)
	if i < 0 || d.Function.Name != "" && c.calls[i].name != "" &&
		(d.ID != "" && d.ID != c.calls[i].id || strings.HasPrefix(args, "{") && jsontext.Value(c.calls[i].args).IsValid()) {
		next := partialCall{index: d.Index}
		if i >= 0 && d.ID == "" && d.Function.Name == c.calls[i].name && args == string(c.calls[i].args) {
			next.id = c.calls[i].id // a server that gives ids has sent this call again
		}
		c.calls = append(c.calls, next)
		i = len(c.calls) - 1
	}
	call := &c.calls[i]
	call.id, call.name = cmp.Or(call.id, d.ID), cmp.Or(call.name, d.Function.Name)
	c.current = i
	c.write(chat.KindCall, args)
	if wire.Present(d.Extra) {
		call.extra = d.Extra
	}
}

func (c *completion) keep(n chatNative) *chat.Native {
	if n.Field == "" && !wire.Present(n.Details) && !wire.Present(n.Extra) {
		return nil
	}
	data, _ := wire.Marshal(n) // its values were decoded, so they encode
	return &chat.Native{Provider: c.identity, Data: data}
}

func (c *completion) result() (*chat.Reply, error) {
	r := c.reply
	switch finish := strings.ToLower(c.finish); {
	case slices.Contains([]string{"error", "abort", "network_error", "insufficient_system_resource"}, finish):
		return r, &chat.Error{Kind: chat.Transient, Message: "the server gave up on the reply: " + c.finish}
	case c.refusal.Len() > 0:
		r.Stop = chat.Refused
	default:
		r.Stop = wire.Stop(finish)
	}
	r.Detail = cmp.Or(c.refusal.String(), c.finish)

	if len(c.details) > 0 {
		list := make([]jsontext.Value, len(c.details))
		for i, d := range c.details {
			if len(d.text) > 0 {
				d.Set(textMember(d.Object), wire.Quote(string(d.text)))
			}
			list[i] = d.JSON()
		}
		c.native.Details, _ = wire.Marshal(list)
	}
	if native := c.keep(c.native); native != nil || c.reasoning.Len() > 0 {
		r.Parts = append(r.Parts, chat.Part{Kind: chat.KindReasoning, Text: c.reasoning.String(), Native: native})
	}
	if c.text.Len() > 0 {
		r.Parts = append(r.Parts, chat.TextPart(c.text.String()))
	}
	r.Parts = slices.Grow(r.Parts, len(c.calls))
	for _, call := range c.calls {
		p := wire.CallPart(call.id, call.name, call.args)
		p.Native = c.keep(chatNative{Extra: call.extra})
		r.Parts = append(r.Parts, p)
	}
	return r, nil
}
