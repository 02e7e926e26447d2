package oracle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
)

// requests returns requests, without messages, that together use every setting but Extra.
func (a api) requests() map[string]chat.Request {
	settings := chat.Settings{MaxTokens: 9000, Reasoning: "high"}
	if !a.noStop {
		settings.Stop = []string{"END"}
	}
	return map[string]chat.Request{
		"tools":            {Tools: tools},
		"output":           {Output: schema},
		"tools and output": {Tools: tools, Output: schema},
		"settings":         {Tools: tools, Settings: settings},
		"no reasoning":     {Settings: chat.Settings{Reasoning: "none"}},
		"sampling":         {Settings: chat.Settings{Temperature: new(0.5), TopP: new(0.9)}},
	}
}

func TestRequestsSurviveTheSDKsTypes(t *testing.T) {
	for _, a := range apis {
		for _, model := range a.models {
			for name, req := range a.requests() {
				var want []string
				if a.name == anthropicAPI.name && name == "sampling" {
					// The SDK speaks a newer version of the API than the adapter, and that has no sampling.
					want = []string{"/temperature is lost", "/top_p is lost"}
				}
				for _, onDelta := range []func(chat.Delta){nil, func(chat.Delta) {}} {
					req.OnDelta = onDelta
					title := fmt.Sprintf("%s/%s/%s/streamed=%t", a.name, model, name, onDelta != nil)
					t.Run(title, func(t *testing.T) {
						body := a.send(t, model, req)
						if got := a.changes(t, body); !slices.Equal(got, want) {
							t.Errorf("got %q, want %q, for %s", got, want, body)
						}
					})
				}
			}
		}
	}
}

// member matches the name of an object's member, but not one in JSON that is quoted in a string.
var member = regexp.MustCompile(`[{,]"(\w+)":`)

// freeForm matches the members whose values the caller shapes, so that no SDK can know the names in them.
var freeForm = regexp.MustCompile(
	`"(parameters|input_schema|schema|input|\w+JsonSchema|args|response|json|additionalModelRequestFields)":\{`)

// withoutFreeForm returns a copy of body with spaces in place of those values.
func withoutFreeForm(t *testing.T, body []byte) []byte {
	t.Helper()
	blanked := bytes.Clone(body)
	for _, match := range freeForm.FindAllIndex(body, -1) {
		start := match[1] - 1
		var value json.RawMessage
		if err := json.NewDecoder(bytes.NewReader(body[start:])).Decode(&value); err != nil {
			t.Fatal(err)
		}
		copy(blanked[start:], strings.Repeat(" ", len(value)))
	}
	return blanked
}

func TestEveryMisspeltMemberIsNoticed(t *testing.T) {
	for _, a := range apis {
		for _, name := range []string{"settings", "output"} {
			t.Run(a.name+"/"+name, func(t *testing.T) {
				req := a.requests()[name]
				req.OnDelta = func(chat.Delta) {}
				body := a.send(t, a.models[0], req)
				if changes := a.changes(t, body); len(changes) > 0 {
					t.Fatalf("the body is wrong already: %q", changes)
				}
				members := member.FindAllSubmatchIndex(withoutFreeForm(t, body), -1)
				if len(members) == 0 {
					t.Fatalf("found no members in %s", body)
				}
				for _, match := range members {
					end := match[3]
					wrong := slices.Concat(body[:end], []byte("x"), body[end:])
					if len(a.changes(t, wrong)) == 0 {
						t.Errorf("the last name may be misspelt in %s", body[:end+1])
					}
				}
			})
		}
	}
}
