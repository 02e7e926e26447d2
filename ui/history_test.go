package ui_test

import (
	"encoding/json"
	"go/build"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/ui/agui"
	"github.com/errand-go/errand/ui/internal/public"
	"github.com/errand-go/errand/ui/vercel"
)

func load[M any](t *testing.T, data string, from func([]M) ([]chat.Message, error)) []chat.Message {
	t.Helper()
	var messages []M
	if err := json.Unmarshal([]byte(data), &messages); err != nil {
		t.Fatal(err)
	}
	history, err := from(messages)
	if err != nil {
		t.Fatal(err)
	}
	return history
}

func asJSON(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func TestOutcomesSurviveTheClient(t *testing.T) {
	image := chat.File{MediaType: "image/png", Name: "a.png", Data: []byte{1, 2, 3}}
	reply := chat.Message{
		Role: chat.Assistant, Parts: []chat.Part{{Kind: chat.KindReasoning, Text: "Hm."}, chat.TextPart("Trying.")},
	}
	results := chat.Message{Role: chat.Tool}
	for _, r := range []chat.Result{
		{CallID: "a", Outcome: chat.Success, Text: `{"n":1}`, Files: []chat.File{image}},
		{CallID: "b", Outcome: chat.Failed, Text: "city not found", Details: json.RawMessage(`{"code":404}`)},
		{CallID: "c", Outcome: chat.Denied, Text: "Too much."},
		{CallID: "d", Outcome: chat.Interrupted, Text: "It timed out."},
		{CallID: "e", Outcome: chat.Success},
		{CallID: "f", Outcome: chat.Success, Text: `[ "spaced" ]`},
	} {
		r.Name = "tool"
		reply.Parts = append(reply.Parts, chat.Part{
			Kind: chat.KindCall, Call: &chat.Call{ID: r.CallID, Name: r.Name, Args: json.RawMessage(`{"x":1}`)},
		})
		results.Parts = append(results.Parts, chat.Part{Kind: chat.KindResult, Result: &r})
	}
	history := []chat.Message{
		chat.UserMessage("Go", image, chat.File{MediaType: "application/pdf", URL: "https://example.com/a.pdf"}), reply,
		results,
		{Role: chat.Assistant, Parts: []chat.Part{chat.TextPart("Done.")}}, chat.UserMessage("Thanks"),
	}
	for name, got := range map[string][]chat.Message{
		"agui":   load(t, asJSON(agui.Export(history)), agui.Import),
		"vercel": load(t, asJSON(vercel.Export(history)), vercel.Import),
	} {
		if !reflect.DeepEqual(got, history) {
			t.Errorf("%s gave\n%s, not\n%s", name, asJSON(got), asJSON(history))
		}
	}
}

func TestResultWithOnlyAnErrorLoadsAsFailed(t *testing.T) {
	for _, history := range [][]chat.Message{
		load(t, `[{"role":"system","content":"Obey"},{"role":"assistant","toolCalls":[{"id":"c","function":{"name":"f"}}]},
			{"role":"tool","toolCallId":"c","error":"no GPS"}]`, agui.Import),
		load(t, `[{"role":"system","parts":[{"type":"text","text":"Obey"}]},
			{"role":"assistant","parts":[{"type":"tool-f","toolCallId":"c","state":"output-error","errorText":"no GPS"}]}]`,
			vercel.Import),
	} {
		if want := (&chat.Result{CallID: "c", Name: "f", Outcome: chat.Failed, Text: "no GPS"}); len(history) != 2 ||
			!reflect.DeepEqual(history[1].Results()[0], want) {
			t.Errorf("loaded %s", asJSON(history))
		}
	}
}

func TestProtocolsSeeOnlyThePublicView(t *testing.T) {
	const module = "github.com/errand-go/errand"
	allowed := []string{"/chat", "/internal/sse", "/ui", "/ui/internal/public", "/ui/internal/thread"}
	for _, folder := range []string{"agui", "vercel", "internal/public"} {
		pkg, err := build.ImportDir(folder, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			if rest, ours := strings.CutPrefix(path, module); ours && !slices.Contains(allowed, rest) {
				t.Errorf("%s imports %s", folder, path)
			}
		}
	}
	seen := map[reflect.Type]bool{
		reflect.TypeFor[chat.Result](): true, reflect.TypeFor[chat.File](): true, reflect.TypeFor[chat.Usage](): true,
	}
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch kind := typ.Kind(); {
		case seen[typ] || typ.PkgPath() == "time" || typ == reflect.TypeFor[json.RawMessage]():
		case kind == reflect.Pointer || kind == reflect.Slice:
			check(typ.Elem())
		case kind == reflect.Struct && typ.PkgPath() == module+"/ui/internal/public":
			seen[typ] = true
			for field := range typ.Fields() {
				check(field.Type)
			}
		case kind != reflect.String && kind != reflect.Int && kind != reflect.Bool:
			t.Errorf("the public view can hold a %v", typ)
		}
	}
	check(reflect.TypeFor[public.Event]())
	check(reflect.TypeFor[public.End]())
}

func FuzzImport(f *testing.F) {
	f.Add(`[{"role":"assistant","toolCalls":[{"id":"c"}],"parts":[{"type":"tool-f","toolCallId":"c","state":"output-denied"}]},{"role":"tool","toolCallId":"c"}]`)
	f.Add(`[{"role":"user","content":[{"type":"image","source":{"type":"data","value":"AQID"}}],"parts":[{"type":"file","url":"data:;base64,AQID"}]}]`)
	f.Fuzz(func(t *testing.T, data string) {
		reimport(t, data, agui.Import, agui.Export)
		reimport(t, data, vercel.Import, vercel.Export)
	})
}

// reimport checks that whatever can be imported can be exported and imported again.
func reimport[M any](t *testing.T, data string, from func([]M) ([]chat.Message, error), to func([]chat.Message) []M) {
	var messages []M
	if json.Unmarshal([]byte(data), &messages) == nil {
		if history, err := from(messages); err == nil {
			load(t, asJSON(to(history)), from)
		}
	}
}
