package schema

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// lenient returns a text as JSON, and its value. It also takes slips of notation that change no meaning:
// a line break or tab inside a string, a comma before a closing bracket, and Python's quotes and constants.
// It adds no bracket or quote, so what was cut off stays invalid.
func lenient(text string) (strict []byte, value any, ok bool) {
	strict = []byte(text)
	value, err := parse(strict)
	if err != nil {
		strict = []byte(tokens.ReplaceAllStringFunc(text, respell))
		value, err = parse(strict)
	}
	return strict, value, err == nil
}

// tokens matches what respell may change. It also matches a comma that follows no value, to leave it wrong.
var tokens = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\[{]\s*,|,\s*[\]}]|\b(?:True|False|None)\b`)

var (
	// After a backslash, a line break or tab has no clear reading, so it is left wrong.
	inDoubleQuotes = strings.NewReplacer(`\\`, `\\`, "\\\n", "\\\n", "\\\r", "\\\r", "\\\t", "\\\t",
		"\n", `\n`, "\r", `\r`, "\t", `\t`)
	inSingleQuotes = strings.NewReplacer(`\\`, `\\`, `\"`, `\"`, `\'`, `'`, `"`, `\"`)
	constants      = map[string]string{"True": "true", "False": "false", "None": "null"}
)

func respell(token string) string {
	switch token[0] {
	case '"':
		return inDoubleQuotes.Replace(token)
	case '\'':
		return inDoubleQuotes.Replace(`"` + inSingleQuotes.Replace(token[1:len(token)-1]) + `"`)
	case ',':
		return token[1:]
	case '[', '{':
		return token
	}
	return constants[token]
}

// Arguments returns the object that is meant by arguments which are not a JSON object:
// one that is quoted, fenced, alone in an array, or has slips of notation.
func Arguments(text string) (object []byte, ok bool) {
	if block := fenced.FindStringSubmatch(text); block != nil && block[0] == strings.TrimSpace(text) {
		text = block[2]
	}
	object, value, _ := unquoted(text)
	if list, _ := value.([]any); len(list) == 1 {
		object, value = split(object)[0], list[0]
	}
	return object, typeOf(value) == "object"
}

// fenced matches a Markdown code block, with its language and content. A fence in a JSON string ends no line.
var fenced = regexp.MustCompile("(?sm)```+(?:([A-Za-z][\\w+-]*)[ \t]*\r?\n|(?i:json))?\\s*(.*?)\\s*```+[ \t\r]*$")

// Answer returns the JSON in a model's answer, mended, or else why there is none that matches.
// The JSON can stand among other words if it is set apart from them, and is the only such.
func (s *Schema) Answer(answer string) (text []byte, mismatch string) {
	answer = strings.TrimSpace(answer)
	v := s.judge([]byte(answer))
	if v.err == nil {
		return v.text, ""
	}
	candidates := s.candidates(answer)
	if len(candidates) > 1 {
		return nil, "it holds several blocks of JSON. Give only one."
	}
	if text, _, ok := lenient(candidates[0]); ok {
		v = s.mend(s.judge(text))
	} else {
		v = s.judge([]byte(candidates[0]))
	}
	if v.err != nil {
		return nil, explain(v.err, v.value, s.parts)
	}
	return v.text, ""
}

// candidates returns the parts of an answer that may be its JSON. There is at least one.
func (s *Schema) candidates(answer string) []string {
	if _, _, ok := lenient(answer); ok {
		return []string{answer}
	}
	var blocks []string
	for _, block := range fenced.FindAllStringSubmatch(answer, -1) {
		if block[1] == "" || strings.HasPrefix(strings.ToLower(block[1]), "json") {
			blocks = append(blocks, block[2])
		}
	}
	// A fence that is still open may hold a correction, which was cut off.
	rest := fenced.ReplaceAllString(answer, "")
	if len(blocks) > 0 && !strings.Contains(rest, "```") {
		if part := setApart.FindStringSubmatch(rest); part != nil && json.Valid([]byte(part[1])) {
			blocks = append(blocks, part[1])
		}
		return slices.Compact(blocks)
	}
	if part := setApart.FindStringSubmatch(answer); part != nil {
		return []string{part[1]}
	}
	if s.compiled.Enum != nil { // a choice without its quotes
		return []string{string(quote(answer))}
	}
	return []string{answer}
}

// setApart matches a text whose only brackets are in one stretch,
// which begins a line or follows a colon, and ends a line.
var setApart = regexp.MustCompile(`(?s)^(?:[^\[\]{}]*[:\n]\s*)?([\[{].*[\]}])\.?[ \t\r]*(?:\n[^\[\]{}]*)?$`)
