package oracle

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"

	"github.com/errand-go/errand/chat"
)

// AWS's types have no JSON methods, and only a client writes them. So the functions here go by reflection.

// variants are the members of the SDK's unions that errand sends. Each is named UNION + "Member" + NAME.
var variants = []reflect.Type{
	reflect.TypeFor[types.ContentBlockMemberCachePoint](),
	reflect.TypeFor[types.ContentBlockMemberDocument](),
	reflect.TypeFor[types.ContentBlockMemberImage](),
	reflect.TypeFor[types.ContentBlockMemberReasoningContent](),
	reflect.TypeFor[types.ContentBlockMemberText](),
	reflect.TypeFor[types.ContentBlockMemberToolResult](),
	reflect.TypeFor[types.ContentBlockMemberToolUse](),
	reflect.TypeFor[types.ContentBlockMemberVideo](),
	reflect.TypeFor[types.DocumentSourceMemberBytes](),
	reflect.TypeFor[types.DocumentSourceMemberS3Location](),
	reflect.TypeFor[types.ImageSourceMemberBytes](),
	reflect.TypeFor[types.ImageSourceMemberS3Location](),
	reflect.TypeFor[types.OutputFormatStructureMemberJsonSchema](),
	reflect.TypeFor[types.ReasoningContentBlockMemberReasoningText](),
	reflect.TypeFor[types.ReasoningContentBlockMemberRedactedContent](),
	reflect.TypeFor[types.SystemContentBlockMemberCachePoint](),
	reflect.TypeFor[types.SystemContentBlockMemberText](),
	reflect.TypeFor[types.ToolInputSchemaMemberJson](),
	reflect.TypeFor[types.ToolMemberCachePoint](),
	reflect.TypeFor[types.ToolMemberToolSpec](),
	reflect.TypeFor[types.ToolResultContentBlockMemberDocument](),
	reflect.TypeFor[types.ToolResultContentBlockMemberImage](),
	reflect.TypeFor[types.ToolResultContentBlockMemberText](),
	reflect.TypeFor[types.VideoSourceMemberBytes](),
	reflect.TypeFor[types.VideoSourceMemberS3Location](),
}

// recodeConverse reads a body as the input of both operations, which a body does not tell apart.
func recodeConverse(body []byte) ([]byte, error) {
	if _, err := recodeAs(reflect.TypeFor[bedrockruntime.ConverseStreamInput](), body); err != nil {
		return nil, err
	}
	return recodeAs(reflect.TypeFor[bedrockruntime.ConverseInput](), body)
}

// recodeAs returns what a type of the SDK's keeps of data. A member or enum value that the type lacks is an error.
func recodeAs(t reflect.Type, data json.RawMessage) (json.RawMessage, error) {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[document.Interface](): // it holds any JSON
		return data, nil
	case kind == reflect.Pointer:
		return recodeAs(t.Elem(), data)
	case kind == reflect.Struct || kind == reflect.Interface:
		return recodeObject(t, data)
	case kind == reflect.Slice && t != reflect.TypeFor[[]byte]():
		return recodeList(t.Elem(), data)
	}
	value := reflect.New(t)
	if err := json.Unmarshal(data, value.Interface()); err != nil {
		return nil, err
	}
	if values := value.MethodByName("Values"); values.IsValid() && !contains(values.Call(nil)[0], value.Elem()) {
		return nil, fmt.Errorf("%s has no value %s", t.Name(), data)
	}
	return json.Marshal(value.Interface())
}

func contains(list, value reflect.Value) bool {
	for _, item := range list.Seq2() {
		if item.Equal(value) {
			return true
		}
	}
	return false
}

func recodeList(item reflect.Type, data json.RawMessage) (_ json.RawMessage, err error) {
	var items []json.RawMessage
	if err := json.Unmarshal(data, &items); err != nil {
		return nil, err
	}
	for i := range items {
		if items[i], err = recodeAs(item, items[i]); err != nil {
			return nil, err
		}
	}
	return json.Marshal(items)
}

// recodeObject is for a struct, or for a union, which is an interface.
func recodeObject(t reflect.Type, data json.RawMessage) (_ json.RawMessage, err error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	if t.Kind() == reflect.Interface && len(members) != 1 {
		return nil, fmt.Errorf("the union %s has %d members", t.Name(), len(members))
	}
	for name, value := range members {
		field, ok := fieldFor(t, name)
		if !ok {
			return nil, fmt.Errorf("%s has no member %s", t.Name(), name)
		}
		if members[name], err = recodeAs(field.Type, value); err != nil {
			return nil, err
		}
	}
	return json.Marshal(members)
}

// fieldFor returns the field that holds a member. The SDK's name for one is the API's, with a capital.
func fieldFor(t reflect.Type, member string) (_ reflect.StructField, ok bool) {
	name := strings.ToUpper(member[:1]) + member[1:]
	if name == member {
		return reflect.StructField{}, false
	}
	if t.Kind() == reflect.Struct {
		return t.FieldByName(name)
	}
	i := slices.IndexFunc(variants, func(v reflect.Type) bool { return v.Name() == t.Name()+"Member"+name })
	if i < 0 {
		return reflect.StructField{}, false
	}
	return variants[i].FieldByName("Value")
}

// Claude takes no video, so the conversation that all models share has none.
func TestVideoSurvivesConversesTypes(t *testing.T) {
	a := bedrockAPI
	a.files = []chat.File{{MediaType: "video/mp4", Data: []byte("mp4")}, {MediaType: "video/webm", URL: "s3://bucket/a"}}
	body := a.send(t, "us.amazon.nova-2-lite-v1:0", chat.Request{})
	if changes := a.changes(t, body); len(changes) > 0 || strings.Count(string(body), `"video":`) != 2 {
		t.Errorf("got %q, for %s", changes, body)
	}
}

func TestWrongConverseRequestsAreNoticed(t *testing.T) {
	for body, want := range map[string]string{
		`{"inferenceConfig":{"topK":5}}`:                         "InferenceConfiguration has no member topK",
		`{"inferenceConfig":{"TopP":1}}`:                         "InferenceConfiguration has no member TopP",
		`{"inferenceConfig":{"maxTokens":"5"}}`:                  "cannot unmarshal string",
		`{"messages":[{"role":"tool"}]}`:                         `ConversationRole has no value "tool"`,
		`{"system":[{"image":{}}]}`:                              "SystemContentBlock has no member image",
		`{"system":[{"text":"a","cachePoint":{"type":"fast"}}]}`: "the union SystemContentBlock has 2 members",
	} {
		if _, err := recodeConverse([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", body, err, want)
		}
	}
}
