package provider_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A review collects what a real server would refuse in a request.
type review struct {
	errs []error
	open []string // calls that wait for a result
	seen []string
}

func (r *review) require(ok bool, rule string) {
	if !ok {
		r.errs = append(r.errs, errors.New(rule))
	}
}

var patterns sync.Map

func matches(pattern, s string) bool {
	re, ok := patterns.Load(pattern)
	if !ok {
		re = regexp.MustCompile(pattern)
		patterns.Store(pattern, re)
	}
	return re.(*regexp.Regexp).MatchString(s)
}

func (r *review) call(id, idPattern, name string, args tree) {
	r.require(matches(idPattern, id), "bad call id")
	r.require(id == "" || !slices.Contains(r.seen, id), "repeated call id")
	r.require(matches(`^[a-zA-Z0-9_-]{1,64}$`, name), "bad tool name")
	r.require(args.isObject(), "arguments are no object")
	r.open, r.seen = append(r.open, id), append(r.seen, id)
}

func (r *review) result(id string) {
	i := slices.Index(r.open, id)
	r.require(i >= 0, "result without a call")
	if i >= 0 {
		r.open = slices.Delete(r.open, i, i+1)
	}
}

func (r *review) settled() {
	r.require(len(r.open) == 0, "call without a result")
	r.open = nil
}

func (r *review) schema(s tree) {
	r.require(s.str("type") == "object" && s.has("properties") && !s.has("oneOf|anyOf|allOf"), "bad schema root")
	r.subschema(s)
}

func (r *review) subschema(s tree) {
	r.require(!strings.Contains(s.at("type").String(), `"array"`) || s.at("items").isObject(), "an array needs items")
	r.require(!s.isObject() || !strings.Contains(s.String(), `"required":null`), "required must be a list")
	inner := slices.Concat(s.list("anyOf|oneOf|allOf"), s.list("prefixItems"))
	for _, named := range []string{"properties", "$defs"} {
		members, _ := s.at(named).v.(map[string]any)
		for _, v := range members {
			inner = append(inner, tree{v})
		}
	}
	if s.has("items") {
		inner = append(inner, s.at("items"))
	}
	for _, s := range inner {
		r.subschema(s)
	}
}

// signature insists on one that this API's fake server issued.
func (r *review) signature(s, api string) {
	s, _, _ = strings.Cut(s, " ") // a host adds what the signature is bound to
	r.require(s == thoughtSignature(api) || s == callSignature(api), "bad signature")
}

func (r *review) verdict() error {
	r.settled()
	return errors.Join(r.errs...)
}

func reviewChat(body tree) error {
	var r review
	r.require(len(body.list("messages")) > 0, "no messages")
	for _, t := range body.list("tools") {
		r.schema(t.at("function.parameters"))
		r.require(t.str("function.description") != "", "a tool needs a description")
	}
	messages := body.list("messages")
	for i, m := range messages {
		if m.str("role") == "tool" {
			r.result(m.str("tool_call_id"))
			_, isText := m.at("content").v.(string)
			r.require(isText, "a result must be text")
			continue
		}
		r.settled()
		_, hasContent := m.v.(map[string]any)["content"]
		r.require(hasContent && (m.has("content") || m.has("tool_calls")), "a turn needs content")
		r.require(i == 0 || m.str("role") != messages[i-1].str("role"), "the same role twice")
		r.require(!m.has("content.0") || m.has("content.0.cache_control") ||
			slices.ContainsFunc(m.list("content"), func(b tree) bool { return !b.has("text") }), "text must be a string")
		for _, d := range m.list("reasoning_details") {
			r.signature(d.str("signature"), "openai-chat")
		}
		for _, c := range m.list("tool_calls") {
			r.call(c.str("id"), `^.{1,40}$`, c.str("function.name"), parse(c.str("function.arguments")))
		}
	}
	return r.verdict()
}

func reviewResponses(body tree) error {
	var r review
	items := body.list("input")
	r.require(len(items) > 0, "no messages")
	for _, t := range body.list("tools") {
		r.schema(t.at("parameters"))
		r.require(t.has("strict"), "strict is missing")
	}
	reasoned := false
	for i, item := range items {
		switch item.str("type") {
		case "function_call":
			r.require(reasoned || !item.has("id"), "id without its reasoning")
			r.call(item.str("call_id"), `^.{1,64}$`, item.str("name"), parse(item.str("arguments")))
		case "function_call_output":
			r.require(item.has("output"), "output is missing")
			r.result(item.str("call_id"))
			reasoned = false
		case "reasoning":
			r.signature(item.str("encrypted_content"), "openai-responses")
			r.require(item.has("summary") && i+1 < len(items) && items[i+1].has("id"), "reasoning without its following item")
			reasoned = true
		default:
			r.settled()
		}
	}
	return r.verdict()
}

func reviewAnthropic(body tree) error {
	var r review
	turns := body.list("messages")
	r.require(len(turns) > 0, "no messages")
	r.require(len(turns) == 0 || turns[len(turns)-1].str("role") == "user", "the user must speak last")
	r.require(!body.has("cache_control"), "some gateways take cache_control only on a block")
	r.require(body.num("max_tokens") > body.num("thinking.budget_tokens"), "max_tokens is missing")
	for _, t := range body.list("tools") {
		r.schema(t.at("input_schema"))
	}
	for _, m := range turns {
		blocks := m.list("content")
		r.require(len(blocks) > 0, "empty turn")
		for len(blocks) > 0 && blocks[0].str("type") == "tool_result" {
			b := blocks[0]
			r.result(b.str("tool_use_id"))
			for _, c := range b.list("content") {
				r.require(c.str("type") != "text" && !b.has("is_error") || strings.TrimSpace(c.str("text")) != "", "blank text")
			}
			r.require(!b.has("is_error") || b.text("content") != "", "empty failure")
			blocks = blocks[1:]
		}
		r.settled()
		for i, b := range blocks {
			switch b.str("type") {
			case "text":
				r.require(strings.TrimSpace(b.str("text")) != "", "blank text")
			case "tool_use":
				r.call(b.str("id"), `^[a-zA-Z0-9_-]+$`, b.str("name"), b.at("input"))
			case "thinking":
				r.signature(b.str("signature"), "anthropic")
				r.require(b.has("thinking") && i+1 < len(blocks), "a turn ends in thinking")
			default:
				r.require(b.has("source"), "unknown or misplaced block")
			}
		}
	}
	return r.verdict()
}

