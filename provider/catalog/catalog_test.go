package catalog

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
)

func TestEveryRowIsWellFormed(t *testing.T) {
	form := regexp.MustCompile(
		`^[a-z]+:[^A-Z\s]+(\t\d+){3}\t(\d+(,[\d.e-]+){4} ?)*\t[a-z ]*\t([+-][a-z]+ ?)*\t(-|\d{4}-\d\d-\d\d)$`)
	rows := 0
	for line := range strings.Lines(table) {
		if line = strings.TrimSpace(line); line[0] == '#' {
			continue
		}
		rows++
		if !form.MatchString(line) {
			t.Fatalf("bad row %q", line)
		}
		row := strings.Split(line, "\t")
		var e Entry
		e.read(row[1:])
		for trait := range strings.FieldsSeq(row[6]) {
			if traitNames[trait[1:]] == 0 {
				t.Errorf("%s has the unknown trait %s", row[0], trait)
			}
		}
		rising := slices.IsSortedFunc(e.Tiers, func(a, b chat.Tier) int { return a.Above - b.Above })
		unknown := slices.ContainsFunc(e.Efforts, func(s string) bool { return !slices.Contains(Efforts, s) })
		if !rising || len(e.Tiers) > 0 && e.Tiers[0].Above != 0 || unknown || e.MaxInput > e.Window {
			t.Errorf("%s is %+v", row[0], e)
		}
	}
	if rows < 1000 || !regexp.MustCompile(`^genai-prices \S+ and LiteLLM \S+, \d{4}-\d\d-\d\d$`).MatchString(Source()) {
		t.Errorf("%d rows from %q", rows, Source())
	}
}

func TestARowIsRead(t *testing.T) {
	e := Entry{Traits: ReasoningBudget | CacheMarks}
	e.read([]string{"900", "700", "200", "0,1,2,0.1,1.25 500,3,4,0,0", "low high", "-budget +schema", "2030-01-02"})
	want := Entry{
		Info: chat.Info{Window: 900, MaxInput: 700, MaxOutput: 200, Tiers: []chat.Tier{
			{Prices: chat.Prices{Input: 1, Output: 2, CacheRead: 0.1, CacheWrite: 1.25}},
			{Above: 500, Prices: chat.Prices{Input: 3, Output: 4}},
		}},
		Traits: CacheMarks | OutputSchema, Efforts: []string{"low", "high"}, Retires: "2030-01-02",
	}
	if !reflect.DeepEqual(e, want) {
		t.Errorf("got %+v", e)
	}
}

