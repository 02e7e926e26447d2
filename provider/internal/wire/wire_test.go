package wire

import (
	"bufio"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func readEvents(input string, bufferSize int) (all []string) {
	events := Events{R: bufio.NewReaderSize(strings.NewReader(input), bufferSize)}
	for data, err := events.Next(); err == nil; data, err = events.Next() {
		all = append(all, string(data))
	}
	return all
}

func TestEvents(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for input, want := range map[string][]string{
		"\ufeffdata: a\r\n\r\n: comment\n\nevent: b\nid: 1\ndata:b\n\n": {"a", "b"},
		"data: a\ndata: b\n\ndata:\n\n\ndata: c":                        {"a\nb", "c"},
		"data: a\n\n{\n  \"error\": 1\n}\n":                             {"a", "{\n\"error\": 1\n}"},
		"data: " + long + "\n\n":                                        {long},
	} {
		if got := readEvents(input, 4096); !slices.Equal(got, want) {
			t.Errorf("%.80q gave %.80q", input, got)
		}
	}
}

func FuzzEvents(f *testing.F) {
	f.Add("event: a\r\ndata: 0123456789abcdef0123456789\r\n\r\n{\"error\":1}\n")
	f.Fuzz(func(t *testing.T, input string) {
		if small, large := readEvents(input, 16), readEvents(input, len(input)+16); !slices.Equal(small, large) {
			t.Errorf("a small buffer gave %q, a large one %q", small, large)
		}
	})
}

// Whatever matches a template must decode to the event that was learnt, but for its holes.
func FuzzTemplate(f *testing.F) {
	const learnt = `{"n":1,"delta":{"text": "a" ,"stop":null},"p":"x"}`
	f.Add(`{"n":22,"delta":{"text": "b\n\u00e9" ,"stop":null},"p":"xyz"}`)
	f.Add(`{"n":2,"delta":{"text": "b","refusal":"c" ,"stop":null},"p":"x"}`)
	f.Add(`{"n":2,"delta":{"text": "b" ,"stop":null},"p":"x","error":"y"}`)
	f.Add(`{"n":2,"delta":{"text": null ,"stop":null},"p":"x"}`)
	var e struct {
		N     Span `json:"n"`
		P     Span `json:"p"`
		Delta struct {
			Text Span `json:"text"`
		} `json:"delta"`
	}
	var template Template
	err := Unmarshal([]byte(learnt), &e)
	template.Learn([]byte(learnt), e.Delta.Text, e.P, e.N)
	if text, ok := template.Match([]byte(learnt)); err != nil || !ok || text != "a" {
		f.Fatalf("an event does not match itself: %v", err)
	}
	f.Fuzz(func(t *testing.T, event string) {
		text, ok := template.Match([]byte(event))
		if !ok {
			return
		}
		var got map[string]json.RawMessage
		var delta map[string]*string
		if json.Unmarshal([]byte(event), &got) != nil || json.Unmarshal(got["delta"], &delta) != nil || len(got) != 3 ||
			!utf8.ValidString(text) || !reflect.DeepEqual(delta, map[string]*string{"text": &text, "stop": nil}) {
			t.Errorf("%s matched with the text %q", event, text)
		}
	})
}

func TestExtraSettingsMerge(t *testing.T) {
	params := json.RawMessage(`{"a":1,"b":{"c":2},"d":3,"tools":[1]}`)
	got, err := Open(params, []byte(`{"a":9,"b":{"e":4},"d":null,"tools":[2],"f":5}`), "messages")
	if want := `{"a":9,"b":{"c":2,"e":4},"tools":[1,2],"f":5,"messages":[`; string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	for _, extra := range []string{`[]`, `{`, `{"messages":[]}`} {
		if _, err := Open(params, []byte(extra), "messages"); err == nil {
			t.Errorf("%s was accepted", extra)
		}
	}
}

func TestStrictKeepsToWhatEachAPITakes(t *testing.T) {
	for _, c := range []struct {
		property       string
		openAI, claude bool
	}{
		{`{"type":["null","array"],"items":{"type":"string","maxLength":3}}`, true, true},
		{`{"oneOf":[{"type":"string"},{"type":"null"}]}`, true, true},
		{`{"type":"object","properties":{"optional":{"type":"string"}}}`, false, true},
		{`{"$ref":"#","description":"recursive"}`, true, false},
		{`{"type":"object","additionalProperties":{"type":"string"}}`, false, false},
		{`{"type":"array"}`, false, false},
		{`true`, false, false},
	} {
		for rules, want := range map[Rules]bool{OpenAIRules: c.openAI, ClaudeRules: c.claude} {
			got, ok := Strict([]byte(`{"type":"object","properties":{"p":`+c.property+`},"required":["p"]}`), rules)
			if ok != want || ok && (!got.IsValid() || ContainsAny(string(got), `"oneOf"`, `"maxLength"`, "recursive")) {
				t.Errorf("%s under rules %d: got %s, %v", c.property, rules, got, ok)
			}
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"1.5": 1500 * time.Millisecond, "-1": 0, "soon": 0, "": 0, "Mon, 02 Jan 2006 15:04:05 GMT": 0,
	} {
		if got := retryAfter(http.Header{"Retry-After": {value}}); got != want {
			t.Errorf("%q is %v, want %v", value, got, want)
		}
	}
	if got := retryAfter(
		http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}); got.Round(
		10*time.Minute) != time.Hour {
		t.Errorf("a date in an hour is %v", got)
	}
}
