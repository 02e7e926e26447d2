package oracle

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"
)

// streaming holds the one member that the SDKs' parameters lack: their streaming methods add it.
type streaming struct {
	Stream bool `json:"stream"`
}

// encode writes the parameters that were read from body, as an SDK would send them.
func encode(params json.Marshaler, body []byte) ([]byte, error) {
	data, err := params.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var s streaming
	if err := json.Unmarshal(body, &s); err != nil || !s.Stream {
		return data, err
	}
	return append([]byte(`{"stream":true,`), data[1:]...), nil
}

func recode[P json.Marshaler](body []byte) ([]byte, error) {
	var params P
	if err := json.Unmarshal(body, &params); err != nil {
		return nil, err
	}
	return encode(params, body)
}

var (
	recodeChat      = recode[openai.ChatCompletionNewParams]
	recodeAnthropic = recode[anthropic.MessageNewParams]
)

// recodeResponses decodes the input item by item, since the SDK drops a list that it cannot read whole.
func recodeResponses(body []byte) ([]byte, error) {
	var params responses.ResponseNewParams
	var raw struct{ Input []json.RawMessage }
	if err := errors.Join(json.Unmarshal(body, &params), json.Unmarshal(body, &raw)); err != nil {
		return nil, err
	}
	items := make(responses.ResponseInputParam, len(raw.Input))
	for i, data := range raw.Input {
		if err := decodeItem(data, &items[i]); err != nil {
			return nil, err
		}
	}
	params.Input = responses.ResponseNewParamsInputUnion{OfInputItemList: items}
	return encode(params, body)
}

// decodeItem chooses the type of a message, which the SDK's decoder cannot do: it goes by the member "type",
// which is the same for every kind of message and optional for a plain one.
func decodeItem(data []byte, item *responses.ResponseInputItemUnionParam) error {
	var head struct{ Role, ID string }
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
		return err
	case head.Role == "":
		return json.Unmarshal(data, item)
	case head.ID == "":
		return json.Unmarshal(data, &item.OfMessage)
	}
	return json.Unmarshal(data, &item.OfOutputMessage)
}

// recodeGoogle has the outline of the body, for which the SDK has no type.
func recodeGoogle(body []byte) ([]byte, error) {
	var params struct {
		Contents []genai.Content         `json:"contents"`
		System   *genai.Content          `json:"systemInstruction,omitempty"`
		Tools    []genai.Tool            `json:"tools,omitempty"`
		Config   *genai.GenerationConfig `json:"generationConfig,omitempty"`
	}
	if err := json.Unmarshal(body, &params); err != nil {
		return nil, err
	}
	return json.Marshal(params)
}

// changes lists where the SDK's encoding of body differs from body.
func (a api) changes(t *testing.T, body []byte) []string {
	t.Helper()
	recoded, err := a.recode(body)
	if err != nil {
		return []string{err.Error()}
	}
	var ours, theirs any
	if err := json.Unmarshal(body, &ours); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(recoded, &theirs); err != nil {
		t.Fatal(err)
	}
	return diff("", ours, theirs)
}

// diff compares two JSON values, and names each difference by its path.
func diff(path string, ours, theirs any) []string {
	var changes []string
	switch ours := ours.(type) {
	case map[string]any:
		if len(ours) == 0 && theirs == nil && strings.HasSuffix(path, "/functionCall/args") {
			return nil // Google's SDK leaves out arguments that are empty
		}
		if theirs, ok := theirs.(map[string]any); ok {
			both := maps.Clone(ours)
			maps.Copy(both, theirs)
			for _, name := range slices.Sorted(maps.Keys(both)) {
				changes = append(changes, diff(path+"/"+name, ours[name], theirs[name])...)
			}
			return changes
		}
	case []any:
		if theirs, ok := theirs.([]any); ok && len(ours) == len(theirs) {
			for i := range ours {
				changes = append(changes, diff(fmt.Sprint(path, "/", i), ours[i], theirs[i])...)
			}
			return changes
		}
	}
	switch {
	case reflect.DeepEqual(ours, theirs):
		return nil
	case theirs == nil:
		return []string{path + " is lost"}
	}
	return []string{fmt.Sprintf("%s changes from %v to %v", path, ours, theirs)}
}
