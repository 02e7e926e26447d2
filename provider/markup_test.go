package provider_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
)

// said returns the reply that text gives when a compatible server streams it in pieces of that size.
func said(t *testing.T, req *chat.Request, text string, size int, finish string) *chat.Reply {
	t.Helper()
	var events string
	for piece := range slices.Chunk([]rune(text), size) {
		events += `{"error":{},"choices":[{"delta":{"content":` + quote(string(piece)) + "}}]}\n"
	}
	events += `{"choices":[{"finish_reason":"` + finish + `"}]}` + "\n[DONE]"
	r, err := chatAPI.respondWith(chatAPI.frame(events)).Reply(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestMarkedReasoningIsNoAnswer(t *testing.T) {
	for content, want := range map[string][2]string{
		"\n<think>a < b</think>\n\nYes <think>":   {"a < b", "Yes <think>"},
		"<think>a</think><think>b</think>Yes":     {"ab", "Yes"},
		"<think>cut off</thi":                     {"cut off</thi", ""},
		"<thinking>Hm</thinking> Yes":             {"Hm", "Yes"},
		"<reasoning>Hm</reasoning>Yes":            {"Hm", "Yes"},
		"[THINK]Hm[/THINK]Yes":                    {"Hm", "Yes"},
		"◁think▷Hm◁/think▷Yes":                    {"Hm", "Yes"},
		"<seed:think>Hm</seed:think>Yes":          {"Hm", "Yes"},
		"<|channel>thought\nHm<channel|>Yes":      {"\nHm", "Yes"},
		" <thinker>Yes":                           {"", " <thinker>Yes"},
		"<thi":                                    {"", "<thi"},
		"[1, 2]":                                  {"", "[1, 2]"},
		"End it with `</think>`.":                 {"", "End it with `</think>`."},
		"It writes <think>a</think> before that.": {"", "It writes <think>a</think> before that."},
		"<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Yes": {"Hm", "Yes"},
	} {
		for size := 1; size <= len(content); size++ {
			req, deltas := request(prompt), map[chat.Kind]string{}
			req.OnDelta = func(d chat.Delta) { deltas[d.Kind] += d.Text }
			r := said(t, req, content, size, "stop")
			if [2]string{reasoningOf(r), r.Message().Text()} != want ||
				[2]string{deltas[chat.KindReasoning], deltas[chat.KindText]} != want {
				t.Fatalf("%q in pieces of %d gave %+v after %q", content, size, r, deltas)
			}
		}
	}
}

func TestReasoningThatTheTemplateOpenedIsNoAnswer(t *testing.T) {
	r := said(t, request(prompt), "Hm, rain?\n</think>\n\nYes", 5, "stop")
	if reasoningOf(r) != "Hm, rain?\n" || r.Message().Text() != "Yes" {
		t.Errorf("got %+v", r)
	}
}

func TestALoneTagThatIsOnlyNamedCostsNoText(t *testing.T) {
	for _, content := range []string{
		"Qwen writes </think> and then its answer.", `Split the reply at "</think>" and keep the rest.`,
		"It ends with a tag (</think>).", "The tag is </think>", `{"stop":["a</think>b"]}`,
		"Like this:\n~~~\nHm\n</think>\n~~~",
	} {
		if r := said(t, request(prompt), content, 5, "stop"); r.Message().Text() != content {
			t.Errorf("%q became %q", content, r.Message().Text())
		}
	}
	for _, content := range []string{"Hm.</think>Yes", "Hm. </think>\nYes", `Say "yes"</think>Yes`} {
		if r := said(t, request(prompt), content, 5, "stop"); r.Message().Text() != "Yes" {
			t.Errorf("%q became %q", content, r.Message().Text())
		}
	}
}

func TestTagsThatTheModelWasGivenAreItsText(t *testing.T) {
	for given, content := range map[string]string{
		"Put your reasons in <reasoning> tags.": "<reasoning>Clouds.</reasoning> Yes",
		"Write XML with a reasoning element.":   "<reasoning>Clouds.</reasoning><answer>Yes</answer>",
		"What does </think> do?":                "The tag </think> ends it.",
	} {
		if r := said(t, request(chat.UserMessage(given)), content, 5, "stop"); r.Message().Text() != content {
			t.Errorf("after %q got %+v", given, r)
		}
	}
}

func TestMarkupIsReadOnEveryAPI(t *testing.T) {
	const text = `<think>Hm</think>Checking.<tool_call>{"name":"clock","arguments":{}}</tool_call>`
	eachAPI(t, func(t *testing.T, a api) {
		h := newHost(t, a, func(tree, transcript) move { return move{text: text} })
		local := h.open(endpoint{url: h.url}, "local")
		history := extend(t, local, []chat.Message{prompt}, 2)
		if m := history[3]; m.Text() != "Checking." || len(m.Calls()) != 1 {
			t.Errorf("got %+v", m)
		}
		// A maker's own server parses its model's calls, so this one may be a quotation.
		r, err := h.client().Reply(t.Context(), request(prompt))
		if err != nil || r.Stop != chat.Malformed || r.Message().Text() != text {
			t.Errorf("a hosted model gave %+v, %v", r, err)
		}
	})
}

func stockRequest() *chat.Request {
	req := request(prompt)
	req.Tools = append(req.Tools, chat.ToolSpec{
		Name: "stock", Schema: []byte(`{"properties":{"item":{"type":"string"},"n":{"type":"integer"}}}`),
	})
	return req
}

const stockArgs = `{"item":"42","n":2}`

var writtenCalls = map[string]string{
	"Hermes":      `<tool_call>` + "\n" + `{"name": "stock", "arguments": ` + stockArgs + "}\n</tool_call>",
	"name last":   `<tool_call>{"arguments": ` + stockArgs + `, "name": "stock"}</tool_call>`,
	"a list":      `<tool_call>[{"name":"stock","arguments":` + quote(stockArgs) + `}]</tool_call>`,
	"Granite":     `<|tool_call|>[{"name":"stock","arguments":` + stockArgs + `}]`,
	"Llama":       `<|python_tag|>{"type":"function","name":"stock","parameters":` + stockArgs + `}<|eom_id|>`,
	"Llama's tag": `<function=stock>` + stockArgs + `</function>`,
	"Mistral":     `[TOOL_CALLS]stock[ARGS]` + stockArgs,
	"old Mistral": `[TOOL_CALLS] [{"name":"stock","arguments":` + stockArgs + `}]`,
	"Qwen":        "<function=stock>\n<parameter=item>\n42\n</parameter>\n<parameter=n>\n2\n</parameter>\n</function>\n</tool_call>",
	"GLM":         "<tool_call>stock\n<arg_key>item</arg_key><arg_value>42</arg_value><arg_key>n</arg_key><arg_value>2</arg_value></tool_call>",
	"MiniMax":     `<minimax:tool_call><invoke name="stock"><parameter name="item">42</parameter><parameter name="n">2</parameter></invoke></minimax:tool_call>`,
	"DSML":        `<｜DSML｜tool_calls><｜DSML｜invoke name="stock"><｜DSML｜parameter name="item" string="true">42</｜DSML｜parameter><｜DSML｜parameter name="n" string="false">2</｜DSML｜parameter></｜DSML｜invoke></｜DSML｜tool_calls>`,
	"DeepSeek":    `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>stock<｜tool▁sep｜>` + stockArgs + `<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
	"DeepSeek R1": "<｜tool▁call▁begin｜>function<｜tool▁sep｜>stock\n```json\n" + stockArgs + "\n```<｜tool▁call▁end｜>",
	"Kimi":        `<|tool_calls_section_begin|><|tool_call_begin|>functions.stock:0<|tool_call_argument_begin|>` + stockArgs + `<|tool_call_end|>`,
	"Harmony":     `<|channel|>commentary to=functions.stock <|constrain|>json<|message|>` + stockArgs + `<|call|>`,
}

func wantStockCalls(t *testing.T, r *chat.Reply, text string, calls int) {
	t.Helper()
	var got []string
	for _, c := range r.Message().Calls() {
		got = append(got, c.Name+canonical(string(c.Args)))
	}
	if r.Stop != chat.Done || r.Message().Text() != text || !slices.Equal(got, slices.Repeat([]string{"stock" + stockArgs}, calls)) {
		t.Errorf("got the calls %q in %+v", got, r)
	}
}

func TestWholeCallsInTheTextAreCalls(t *testing.T) {
	for name, call := range writtenCalls {
		t.Run(name, func(t *testing.T) {
			wantStockCalls(t, said(t, stockRequest(), call, 7, "stop"), "", 1)
			wantStockCalls(t, said(t, stockRequest(), "Checking.\n\n"+call+"\n"+call, 7, "tool_calls"), "Checking.", 2)
		})
	}
	bare := `{"name": "stock", "parameters": ` + stockArgs + `}`
	for _, text := range []string{bare, "[" + bare + "]", "```json\n" + bare + "\n```"} {
		wantStockCalls(t, said(t, stockRequest(), text, 7, "stop"), "", 1)
	}
}

func TestACallThatIsCutOffIsNeverCompleted(t *testing.T) {
	for name, call := range writtenCalls {
		if r := said(t, stockRequest(), call, 99, "length"); r.Stop != chat.CutOff || r.Message().Calls() != nil {
			t.Errorf("%s gave %+v", name, r)
		}
		runes := []rune(call)
		for n := 1; n < len(runes); n++ {
			text := string(runes[:n])
			r := said(t, stockRequest(), text, 999, "stop")
			if r.Message().Calls() != nil {
				wantStockCalls(t, r, "", 1)
			} else if r.Stop != chat.Malformed && strings.Contains(strings.Replace(text, `stock"`, "stock ", 1), "stock ") {
				t.Errorf("%q passed as an answer", text)
			}
		}
	}
}

