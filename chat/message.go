// Package chat is the vocabulary that agents and model providers share: messages,
// tool outcomes, usage, the [Model] interface and its errors.
package chat

import (
	"encoding/json"
	"strings"
)

// A Role says who wrote a message.
type Role string

// The roles. Instructions are not a message: see [Request.Instructions].
const (
	User      Role = "user"      // text and files
	Assistant Role = "assistant" // text, reasoning, calls and opaque parts
	Tool      Role = "tool"      // one result for each call of the message before, in call order
)

// A Message is one turn of a conversation. Once it is in a history it must not be
// changed in place, nor may anything it points to: replace it instead.
type Message struct {
	Role  Role   `json:"role"`
	Parts []Part `json:"parts"`
	// Injected marks a message with the role User that errand wrote, such as advice on a reply.
	Injected bool `json:"injected,omitzero"`
}

// UserMessage returns a message from the user.
func UserMessage(text string, files ...File) Message {
	m := Message{Role: User}
	if text != "" {
		m.Parts = append(m.Parts, TextPart(text))
	}
	for _, f := range files {
		m.Parts = append(m.Parts, Part{Kind: KindFile, File: &f})
	}
	return m
}

// Text joins the message's text parts. It leaves out reasoning.
func (m Message) Text() string {
	if len(m.Parts) == 1 && m.Parts[0].Kind == KindText {
		return m.Parts[0].Text
	}
	var b strings.Builder
	for _, p := range m.Parts {
		if p.Kind == KindText {
			b.WriteString(p.Text)
		}
	}
	return b.String()
}

// Calls returns the message's tool calls, in order.
func (m Message) Calls() []*Call {
	var calls []*Call
	for _, p := range m.Parts {
		if p.Call != nil {
			calls = append(calls, p.Call)
		}
	}
	return calls
}

// Results returns the message's tool results, in order.
func (m Message) Results() []*Result {
	var results []*Result
	for _, p := range m.Parts {
		if p.Result != nil {
			results = append(results, p.Result)
		}
	}
	return results
}

// A Kind says which field of a [Part] holds its content.
type Kind string

// The kinds of part.
const (
	KindText      Kind = "text"      // Text
	KindReasoning Kind = "reasoning" // Text, which is empty if the provider hides it
	KindCall      Kind = "call"      // Call
	KindResult    Kind = "result"    // Result
	KindFile      Kind = "file"      // File
	KindOpaque    Kind = "opaque"    // Native alone: a block that only its provider understands
)

// A Part is a piece of a message.
type Part struct {
	Kind   Kind    `json:"kind"`
	Text   string  `json:"text,omitempty"`
	Call   *Call   `json:"call,omitempty"`
	Result *Result `json:"result,omitempty"`
	File   *File   `json:"file,omitempty"`
	Native *Native `json:"native,omitempty"` // may accompany any kind
}

// TextPart returns a part that holds text.
func TextPart(text string) Part { return Part{Kind: KindText, Text: text} }

// Native is what a provider wants back with a part, such as a signature.
// Other providers ignore it.
type Native struct {
	Provider string          `json:"provider"`
	Data     json.RawMessage `json:"data"` // valid JSON
}

// A File is an image or a document, given as Data or as a URL that the provider fetches.
type File struct {
	MediaType string `json:"media_type"`
	Name      string `json:"name,omitempty"`
	Data      []byte `json:"data,omitempty"`
	URL       string `json:"url,omitempty"`
}

// A Call is a model's request to run a tool.
//
// A [Model] reports ID and Args as they came, even if missing, repeated or broken.
// In a history, ID is unique and Args is a JSON object.
type Call struct {
	ID   string          `json:"id"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
	// Malformed is what the model wrote, if that was no JSON object. Args is then {}.
	Malformed string `json:"malformed,omitempty"`
}

// An Outcome is how a call ended.
type Outcome string

// Every call ends in exactly one of these.
const (
	Success     Outcome = "success"
	Failed      Outcome = "failed"
	Denied      Outcome = "denied"      // a person refused it; it did not run
	Interrupted Outcome = "interrupted" // it was stopped; the text says whether it may have taken effect
)

// Open is no outcome. It marks the placeholder for a call that a later turn of its conversation has taken over.
const Open Outcome = "open"

// A Result answers a [Call]. It holds only what a model may see.
type Result struct {
	CallID  string          `json:"call_id"`
	Name    string          `json:"name"` // of the tool
	Outcome Outcome         `json:"outcome"`
	Text    string          `json:"text"`
	Details json.RawMessage `json:"details,omitempty"` // structured details of a failure
	Files   []File          `json:"files,omitempty"`
	// Args are what the call was made with, if a person changed them. A model is sent them as part of Text.
	Args json.RawMessage `json:"args,omitempty"`
}
