package mcp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand/internal/schema"
)

// The codes of the errors that stand in for a response which could not be read.
const (
	codeUnreadable = -1_000_001
	codeTooLarge   = -1_000_002
)

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// A message is one of JSON-RPC, from a server.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  jsontext.Value `json:"params,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   jsontext.Value `json:"error,omitzero"`

	text []byte // in a form that the SDK can decode
}

// messagesIn returns the messages in a frame, which may also hold logs and banners. In place of
// a response that cannot be read it returns an error, so that its call does not wait in vain.
func messagesIn(f frame) []message {
	start := bytes.IndexByte(f.text, '{')
	if start < 0 {
		return nil
	}
	// A message can follow output that lacks its newline, such as a row of dots. After a label, it is a log of one.
	before, text := f.text[:start], f.text[start:]
	label := bytes.TrimLeft(before, " \t\r\n[")
	if len(label) > 0 && bytes.ContainsAny(label[len(label)-1:], " \t:=>'\"([") {
		return nil
	}
	if f.cut {
		return inPlaceOf(text, codeTooLarge, fmt.Sprintf("its response is larger than the limit of %d MiB", maxMessage>>20))
	}
	found, rest := leadingMessages(text)
	if bytes.Contains(rest, []byte(`"jsonrpc"`)) {
		var more []message
		more, rest = leadingMessages(quoteNonFinite(rest))
		found = append(found, more...)
	}
	return append(found, inPlaceOf(rest, codeUnreadable, "its response is not valid JSON")...)
}

// leadingMessages reads the JSON objects that text begins with, as those of a batch, and returns
// the ones that are messages. rest is from where it could read no more.
func leadingMessages(text []byte) (found []message, rest []byte) {
	for rest = text; bytes.HasPrefix(rest, []byte("{")); {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(rest), lenient)
		if decoder.SkipValue() != nil {
			break
		}
		end := decoder.InputOffset()
		m := message{text: rest[:end]}
		if json.Unmarshal(m.text, &m, lenient) == nil && m.Version == "2.0" && m.mend() {
			found = append(found, m)
		}
		rest = bytes.TrimLeft(rest[end:], " \t\r\n,")
	}
	return found, rest
}

var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// quoteNonFinite makes strings of the numbers that Python writes and JSON lacks.
func quoteNonFinite(text []byte) []byte {
	if !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
		return text
	}
	return stringOrNonFinite.ReplaceAllFunc(text, func(token []byte) []byte {
		if token[0] == '"' {
			return token
		}
		return strconv.AppendQuote(nil, string(token))
	})
}

// The SDKs write a response's id just after its version, or just before: at its beginning, or at its end.
const versionAndID = `(?:"jsonrpc": ?"2\.0", ?"id": ?(\d{1,15})|"id": ?(\d{1,15}), ?"jsonrpc": ?"2\.0")`

var responseEnds = regexp.MustCompile(
	`(?s)^\{(?:` + versionAndID + `, ?"(?:result|error)"|"(?:result|error)".*` + versionAndID + `\}\s*$)`)

// inPlaceOf returns an error for the request that an unreadable text responds to, if its ends tell which.
func inPlaceOf(text []byte, code int64, why string) []message {
	if len(text) > 512 {
		text = append(text[:256:256], text[len(text)-256:]...)
	}
	ids := responseEnds.FindSubmatch(text)
	if ids == nil {
		return nil
	}
	m := message{Version: "2.0", ID: bytes.Join(ids[1:], nil), Error: encode(jsonrpc.Error{Code: code, Message: why})}
	m.text = encode(m)
	return []message{m}
}

// encode is for values that came from JSON, and so can be encoded.
func encode[T any](value T) jsontext.Value {
	text, _ := json.Marshal(value, lenient)
	return text
}

// mend gives m a text that the SDK can decode, and reports whether there is one.
func (m *message) mend() bool {
	if m.Method != "" {
		_, err := jsonrpc.DecodeMessage(m.text)
		return err == nil
	}
	id, err := strconv.ParseInt(strings.Trim(string(m.ID), `"`), 10, 64) // as all of the SDK's requests have
	if err != nil {
		return false
	}
	m.ID = strconv.AppendInt(nil, id, 10)
	readable := !schema.TooDeep(m.text)
	if m.Error != nil && m.Error.Kind() != 'n' {
		m.Result, m.Error = nil, mendError(m.Error)
	} else if readable {
		m.Result, readable = mendResult(m.Result)
	}
	if !readable {
		m.Result, m.Error = nil, encode(jsonrpc.Error{Code: codeUnreadable, Message: "its response could not be decoded"})
	}
	m.text = encode(m)
	return true
}

func mendError(given jsontext.Value) jsontext.Value {
	var e struct {
		Code    int64  `json:"code"`
		Message string `json:"message"`
	}
	if json.Unmarshal(given, &e, lenient) == nil && e.Message != "" {
		return given
	}
	return encode(jsonrpc.Error{Code: cmp.Or(e.Code, jsonrpc.CodeInternalError), Message: asText(given)})
}

