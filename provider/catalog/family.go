package catalog

import (
	"regexp"
	"strconv"
	"strings"
)

// A Family is a group of models that want their requests in the same form.
type Family string

// The families that need something of their own.
const (
	Claude   Family = "claude"
	DeepSeek Family = "deepseek"
	Gemini   Family = "gemini"
	GPT      Family = "gpt" // OpenAI's hosted models
	Mistral  Family = "mistral"
	Nova     Family = "nova"
	Qwen     Family = "qwen"
	Writer   Family = "writer"
)

// Traits is a set of abilities and demands.
type Traits uint

// The traits.
const (
	// OutputSchema means that a Claude or Gemini can be held to an output schema, even while it has tools.
	OutputSchema Traits = 1 << iota
	// CacheMarks means that the model caches a prefix where a request marks it.
	CacheMarks
	// NoReasoning means that the model refuses any setting of reasoning.
	NoReasoning
	// ReasoningBudget means that reasoning is set in tokens, not as an effort.
	ReasoningBudget
	// BetweenTools means that a Claude turns reasoning off with "between_tools", not "disabled".
	BetweenTools
	// SignedCalls means that a turn of calls must carry a signature.
	SignedCalls
	// ToolsOrReasoning means that on Chat Completions the model takes tools only with the effort "none".
	ToolsOrReasoning
)

var (
	claudeVersion = regexp.MustCompile(`claude-(?:[a-z]+-|v)?(\d+)(?:[-.](\d)\b)?`)
	oldGemini     = regexp.MustCompile(`gemini-[12]\b`)
	gptName       = regexp.MustCompile(`^(ft:)?(gpt-\d|o\d|chatgpt-)`)
	plainGPT      = regexp.MustCompile(`gpt-[34]|-chat`)
	mistralName   = regexp.MustCompile(`(mi[sx]|magis|minis|codes|devs|pix)tral`)
	// standIn matches the names under which local servers offer their models to programs that know no others.
	standIn = regexp.MustCompile(`^gpt-(3\.5|4$|4-vision)`)
)

// byName returns what a name shows of a model, listed or not. It never shows a limit or a price.
func byName(provider, model string) Entry {
	switch model = strings.ToLower(model); {
	case strings.Contains(model, "claude"):
		return Entry{Family: Claude, Traits: claudeTraits(provider, model)}
	case oldGemini.MatchString(model):
		return Entry{Family: Gemini, Traits: ReasoningBudget}
	case strings.Contains(model, "gemini-"):
		return Entry{Family: Gemini, Traits: SignedCalls | OutputSchema}
	case gptName.MatchString(model) && plainGPT.MatchString(model):
		return Entry{Family: GPT, Traits: NoReasoning}
	case gptName.MatchString(model):
		return Entry{Family: GPT}
	case mistralName.MatchString(model):
		return Entry{Family: Mistral}
	case strings.HasPrefix(model, "deepseek-"):
		return Entry{Family: DeepSeek}
	case strings.Contains(model, "amazon.nova"):
		return Entry{Family: Nova, Traits: CacheMarks}
	case strings.Contains(model, "qwen"):
		return Entry{Family: Qwen}
	case strings.Contains(model, "writer."):
		return Entry{Family: Writer}
	}
	return Entry{}
}

// claudeTraits reads a Claude's version. One without a number is an alias of a recent one.
func claudeTraits(provider, model string) Traits {
	version := 5.0
	if m := claudeVersion.FindStringSubmatch(model); m != nil {
		version, _ = strconv.ParseFloat(m[1]+"."+m[2], 64)
	}
	var t Traits
	if version >= 3.7 || strings.Contains(model, "haiku") && version == 3.5 || provider != "bedrock" {
		t |= CacheMarks
	}
	if version < 4.6 {
		t |= ReasoningBudget
	}
	if version >= 4.5 && (version < 4.7 || provider != "bedrock") {
		t |= OutputSchema
	}
	return t
}

// maker returns the provider that alone can serve a model of that name, or "".
func maker(model string) string {
	switch family := byName("", model).Family; {
	case family == Claude:
		return "anthropic"
	case family == Gemini:
		return "google"
	case family == GPT && !standIn.MatchString(model):
		return "openai"
	}
	return ""
}