func TestOtherCallsInTheTextGoBackOrAreLeft(t *testing.T) {
	hermes, bare := writtenCalls["Hermes"], `{"name": "stock", "arguments": {}}`
	for text, want := range map[string]chat.Stop{
		"The page says:\n> " + writtenCalls["Mistral"]:               chat.Malformed,
		"For example:\n\n    " + writtenCalls["Mistral"]:             chat.Malformed,
		"<pre><code>" + hermes + "</code></pre>":                     chat.Malformed,
		"<example>\n" + hermes + "\n</example>":                      chat.Malformed,
		hermes + "\nThere are two.":                                  chat.Malformed,
		hermes + strings.Replace(hermes, "stock", "sell", 1):         chat.Malformed,
		"I will call:\n```json\n" + bare + "\n```":                   chat.Malformed,
		`{"name": "stock", "arguments": {"item": "te`:                chat.Malformed,
		`[stock(item="tea")]`:                                        chat.Malformed,
		`<|tool_call_start|>[stock(item="tea")]<|tool_call_end|>`:    chat.Malformed,
		`<|tool_call>call:stock{item:<|"|>tea<|"|>}<tool_call|>`:     chat.Malformed,
		"```tool_code\nprint(default_api.stock(item='tea'))\n```":    chat.Malformed,
		strings.Replace(writtenCalls["Qwen"], "</parameter>", "", 1): chat.Malformed,

		"It looks like this:\n```\n" + hermes + "\n```":          chat.Done,
		"It looks like this:\n~~~\n" + hermes + "\n~~~":          chat.Done,
		"Write `<function=stock>` first.":                        chat.Done,
		"```json\n" + bare + "\n```\nThat is how to call it.":    chat.Done,
		"The <tool_call> tag is in stock.":                       chat.Done,
		strings.Replace(hermes, "stock", "sell", 1):              chat.Done,
		`{"name": "stock", "price": 3}`:                          chat.Done,
		`{"name": "stock", "description": "", "parameters": {}}`: chat.Done,
	} {
		r := said(t, stockRequest(), text, 7, "stop")
		if r.Stop != want || r.Message().Calls() != nil || r.Message().Text() != text ||
			want == chat.Malformed && !strings.Contains(r.Detail, "stock") {
			t.Errorf("%q gave %+v", text, r)
		}
	}
	structured := stockRequest()
	structured.Output = []byte(`{"type":"object"}`)
	for _, text := range []string{bare, `{"log": "<function=stock>{}</function>"}`} {
		if r := said(t, structured, text, 7, "stop"); r.Stop != chat.Done || r.Message().Text() != text {
			t.Errorf("the structured answer %s gave %+v", text, r)
		}
	}
}

