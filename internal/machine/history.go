package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/schema"
)

// firstMessages returns the messages with which a run begins. After those of any earlier turns,
// they make a valid history that does not end with the model.
func firstMessages(earlier, history []chat.Message, prompt chat.Message) []chat.Message {
	messages := Repair(history)
	before := messages
	if len(before) == 0 {
		before = earlier
	}
	if len(prompt.Parts) == 0 && (len(before) == 0 || before[len(before)-1].Role == chat.Assistant) {
		prompt = injected(textContinue)
	}
	if len(prompt.Parts) > 0 {
		messages = append(messages, chat.Message{Role: chat.User, Parts: validText(prompt.Parts), Injected: prompt.Injected})
	}
	return messages
}

// Repair returns a history that every provider accepts: each call has a unique id, an object
// for its arguments, and one result in the next message. Results without a call are dropped.
func Repair(history []chat.Message) []chat.Message {
	var (
		repaired []chat.Message
		used     map[string]bool
		open     map[string][]*chat.Result // the results that are still stand-ins, by the id that was given
	)
	for _, m := range history {
		var parts []chat.Part
		for _, p := range m.Parts {
			if p.Result == nil && (p.Call == nil || m.Role == chat.Assistant) {
				parts = append(parts, p)
			} else if p.Result != nil && len(open[p.Result.CallID]) > 0 {
				id := p.Result.CallID
				r := open[id][0]
				r.Outcome, r.Text, r.Details, r.Files = cmp.Or(p.Result.Outcome,
					chat.Success), toValidUTF8(p.Result.Text), storable(p.Result.Details), p.Result.Files
				r.Args = storable(p.Result.Args)
				open[id] = open[id][1:]
			}
		}
		if len(parts) == 0 {
			continue
		}
		if m.Role != chat.Assistant {
			repaired = append(repaired, chat.Message{Role: chat.User, Parts: validText(parts), Injected: m.Injected})
			continue
		}
		given := m.Calls()
		m.Parts = tidy(&chat.Reply{Parts: parts}, len(used), func(id string) bool { return used[id] }).Parts
		results := chat.Message{Role: chat.Tool}
		for _, c := range given {
			delete(open, c.ID) // an id that is used again no longer names the earlier call
		}
		for i, c := range m.Calls() {
			r := &chat.Result{CallID: c.ID, Name: c.Name, Outcome: chat.Interrupted, Text: textNoResult}
			setKey(&used, c.ID, true)
			setKey(&open, given[i].ID, append(open[given[i].ID], r))
			results.Parts = append(results.Parts, chat.Part{Kind: chat.KindResult, Result: r})
		}
		repaired = append(repaired, m)
		if len(results.Parts) > 0 {
			repaired = append(repaired, results)
		}
	}
	return repaired
}

// tidy returns a copy of a reply that is fit for a history. used says which call ids are taken,
// and taken about how many, so that a free one is found at once.
func tidy(reply *chat.Reply, taken int, used func(id string) bool) chat.Reply {
	r := *reply
	r.Parts = validText(r.Parts)
	ids, calls := map[string]bool{}, make([]chat.Call, countCalls(r.Parts))
	for i, p := range r.Parts {
		if p.Native != nil && storable(p.Native.Data) == nil {
			r.Parts[i].Native = nil
		}
		if p.Call == nil {
			continue
		}
		c := &calls[len(ids)]
		c.ID, c.Name, c.Malformed = usableID(p.Call.ID), toValidUTF8(p.Call.Name), p.Call.Malformed
		for n, given := taken+i+1, c.ID; c.ID == "" || ids[c.ID] || used(c.ID); n++ {
			c.ID = fmt.Sprintf("%s_%d", cmp.Or(given, "call"), n)
		}
		ids[c.ID] = true
		var ok bool
		c.Args, ok = object(p.Call.Args)
		if !ok {
			c.Malformed = strings.ToValidUTF8(string(p.Call.Args), "\x1a") // a control character, so it stays malformed
		}
		r.Parts[i].Kind, r.Parts[i].Call = chat.KindCall, c
	}
	return r
}

// maxCallID bounds the id of a call, which is part of its idempotency key.
const maxCallID = 2000

// usableID returns a call's id, or "" if it could not go into a header or an environment variable.
func usableID(id string) string {
	if len(id) > maxCallID || strings.ContainsFunc(id, unicode.IsControl) {
		return ""
	}
	return toValidUTF8(id)
}

// storable returns JSON that comes from outside, or nil if it is malformed or too deep for a journal.
func storable(data json.RawMessage) json.RawMessage {
	if len(data) == 0 || schema.TooDeep(data) || !json.Valid(data) {
		return nil
	}
	return data
}

// object returns arguments as a compact JSON object, or {} and false if they are not one.
// Nothing at all, and null, are the empty object.
func object(args json.RawMessage) (json.RawMessage, bool) {
	args = bytes.TrimSpace(args)
	if len(args) == 0 || string(args) == "null" {
		return json.RawMessage("{}"), true
	}
	compact := jsontext.Value(slices.Clone(args))
	if args[0] != '{' || schema.TooDeep(args) || compact.Compact(strict) != nil {
		return json.RawMessage("{}"), false
	}
	return json.RawMessage(compact), true
}

// strict refuses JSON that a person and a tool might read differently.
var strict = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false))

// validText copies parts, making their text UTF-8 so that it reads the same from the journal.
func validText(parts []chat.Part) []chat.Part {
	parts = slices.Clone(parts)
	for i := range parts {
		parts[i].Text = toValidUTF8(parts[i].Text)
	}
	return parts
}

func toValidUTF8(text string) string {
	if utf8.ValidString(text) { // much quicker than the repair's own scan
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func countCalls(parts []chat.Part) (n int) {
	for i := range parts {
		n += oneIf(parts[i].Call != nil)
	}
	return n
}
