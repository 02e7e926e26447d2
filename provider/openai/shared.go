package openai

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

// This file holds the shapes that the two APIs have in common.

type function struct {
	Type        string         `json:"type,omitempty"`
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Parameters  jsontext.Value `json:"parameters"`
	Strict      *bool          `json:"strict,omitzero"`
}

type outputFormat struct {
	Type   string         `json:"type,omitempty"`
	Name   string         `json:"name"`
	Schema jsontext.Value `json:"schema"`
	Strict bool           `json:"strict"`
}

// output returns the instructions and native format, if any, that ask for req.Output.
// Compatible servers constrain all output to a format, which would rule out calls, and
// many do not show the schema to the model.
func (s *server) output(req *chat.Request) (instructions string, format *outputFormat) {
	if len(req.Output) == 0 || !wire.IsObjectSchema(req.Output) || !s.official && len(req.Tools) > 0 {
		return wire.Prompted(req), nil
	}
	format = &outputFormat{Name: "output"}
	format.Schema, format.Strict = wire.Strict(req.Output, wire.OpenAIRules)
	if !format.Strict {
		format.Schema = wire.Portable(jsontext.Value(req.Output))
	}
	if s.official {
		return req.Instructions, format
	}
	return wire.Prompted(req), format
}

type tokenDetails struct {
	Cached     int `json:"cached_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
	Reasoning  int `json:"reasoning_tokens"`
}

// list writes turns one after another. Neither API takes an empty list.
func list(b *wire.Body, turns []wire.Turn) {
	for _, t := range turns {
		b.Element(t.JSON)
	}
	if len(turns) == 0 {
		b.Element(emptyPrompt)
	}
}

var emptyPrompt = []byte(`{"role":"user","content":""}`)
