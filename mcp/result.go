package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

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
	if _, null := structured.(json.RawMessage); null { // the SDK decodes all else
		structured = nil
	}
	var more json.RawMessage
	if structured != nil && !repeats(structured, content.Text) && !mirrors(structured, result.Content) {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(structured) // it came from JSON
		more = bytes.TrimSpace(text.Bytes())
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
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return structured == text || decoder.Decode(&parsed) == nil &&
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