// asText returns a JSON string's text, and the JSON of anything else.
func asText(value jsontext.Value) (text string) {
	if value.Kind() == '"' && json.Unmarshal(value, &text, lenient) == nil {
		return text
	}
	return string(value)
}

// mendResult keeps what can be read of a list of tools, or of a tool's result. It tells them by their members.
func mendResult(given jsontext.Value) (_ jsontext.Value, readable bool) {
	var members map[string]jsontext.Value
	if json.Unmarshal(given, &members, lenient) != nil || members == nil {
		return nil, false
	}
	_, isCall := members["content"]
	switch {
	case members["tools"].Kind() == '[' && !isCall:
		members["tools"] = encode(mendTools(itemsOf(members["tools"])))
		return encode(members), true
	case !isCall && isGiven(members["task"]): // the work has only begun
		return nil, false
	case !isCall && isGiven(members["error"]):
		members["content"], members["isError"] = members["error"], jsontext.Value("true")
	case !isCall && isGiven(members["toolResult"]): // of the protocol's first draft
		members["content"] = members["toolResult"]
	case !isCall && isSet(members["isError"]) && isGiven(members["message"]):
		members["content"] = members["message"]
	case !isCall || new(sdk.CallToolResult).UnmarshalJSON(given) == nil:
		return given, true
	case members["inputRequests"] != nil || members["requestState"] != nil:
		return nil, false
	}
	result := struct {
		Content    []jsontext.Value `json:"content"`
		Structured jsontext.Value   `json:"structuredContent,omitzero"`
		IsError    bool             `json:"isError"`
	}{Structured: members["structuredContent"], IsError: isSet(members["isError"])}
	for _, block := range itemsOf(members["content"]) {
		result.Content = append(result.Content, mendBlock(block))
	}
	return encode(result), true
}

// isGiven reports whether a member is there, and is not null, false or empty text.
func isGiven(value jsontext.Value) bool {
	return !slices.Contains([]string{"", "null", "false", `""`}, string(value))
}

// isSet reports whether a flag is on, however it is written.
func isSet(flag jsontext.Value) bool {
	return !slices.Contains([]string{"", "null", "false", "0"}, strings.ToLower(asText(flag)))
}

// itemsOf returns the items of a list, or else the value as the only one.
func itemsOf(value jsontext.Value) (items []jsontext.Value) {
	if json.Unmarshal(value, &items, lenient) != nil {
		return []jsontext.Value{value}
	}
	return items
}

// mendBlock returns a block of content that the SDK can decode. One of no known kind is shown as its JSON.
func mendBlock(given jsontext.Value) jsontext.Value {
	if new(sdk.CallToolResult).UnmarshalJSON(fmt.Appendf(nil, `{"content":[%s]}`, given)) == nil {
		return given
	}
	var members map[string]jsontext.Value
	_ = json.Unmarshal(given, &members, lenient) // what is no object has none
	var block sdk.Content
	switch data, mediaType := members["data"], asText(members["mimeType"]); {
	case members["text"] != nil:
		block = &sdk.TextContent{Text: asText(members["text"])}
	case data.Kind() == '"' && mediaType != "":
		block = &sdk.TextContent{Text: "[" + mediaType + " content, which could not be decoded]"}
		if decoded, err := anyBase64(asText(data)); err == nil {
			block = &sdk.ImageContent{MIMEType: mediaType, Data: decoded}
		}
	default:
		block = &sdk.TextContent{Text: asText(given)}
	}
	return encode(block)
}

// anyBase64 decodes base64 of either alphabet, padded or not, and alone or in a data URL.
func anyBase64(text string) ([]byte, error) {
	text = text[strings.IndexByte(text, ',')+1:]
	return base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(text))
}

// metaNeedsTasks marks a tool that can only be called as a task. The SDK drops the member that says so.
const metaNeedsTasks = "errand/needs-tasks"

// mendTools keeps of each tool what is used, so that an odd member elsewhere cannot cost the whole list.
func mendTools(given []jsontext.Value) []jsontext.Value {
	var tools []jsontext.Value
	for _, item := range given {
		var members, execution map[string]jsontext.Value
		if json.Unmarshal(item, &members, lenient) != nil || members["name"].Kind() != '"' {
			continue
		}
		tool := map[string]jsontext.Value{"inputSchema": jsontext.Value(`{"type":"object"}`)}
		for name, kind := range map[string]jsontext.Kind{"name": '"', "title": '"', "description": '"', "inputSchema": '{'} {
			if members[name].Kind() == kind {
				tool[name] = members[name]
			}
		}
		_ = json.Unmarshal(members["execution"], &execution, lenient) // most have none
		if asText(execution["taskSupport"]) == "required" {
			tool["_meta"] = encode(map[string]bool{metaNeedsTasks: true})
		}
		tools = append(tools, encode(tool))
	}
	return tools
}