func reviewGoogle(body tree) error {
	var r review
	turns := body.list("contents")
	r.require(len(turns) > 0, "no messages")
	r.require(len(turns) == 0 || turns[0].str("role") == "user", "the user must speak first")
	for _, f := range body.list("tools.0.functionDeclarations") {
		r.schema(f.at("parametersJsonSchema"))
	}
	for i, m := range turns {
		parts := m.list("parts")
		r.require(len(parts) > 0, "empty turn")
		if len(parts) > 0 && parts[0].has("functionResponse") {
			for _, p := range parts {
				r.require(p.at("functionResponse.response").isObject() &&
					p.str("functionResponse.name") != "", "responses must be objects, and alone")
				r.require(len(r.open) == 0 || r.open[0] == p.str("functionResponse.id"), "responses out of order")
				r.result(p.str("functionResponse.id"))
			}
		}
		r.settled()
		for _, p := range parts {
			if s := p.str("thoughtSignature"); s != "" && s != "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=" {
				r.signature(s, "google")
			}
			if c := p.at("functionCall"); c.isObject() {
				r.require(i > 0 && turns[i-1].str("role") == "user", "a call must follow the user")
				r.require(len(r.open) > 0 || p.has("thoughtSignature"), "the first call is unsigned")
				r.require(matches(`^[a-zA-Z_]`, c.str("name")), "bad tool name")
				r.call(c.str("id"), ``, c.str("name"), c.at("args"))
			}
		}
	}
	return r.verdict()
}

func reviewBedrock(body tree) error {
	var r review
	turns := body.list("messages")
	r.require(len(turns) > 0, "no messages")
	r.require(len(turns)%2 == 1, "the user must speak last")
	for _, t := range body.list("toolConfig.tools") {
		if !t.has("cachePoint") {
			r.schema(t.at("toolSpec.inputSchema.json"))
		}
	}
	var documents []string
	content := func(b tree) {
		r.require(len(b.v.(map[string]any)) == 1, "a block must have one member")
		r.require(!b.has("text") || strings.TrimSpace(b.str("text")) != "", "blank text")
		if name := b.str("document.name"); b.has("document") {
			r.require(matches(`^[a-zA-Z0-9 ()-]+$`, name) &&
				!slices.Contains(documents, name), "bad document name")
			documents = append(documents, name)
		}
	}
	for i, m := range turns {
		r.require(m.str("role") == []string{"user", "assistant"}[i%2], "roles must alternate")
		r.require(len(m.list("content")) > 0, "empty turn")
		for _, b := range m.list("content") {
			content(b)
			r.require(!b.has("toolUse|toolResult") || body.has("toolConfig.tools.0"), "toolConfig is missing")
			if b.has("toolResult") {
				r.result(b.str("toolResult.toolUseId"))
				r.require(b.has("toolResult.content.0"), "empty result")
				for _, c := range b.list("toolResult.content") {
					content(c)
				}
			}
		}
		r.settled()
		for _, b := range m.list("content") {
			if c := b.at("toolUse"); c.isObject() {
				r.call(c.str("toolUseId"), `^[a-zA-Z0-9_.:-]{1,64}$`, c.str("name"), c.at("input"))
			} else if b.has("reasoningContent") {
				r.signature(b.str("reasoningContent.reasoningText.signature"), "bedrock")
			}
		}
	}
	return r.verdict()
}

// The suite means something only if its servers do refuse: spoil an accepted request and see.
func TestFakeServersRefuseBreaches(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		s := serve(t, a)
		history := s.converse(t, false)
		s.ask(t, request(history...), false)
		accepted := s.last().String()
		spoil := func(old, with string) {
			t.Helper()
			if spoilt := strings.Replace(accepted, old, with, 1); spoilt == accepted || a.review(parse(spoilt)) == nil {
				t.Errorf("replacing %s with %s went unnoticed", old, with)
			}
		}
		spoil(`"call_1"`, `"call_9"`)
		spoil(`"call_2"`, `"call_1"`)
		spoil(`"name":"weather"`, `"name":"the weather"`)
		spoil(thoughtSignature(a.name), "Zm9yZ2Vk")
		spoil(`"type":"object"`, `"anyOf":[]`)
		if strings.HasPrefix(a.name, "openai") {
			spoil(`"{\"city\":\"Oslo\"}"`, `"[]"`)
		} else {
			spoil(`{"city":"Oslo"}`, `[]`)
			spoil(`"role":"user"`,
				fmt.Sprintf(`"role":"assistant","%s":[]`, map[bool]string{true: "parts", false: "content"}[a.name == "google"]))
		}
		if a.name == "anthropic" || a.name == "bedrock" {
			spoil(`"Checking."`, `" "`)
		}
		if a.review(parse(`{}`)) == nil {
			t.Error("an empty request went unnoticed")
		}
	})
}