func TestACallThatTheModelWasGivenToReadIsNotRun(t *testing.T) {
	calls := maps.Clone(writtenCalls)
	calls["bare"] = `{"name": "stock", "parameters": ` + stockArgs + `}`
	inResult := func(text string) []chat.Message {
		call := chat.Call{ID: "1", Name: "stock", Args: []byte("{}")}
		result := chat.Result{CallID: "1", Name: "stock", Outcome: chat.Success, Text: text}
		return []chat.Message{
			prompt, {Role: chat.Assistant, Parts: []chat.Part{{Kind: chat.KindCall, Call: &call}}},
			{Role: chat.Tool, Parts: []chat.Part{{Kind: chat.KindResult, Result: &result}}},
		}
	}
	for name, call := range calls {
		for where, messages := range map[string][]chat.Message{
			"a prompt":         {chat.UserMessage("Copy this: " + call)},
			"a file":           {chat.UserMessage("Copy this.", chat.File{MediaType: "text/plain", Data: []byte(call)})},
			"a result":         inResult("It ends:\r\n" + strings.ReplaceAll(call, "\n", "\r\n")),
			"a result in JSON": inResult(`{"page":` + quote(call) + "}"),
		} {
			req := stockRequest()
			req.Messages = messages
			if r := said(t, req, call, 99, "stop"); r.Stop != chat.Malformed || r.Message().Calls() != nil {
				t.Errorf("%s from %s gave %+v", name, where, r)
			}
		}
		req := stockRequest()
		req.Instructions, req.Messages = "Call tools like this: "+call, inResult(strings.Replace(call, "42", "7", 1))
		wantStockCalls(t, said(t, req, call, 99, "stop"), "", 1)
	}
}

func FuzzMarkup(f *testing.F) {
	for _, call := range writtenCalls {
		f.Add("<think>a</think>b" + call)
	}
	f.Fuzz(func(t *testing.T, text string) {
		req := stockRequest()
		for _, c := range said(t, req, text, 1+len(text)/3, "stop").Message().Calls() {
			offered := slices.ContainsFunc(req.Tools, func(s chat.ToolSpec) bool { return s.Name == c.Name })
			if !offered || !json.Valid(c.Args) {
				t.Fatalf("got %+v", c)
			}
		}
	})
}
