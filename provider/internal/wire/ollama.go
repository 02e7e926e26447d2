package wire

import (
	"context"
	"fmt"
	"io"
	"math/bits"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/errand-go/errand/chat"
)

// An ollama is a server that cuts a request to fit its window, and tells of it only by the tokens that it reports.
type ollama struct {
	status     string // the URL that lists the loaded models
	model, key string
	client     *http.Client
}

// ollamaLeast is Ollama's smallest default window.
const ollamaLeast = 4096

// findOllama returns nil for any other server.
func findOllama(o Options, client *http.Client) *ollama {
	u, err := url.Parse(o.BaseURL)
	if err != nil || o.Provider != "ollama" && u.Port() != "11434" {
		return nil
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1") + "/api/ps"
	return &ollama{status: u.String(), model: o.Model, key: o.APIKey, client: client}
}

// A count is the tokens that a server reported for the first messages of a conversation.
type count struct{ messages, tokens int }

// check returns an overflow if fewer tokens were reported than req must have, and it may not have fitted.
// Known, which may be zero, is the count of an earlier request that req extends.
func (o *ollama) check(ctx context.Context, req *chat.Request, known count, reported int) error {
	s := span{known.tokens, known.tokens}
	if known.tokens == 0 {
		s.add(req.Instructions)
		for _, t := range req.Tools {
			s.most += (len(t.Description) + len(t.Schema)) / 2 // a template may leave them out
		}
	}
	for _, m := range req.Messages[known.messages:] {
		s.addMessage(m)
	}
	if reported == 0 || reported >= s.least {
		return nil
	}
	window := o.window(ctx)
	if seen := max(reported, known.tokens); window == 0 && seen >= ollamaLeast/4 {
		window = max(ollamaLeast, 1<<bits.Len(uint(seen-1))) // it keeps half or more, and its defaults are powers of two
	}
	if window == 0 || s.most <= window {
		return nil
	}
	return &chat.Error{Kind: chat.Overflow, Window: window, Message: fmt.Sprintf(
		"Ollama read only %d tokens of the request, to fit its window of %d: OLLAMA_CONTEXT_LENGTH sets a larger one",
		reported, window)}
}

// window asks for the window with which the model is loaded. It returns zero if the server does not say.
func (o *ollama) window(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, o.status, nil)
	if err != nil {
		return 0
	}
	if o.key != "" {
		req.Header.Set("Authorization", "Bearer "+o.key)
	}
	res, err := o.client.Do(req)
	if err != nil {
		return 0
	}
	defer res.Body.Close()
	var loaded struct {
		Models []struct {
			Name   string `json:"name"`
			Window int    `json:"context_length"`
		} `json:"models"`
	}
	data, _ := io.ReadAll(io.LimitReader(res.Body, 1<<20))
	_ = Unmarshal(data, &loaded) // any other answer lists no model
	for _, m := range loaded.Models {
		if strings.EqualFold(m.Name, o.model) || strings.EqualFold(m.Name, o.model+":latest") {
			return m.Window
		}
	}
	return 0
}

// A span is the least and the most tokens that some text may have, whatever the tokenizer.
type span struct{ least, most int }

func (s *span) addMessage(m chat.Message) {
	s.most += 16 // for the template's own
	for _, p := range m.Parts {
		switch {
		case p.Call != nil:
			s.add(string(p.Call.Args))
		case p.Result != nil:
			s.add(p.Result.Text)
		case p.Kind == chat.KindText:
			s.add(p.Text)
		case p.File != nil && isText(p.File):
			s.add(string(p.File.Data))
		default:
			s.most += len(p.Text) / 2
		}
	}
}

// add counts a token for each word, and for each three digits or sixteen bytes of a long one.
func (s *span) add(text string) {
	least := 0
	isGap := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '\'' && !unicode.IsMark(r)
	}
	for word := range strings.FieldsFuncSeq(text, isGap) {
		size := 16
		if strings.Trim(word, "0123456789") == "" {
			size = 3
		}
		least += (len(word) + size - 1) / size
	}
	s.least += least * 9 / 10
	s.most += max(len(text)/2, 2*least)
}
