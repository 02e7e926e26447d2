package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
)

var (
	// callHints spare most answers the patterns. Every call holds one of them.
	callHints = []string{
		"_call", "▁call", "CALL", "invoke name=", "<function", "python_tag", "functions.", "functools[", `"name"`, ")]",
		"default_api.",
	}
	// callStart matches the markup with which models begin a call.
	callStart = Pattern(`(?i)<[|｜]*(?:dsml[|｜]*)?(?:\w+:)?(?:start_)?` +
		`(?:tool|function)[_▁]?calls?[\w▁]*[|｜]*>|` +
		`<[|｜]*(?:dsml[|｜]*)?invoke name=|<function=|\[TOOL_CALLS\]|<\|python_tag\|>|<\|channel\|>\w+ to=|` +
		`\bto=functions\.|\bfunctools\[`)
	// plainCall matches a call that has no markup: JSON, or Python, at the start of a line.
	plainCall = Pattern("(?m)^(?:```\\w*\\s*)?" +
		"(?:\\[?\\s*\\{\\s*\"(?:name|type)\"|\\[\\w+\\(|print\\(default_api\\.)")
	// pythonCall matches the whole of a call in Python, which is not read.
	pythonCall = Pattern("(?s)^(?:```\\w*\\s*)?" +
		"(?:\\[(\\w+)\\(.*\\)\\]|print\\(default_api\\.(\\w+)\\(.*\\))\\s*(?:```)?$")
	word = Pattern(`[\w-]+`)
)

// readTextCalls finds calls to the request's tools that a server has left in the text. Those that are whole and
// end the text become calls, if run is set. Any others make the reply malformed, so that it is not the answer.
func readTextCalls(req *chat.Request, r *chat.Reply, run bool) {
	last := len(r.Parts) - 1
	if len(req.Tools) == 0 || r.Stop != chat.Done || last < 0 || r.Parts[last].Kind != chat.KindText ||
		slices.ContainsFunc(r.Parts, func(p chat.Part) bool { return p.Call != nil }) {
		return
	}
	text := strings.TrimSpace(r.Parts[last].Text)
	start, name, isClear := findTextCall(req, text)
	if name == "" {
		return
	}
	calls, written := parseCalls(text[start:], req.Tools)
	if calls == nil || !isClear || !run || isCopy(req, written) {
		r.Stop = chat.Malformed
		r.Detail = fmt.Sprintf("A call to %s was written as text, and was not run. Make it as a tool call. "+
			"To only show a call, put it in a code block and explain it afterwards.", name)
		return
	}
	if r.Parts[last].Text = strings.TrimSpace(text[:start]); r.Parts[last].Text == "" {
		r.Parts = r.Parts[:last]
	}
	r.Parts = append(r.Parts, calls...)
}

// findTextCall returns where a call starts in text, and the tool that it names, or "" if there is none.
// It is not clear that it is a call if it is set off as a quotation, or has no markup and follows other text.
func findTextCall(req *chat.Request, text string) (start int, name string, isClear bool) {
	named := slices.ContainsFunc(req.Tools, func(t chat.ToolSpec) bool { return strings.Contains(text, t.Name) })
	if !named || !ContainsAny(text, callHints...) || len(req.Output) > 0 && isJSON(text) {
		return 0, "", false
	}
	for _, at := range callStart().FindAllStringIndex(text, maxStarts) {
		name := firstTool(req.Tools, text[at[0]:])
		if name != "" && !inCode(text[:at[0]]) {
			return at[0], name, !isSetOff(text[:at[0]])
		}
	}
	if len(req.Output) > 0 { // an answer may have any shape
		return 0, "", false
	}
	for _, at := range plainCall().FindAllStringIndex(text, maxStarts) {
		rest := text[at[0]:]
		if inCode(text[:at[0]]) {
			continue
		}
		if calls, _ := parseCalls(rest, req.Tools); calls != nil {
			return at[0], calls[0].Call.Name, at[0] == 0
		}
		if m := pythonCall().FindStringSubmatch(rest); m != nil && findTool(req.Tools, m[1]+m[2]) != nil {
			return at[0], m[1] + m[2], false
		}
		if name := firstTool(req.Tools, rest); at[0] == 0 && name != "" && brokenJSONCall().MatchString(rest) &&
			!isJSON(strings.Trim(strings.TrimPrefix(rest, "```json"), "`")) && !strings.Contains(rest[1:], "```\n") {
			return 0, name, false
		}
	}
	return 0, "", false
}

// maxStarts bounds the work on a text that is full of markup.
const maxStarts = 32

var (
	brokenJSONCall = Pattern(`^[^{]*\{\s*"name":\s*"[\w-]+",\s*"(arguments|parameters)":`)
	// beforeName matches all that may stand between the start of a call and the name of its tool.
	beforeName = Pattern(`(?i)^(?:<[|｜]*(?:dsml[|｜]*)?invoke name=|<function=|<[^<>\s]*>|\[TOOL_CALLS\]|` +
		`(?:commentary |analysis )?to=|functions\.|functools|call:|function<|[｜|]*tool▁sep[｜|]*>|` + "```\\w*|" +
		`"(?:name|type|function)"|[\s"“':,\[{])*`)
	nameMember = Pattern(`"name":\s*"([\w-]+)"`)
)

// firstTool returns the tool that a call at the start of text names, if that is one of tools.
func firstTool(tools []chat.ToolSpec, text string) string {
	prefix := beforeName().FindString(text)
	name := word().FindString(text[len(prefix):])
	m := nameMember().FindStringSubmatch(text)
	if findTool(tools, name) == nil && strings.Contains(prefix, "{") && m != nil {
		name = m[1] // it comes after the arguments
	}
	if findTool(tools, name) == nil {
		return ""
	}
	return name
}

func findTool(tools []chat.ToolSpec, name string) *chat.ToolSpec {
	if i := slices.IndexFunc(tools, func(t chat.ToolSpec) bool { return t.Name == name }); i >= 0 {
		return &tools[i]
	}
	return nil
}
