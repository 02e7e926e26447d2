package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
)

// call sends a call once, or twice if it is certain that no tool got the first.
func (s *Toolset) call(ctx context.Context, tool string, args json.RawMessage) (errand.Content, error) {
	for again := true; ; again = false {
		if err := s.acquire(ctx); err != nil {
			return errand.Content{}, err
		}
		c, err := s.connection(ctx)
		if err == nil {
			c.calls.Add(1)
		}
		if s.unlock(); err != nil && ctx.Err() != nil {
			return errand.Content{}, ctx.Err()
		} else if err != nil {
			return errand.Content{}, s.unavailable(err)
		}
		d := delivery{call: ctx, notified: make(chan struct{}, 1)}
		params := &sdk.CallToolParams{Name: tool, Arguments: args, Meta: sdk.Meta{"errand/idempotency-key": errand.CallFrom(ctx).IdempotencyKey()}}
		done := c.watch(ctx)
		result, err := c.session.CallTool(context.WithValue(ctx, deliveryKey{}, &d), params)
		if done(); err != nil && ctx.Err() != nil && c.process == nil {
			d.awaitNotice()
		}
		switch c.calls.Done(); {
		case err == nil:
			return s.result(tool, result)
		case ctx.Err() != nil:
			c.suspect.Store(true)
			return errand.Content{}, ctx.Err()
		case d.unsent.Load() && again:
			c.broken.Store(true)
		default:
			return errand.Content{}, s.failure(c, &d, err)
		}
	}
}

// failure says what a call that got no result means.
func (s *Toolset) failure(c *conn, d *delivery, err error) error {
	status, refusal := int(d.status.Load()), protocolError(err)
	switch {
	case status == http.StatusUnauthorized:
		c.broken.Store(true)
		return &errand.ConfigError{Err: fmt.Errorf("MCP server %q: %w", s.Name, err)}
	case status == http.StatusTooManyRequests:
		return errand.Transient(fmt.Errorf("MCP server %q: %w", s.Name, err))
	case refusal != nil:
		var details any
		if len(refusal.Data) > 0 {
			details = refusal.Data
		}
		if s.OnError == Error {
			return s.report(Error, refusal.Message, details)
		}
		return s.report(Retry, refusal.Message, details)
	}
	c.broken.Store(true)
	if err = c.explain(err); d.unsent.Load() || status/100 == 4 {
		return s.unavailable(err)
	}
	s.warn("a call got no answer: %v", err)
	return &errand.Signal{
		Kind: errand.SignalInterrupted, Err: err,
		Message: fmt.Sprintf("The connection to MCP server '%s' was lost during the call. Its effect is unknown: it may or may not have taken effect.", s.Name),
	}
}

func (s *Toolset) unavailable(err error) error {
	if s.OnError == Error {
		return fmt.Errorf("MCP server %q: %w", s.Name, err)
	}
	s.warn("a call could not be made: %v", err)
	return &errand.Signal{Kind: errand.SignalFail, Err: err, Message: fmt.Sprintf("MCP server '%s' is unavailable. The call was not made.", s.Name)}
}

// report returns what a server's error, with any details, means under the given rule.
func (s *Toolset) report(rule OnError, message string, details any) error {
	if rule == Failed {
		return errand.Fail("%s", message).With(details)
	}
	if text, err := json.Marshal(details); err == nil && details != nil && !repeats(details, message) {
		message += "\n" + string(text)
	}
	if rule == Error {
		return fmt.Errorf("MCP server %q: %s", s.Name, message)
	}
	return errand.Retry("%s", message)
}

func (s *Toolset) result(tool string, result *sdk.CallToolResult) (errand.Content, error) {
	content, structured := contentOf(result.Content), result.StructuredContent
	if result.IsError {
		if object, ok := structured.(map[string]any); ok && len(object) == 1 && object["result"] != nil {
			structured = object["result"]
		}
		return errand.Content{}, s.report(s.OnError, cmp.Or(content.Text, "Tool '"+tool+"' returned an error"), structured)
	}
	if structured != nil && !repeats(structured, content.Text) && !mirrors(structured, result.Content) {
		text, _ := json.Marshal(structured) // it came from JSON
		content.Text = strings.TrimPrefix(content.Text+"\n"+string(text), "\n")
	}
	return content, nil
}

// repeats reports whether structured content only says again what the text does, as most does.
func repeats(structured any, text string) bool {
	if object, ok := structured.(map[string]any); ok && len(object) == 1 {
		if object["content"] == text || object["result"] == text {
			return true
		}
	}
	var parsed any
	return json.Unmarshal([]byte(text), &parsed) == nil &&
		(reflect.DeepEqual(parsed, structured) || reflect.DeepEqual(map[string]any{"result": parsed}, structured))
}

// mirrors reports whether structured content is the result's own blocks again, media in base64 and all.
func mirrors(structured any, blocks []sdk.Content) bool {
	object, _ := structured.(map[string]any)
	list, _ := object["content"].([]any)
	return len(object) == 1 && len(list) > 0 && len(list) == len(blocks) && !slices.ContainsFunc(list, func(item any) bool {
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
