package wire

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
)

// dsml is what DeepSeek puts before the name of a tag.
const dsml = `(?:[|｜]+DSML[|｜]+)?`

// A tagSyntax is a way to write a call with a tag for each argument.
type tagSyntax struct {
	start    Regexp // holds the tool's name
	argument Regexp // holds its name and its value
	end      Regexp
}

var (
	tagSyntaxes = []tagSyntax{{
		start:    Pattern(`^<function=([\w-]+)>`),
		argument: Pattern(`(?s)^<parameter=([^>]+)>\n?(.*?)\n?</parameter>`),
		end:      Pattern(`^</function>`),
	}, {
		start: Pattern(`^<` + dsml + `invoke name=["“]([\w-]+)["”]>`),
		argument: Pattern(`(?s)^<` + dsml + `parameter name=["“]([^"”]+)["”][^>]*>` +
			`(.*?)</` + dsml + `parameter>`),
		end: Pattern(`^</` + dsml + `invoke>`),
	}, {
		start:    Pattern(`^<tool_call>\s*([\w-]+)`),
		argument: Pattern(`(?s)^<arg_key>(.*?)</arg_key>\s*<arg_value>(.*?)</arg_value>`),
		end:      Pattern(`^</tool_call>`),
	}}
	// namedJSON matches the ways to write a tool's name before its arguments in JSON.
	namedJSON = Pattern(`^(?:<function=([\w-]+)>|([\w-]+)\[ARGS\]|` +
		`function<｜tool▁sep｜>([\w-]+)\s*` + "```json|" +
		`([\w-]+)<｜tool▁sep｜>|functions\.([\w-]+):\d+\s*<\|tool_call_argument_begin\|>|` +
		`(?:\w+ )?to=functions\.([\w-]+)[^{]{0,80}<\|message\|>)`)
	// wrapping matches what stands around calls and says nothing of its own. A tag such as </example> does.
	wrapping = Pattern("^(?:</?[|｜]+(?:DSML[|｜]*)?[\\w▁:]+[|｜]*>|" +
		"</?(?i:[\\w:]*(?:tool|function|call)\\w*|s|eos|end_of_turn)\\|?>|" +
		"\\[TOOL_CALLS\\]|functools|```(?:json)?|[;,])")
	// tagInValue matches a value that has swallowed the next argument, since its own closing tag is missing.
	tagInValue = Pattern(`<` + dsml + `(?:parameter[= ]|arg_key>)`)
)

// A callParser reads calls from the start of rest.
type callParser struct {
	rest  string
	tools []chat.ToolSpec
	calls []chat.Part
}

// parseCalls returns the calls that text consists of, and how they are written without their wrapping.
// It returns nil unless all of it is whole calls to those tools.
func parseCalls(text string, tools []chat.ToolSpec) (calls []chat.Part, written []string) {
	p := callParser{rest: text, tools: tools}
	for !Blank(p.rest) {
		if from := p.rest; p.attempt(p.tagged) || p.attempt(p.named) || p.attempt(p.objects) {
			written = append(written, strings.TrimSuffix(from, p.rest))
		} else if p.take(wrapping) == nil {
			return nil, nil
		}
	}
	return p.calls, written
}

// attempt undoes what read did, if it fails.
func (p *callParser) attempt(read func() bool) bool {
	before := *p
	ok := read()
	if !ok {
		*p = before
	}
	return ok
}

// take reads a match of re, after any white space, and returns its groups.
func (p *callParser) take(re Regexp) []string {
	rest := strings.TrimLeft(p.rest, spaces)
	m := re().FindStringSubmatch(rest)
	if m != nil {
		p.rest = rest[len(m[0]):]
	}
	return m
}

// value reads a whole JSON object or array, or returns nil.
func (p *callParser) value() jsontext.Value {
	dec := jsontext.NewDecoder(strings.NewReader(p.rest))
	if kind := dec.PeekKind(); kind != '{' && kind != '[' {
		return nil
	}
	v, err := dec.ReadValue()
	if err != nil {
		return nil
	}
	p.rest = p.rest[dec.InputOffset():]
	return v.Clone()
}

func (p *callParser) add(name string, args jsontext.Value) bool {
	if findTool(p.tools, name) == nil || args.Kind() != '{' || !args.IsValid() {
		return false
	}
	p.calls = append(p.calls, CallPart("", name, args))
	return true
}

func (p *callParser) tagged() bool {
	for _, syntax := range tagSyntaxes {
		start := p.take(syntax.start)
		if start == nil {
			continue
		}
		var args Object
		for m := p.take(syntax.argument); m != nil; m = p.take(syntax.argument) {
			if tagInValue().MatchString(m[2]) {
				return false
			}
			args = append(args, Member{m[1], typed(findTool(p.tools, start[1]), m[1], m[2])})
		}
		return p.take(syntax.end) != nil && p.add(start[1], args.JSON())
	}
	return false
}

// typed returns the value of an argument that was written without quotes: text, unless the tool wants no text there.
func typed(tool *chat.ToolSpec, name, value string) jsontext.Value {
	var schema struct {
		Properties map[string]Object `json:"properties"`
	}
	if tool != nil {
		_ = Unmarshal(tool.Schema, &schema) // without one, what reads as JSON is JSON
	}
	property := schema.Properties[name]
	types := cmp.Or(string(property.Get("type")), string(property.JSON()))
	if strings.Contains(types, `"string"`) || !isJSON(value) {
		return Quote(value)
	}
	return jsontext.Value(strings.TrimSpace(value))
}

func (p *callParser) named() bool {
	m := p.take(namedJSON)
	return m != nil && p.add(strings.Join(m[1:], ""), p.value())
}

// objects reads a call that is one JSON object, or a list of such.
func (p *callParser) objects() bool {
	v := p.value()
	list := []jsontext.Value{v}
	if v == nil || v.Kind() == '[' && Unmarshal(v, &list) != nil {
		return false
	}
	for _, item := range list {
		var o Object
		if Unmarshal(item, &o) != nil {
			return false
		}
		if inner := o.Get("function"); inner.Kind() == '{' {
			o = nil
			_ = Unmarshal(inner, &o) // it is part of a valid value
		}
		// Some models put the arguments in a string. With a description, this is a tool's declaration.
		args := cmp.Or(Text(o.Get("arguments")), Text(o.Get("parameters")))
		if o.Get("description") != nil || !p.add(Text(o.Get("name")), jsontext.Value(args)) {
			return false
		}
	}
	return len(list) > 0
}

func isJSON(text string) bool { return jsontext.Value(text).IsValid() }
