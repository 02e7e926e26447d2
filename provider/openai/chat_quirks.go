package openai

import (
	"strings"

	"github.com/errand-go/errand/provider/catalog"
	"github.com/errand-go/errand/provider/internal/wire"
)

// chatAPI is Chat Completions, with the habits of the servers that imitate it.
type chatAPI struct {
	server
	needsThoughts bool // DeepSeek refuses a turn of calls without reasoning_content
	noFormat      bool // json_schema is refused, at least for some models
	needsSigning  bool // Gemini refuses calls without a signature
	marksCache    bool // a gateway caches for Claude only when asked

	// These can also be learnt from a refusal.
	noThoughts  bool // reasoning is not taken back
	shortIDs    bool // an id is nine letters or digits
	alternates  bool // the user speaks first, and never straight after a result
	toolsAsText bool // there is no role for results
	noSystem    bool // there is none for instructions
	singleCalls bool // a turn has one call at most
	nullContent bool // the content of a turn of calls cannot be empty text
	noUsage     bool // stream_options is refused
}

func newChatAPI(s server) *chatAPI {
	family := s.entry.Family
	groq, openRouter := strings.Contains(s.identity, "groq"), strings.Contains(s.identity, "openrouter")
	deepSeek := strings.Contains(s.identity, "deepseek") || !groq && family == catalog.DeepSeek
	mistral := family == catalog.Mistral || strings.Contains(s.identity, "mistral")
	return &chatAPI{
		server:        s,
		needsThoughts: deepSeek,
		noFormat:      groq || deepSeek,
		needsSigning:  s.entry.Has(catalog.SignedCalls) && !openRouter,
		marksCache:    family == catalog.Claude && (openRouter || s.entry.Base != ""),
		noThoughts:    groq,
		shortIDs:      mistral,
		alternates:    mistral,
		nullContent:   family == catalog.Claude || family == catalog.Gemini,
	}
}

const unwanted = `(not (supported|permitted|allowed)|unsupported|unknown|unrecognized|extra_forbidden|extra inputs)`

// refuses returns a pattern for the refusal of a member or role.
func refuses(name string) string {
	return name + `.{0,80}` + unwanted + `|` + unwanted + `.{0,80}` + name
}

const badOrder = `(must|should) alternate|unexpected role|consecutive|successive|role .?tool.? (is )?not|` +
	`(unknown|invalid|unsupported) role.{0,4}tool|only .{0,20}user.{0,20}assistant.{0,20}roles`

// A remedy is a habit that a server's words call for. The first that is not yet in use is tried.
type remedy struct {
	words wire.Regexp
	habit func(*chatAPI) *bool
}

var remedies = []remedy{
	{wire.Pattern(`system (role|messages?|prompts?) (is |are )?not supported|not support .{0,12}system|` +
		`developer instruction is not enabled`), func(a *chatAPI) *bool { return &a.noSystem }},
	{wire.Pattern(`single tool.call`), func(a *chatAPI) *bool { return &a.singleCalls }},
	{wire.Pattern(`tool.call.ids?.{0,120}(length (of )?9|9 char)`), func(a *chatAPI) *bool { return &a.shortIDs }},
	{wire.Pattern(badOrder), func(a *chatAPI) *bool { return &a.alternates }},
	{wire.Pattern(badOrder), func(a *chatAPI) *bool { return &a.toolsAsText }},
	{wire.Pattern(badOrder), func(a *chatAPI) *bool { return &a.noSystem }},
	{wire.Pattern(`(content|text).{0,40}(is empty|non-empty|not be empty|is blank|at least 1 char)`),
		func(a *chatAPI) *bool { return &a.nullContent }},
	{wire.Pattern(refuses(`reasoning(_content|_details)?\b`)), func(a *chatAPI) *bool { return &a.noThoughts }},
	{wire.Pattern(refuses(`stream_options`)), func(a *chatAPI) *bool { return &a.noUsage }},
}

// Adapt implements [wire.Adapter].
func (a *chatAPI) Adapt(words string) wire.API {
	next := new(*a)
	for _, r := range remedies {
		if habit := r.habit(next); !*habit && r.words().MatchString(words) {
			*habit = true
			return next
		}
	}
	return nil
}