func TestFiguresHoldOnlyWhereTheyAreRight(t *testing.T) {
	const (
		gateway = "http://127.0.0.1:4000/v1"
		sonnet  = "us.anthropic.claude-sonnet-5-5"
		arn     = "arn:aws:bedrock:us-east-1:123456789012:"
	)
	for _, c := range []struct{ provider, model, url, base, want string }{
		{"openai", "gpt-5.5", "https://api.openai.com/v1", "", "openai:gpt-5.5"},
		{"openai-chat", "gpt-5.5", gateway, "", "openai:gpt-5.5"},
		{"corp", "claude-sonnet-5-5", gateway, "", "anthropic:claude-sonnet-5-5"},
		{"anthropic", "claude-sonnet-5-5-20260928", gateway, "", "anthropic:claude-sonnet-5-5"},
		{"google", "models/gemini-3.8-flash", gateway, "", "google:gemini-3.8-flash"},
		{"openai-chat", "openai/gpt-oss-120b", "https://api.groq.com/openai/v1", "", "groq:openai/gpt-oss-120b"},
		{"openrouter", "~anthropic/claude-sonnet-latest", gateway, "", "openrouter:~anthropic/claude-sonnet-latest"},
		{"bedrock", arn + "inference-profile/" + sonnet, gateway, "", "bedrock:" + sonnet},
		{"bedrock", arn + "application-inference-profile/a1b2", gateway, "bedrock:" + sonnet, "bedrock:" + sonnet},
		{"openai-chat", "fast", gateway, "groq:openai/gpt-oss-120b", "groq:openai/gpt-oss-120b"},

		{"bedrock", arn + "application-inference-profile/a1b2", gateway, "", ""},
		{"openai", "gpt-9", "https://api.openai.com/v1", "", ""},
		{"openai", "gpt-5.5-tuned", "https://api.openai.com/v1", "", ""},
		{"openai-chat", "openai/gpt-oss-120b", gateway, "", ""},
		{"openai-chat", "deepseek-v4-pro", gateway, "", ""},
		{"google", "gemma-4-31b-it", gateway, "", ""},
		{"openai-chat", "gpt-4", gateway, "", ""},
		{"openai-chat", "gpt-5.5", gateway, None, ""},
		{"ollama", "gpt-5.5", gateway, "", ""},
		{"anthropic", "claude-sonnet-5-5", "http://localhost:11434", "", ""},
		{"anthropic", "claude-sonnet-5-5", "https://api.deepseek.com/anthropic", "", ""},
	} {
		want, listed := Lookup(c.want)
		if listed != (c.want != "") || listed && (want.Window == 0 || want.Tiers == nil) {
			t.Fatalf("%q is listed as %+v", c.want, want)
		}
		got, err := Entry{Base: c.base}.For(c.provider, c.model, c.url)
		if err != nil || !reflect.DeepEqual(got.Info, want.Info) || !slices.Equal(got.Efforts, want.Efforts) {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestWhatIsSetReplacesWhatIsListed(t *testing.T) {
	listed, _ := Lookup("openai:gpt-6-astra")
	got, err := Entry{Info: chat.Info{Window: 9000}, Efforts: []string{"low"}}.For("openai", "gpt-6-astra", "")
	want := chat.Info{Window: 9000, MaxOutput: listed.MaxOutput, Tiers: listed.Tiers}
	if err != nil || !reflect.DeepEqual(got.Info, want) || got.Effort("max") != "low" || got.Traits != listed.Traits {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := (Entry{Base: "openai:gpt-5.5-typo"}).For("openai", "m", ""); err == nil {
		t.Error("an unknown base was accepted")
	}
}

func TestTheNearestEffortIsChosen(t *testing.T) {
	some := Entry{Efforts: []string{"none", "low", "medium", "high", "max"}}
	for _, c := range []struct {
		entry       Entry
		effort, got string
	}{
		{some, "minimal", "low"},
		{some, "xhigh", "high"},
		{some, "none", "none"},
		{some, "", ""},
		{some, "novel", "novel"},
		{Entry{Efforts: []string{"medium", "high"}}, "none", "medium"},
		{Entry{}, "max", "max"},
		{Entry{Traits: NoReasoning}, "high", ""},
	} {
		if got := c.entry.Effort(c.effort); got != c.got {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAClaudesNameShowsItsTraits(t *testing.T) {
	for name, want := range map[string]Traits{
		"anthropic:claude-3-5-sonnet-20241022":    CacheMarks | ReasoningBudget,
		"anthropic:claude-sonnet-4-20250514":      CacheMarks | ReasoningBudget,
		"anthropic:claude-opus-4.5":               CacheMarks | ReasoningBudget | OutputSchema,
		"anthropic:claude-opus-12":                CacheMarks | OutputSchema,
		"bedrock:anthropic.claude-v2:1":           ReasoningBudget,
		"bedrock:eu.anthropic.claude-opus-4-6-v1": CacheMarks | OutputSchema,
		"bedrock:eu.anthropic.claude-opus-4-7":    CacheMarks,
	} {
		if e, _ := Lookup(name); e.Traits != want || e.Family != Claude {
			t.Errorf("%s is %+v, want the traits %b", name, e, want)
		}
	}
}

func BenchmarkLookupOfAnUnknownModel(b *testing.B) {
	for b.Loop() {
		Lookup("openrouter:someone/new-model")
	}
}
