package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
)

// result turns a server's result into a tool's.
func (s *Toolset) result(tool string, result *sdk.CallToolResult) (errand.Content, error) {
	content, structured := contentOf(result.Content), result.StructuredContent
	if object, ok := structured.(map[string]any); ok && result.IsError && len(object) == 1 && object["result"] != nil {
		structured = object["result"]
	}
	var more json.RawMessage
	if structured != nil && !repeats(structured, content.Text) && !mirrors(structured, result.Content) {
		more, _ = jsonv2.Marshal(structured, jsonv2.Deterministic(true), honestNumbers) // it came from JSON
	}
	if result.IsError {
		rule := s.OnError
		if rule != Error && result.Meta[metaTicket] != nil {
			// another errand's run goes on, and to try again would start a second
			rule = Failed
		}
		return errand.Content{}, s.report(rule, cmp.Or(content.Text, "Tool '"+tool+"' returned an error"), more)
	}
	content.Text = joinLines(content.Text, string(more))
	return content, nil
}

// honestNumbers marks the numbers that the SDK may have rounded in decoding them, lest a model take
// one for an exact id.
var honestNumbers = jsonv2.WithMarshalers(jsonv2.MarshalFunc(func(f float64) ([]byte, error) {
	if math.Abs(f) < 1<<53 {
		return json.Marshal(f)
	}
	return fmt.Appendf(nil, `"about %g (its last digits may be lost)"`, f), nil
}))

func joinLines(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "\n" + b
}

// repeats reports whether structured content only says again what the text does, as most does.
func repeats(structured any, text string) bool {
	if object, ok := structured.(map[string]any); ok && len(object) == 1 {
		if object["content"] == text || object["result"] == text {
			return true
		}
	}
	var parsed any
	return structured == text || json.Unmarshal([]byte(text), &parsed) == nil &&
		(reflect.DeepEqual(parsed, structured) || reflect.DeepEqual(map[string]any{"result": parsed}, structured))
}

// mirrors reports whether structured content is the result's own blocks again, media in base64 and all.
func mirrors(structured any, blocks []sdk.Content) bool {
	object, _ := structured.(map[string]any)
	list, _ := object["content"].([]any)
	return len(object) == 1 && len(list) > 0 && len(list) == len(blocks) &&
		!slices.ContainsFunc(list, func(item any) bool {
			block, _ := item.(map[string]any)
			return block["type"] == nil
		})
}

// viewable are the kinds of file that providers take.
var viewable = []string{"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}

func contentOf(blocks []sdk.Content) (c errand.Content) {
	var texts []string
	file := func(mediaType string, data []byte) {
		if slices.Contains(viewable, mediaType) && len(data) > 0 {
			c.Files = append(c.Files, chat.File{MediaType: mediaType, Data: data})
		} else {
			texts = append(texts, fmt.Sprintf("[%d bytes of %s, which cannot be shown]", len(data), cmp.Or(mediaType, "data")))
		}
	}
	for _, block := range blocks {
		switch b := block.(type) {
		case *sdk.TextContent:
			texts = append(texts, b.Text)
		case *sdk.ImageContent:
			file(b.MIMEType, b.Data)
		case *sdk.AudioContent:
			file(b.MIMEType, b.Data)
		case *sdk.ResourceLink:
			texts = append(texts, strings.TrimSpace(fmt.Sprintf("[%s](%s) %s", b.Name, b.URI, b.Description)))
		case *sdk.EmbeddedResource:
			switch r := b.Resource; {
			case r == nil:
			case len(r.Blob) == 0 || strings.HasPrefix(r.MIMEType, "text/"):
				texts = append(texts, r.Text+strings.ToValidUTF8(string(r.Blob), "\uFFFD"))
			default:
				file(r.MIMEType, r.Blob)
			}
		}
	}
	c.Text = strings.Join(texts, "\n")
	return c
}
