package provider_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
)

func TestEveryPieceOfALongStreamArrivesInOrder(t *testing.T) {
	var want string
	for i := range 1000 {
		want += fmt.Sprint(" word", i)
	}
	want += "Checking."
	eachAPI(t, func(t *testing.T, a api) {
		req, deltas := request(prompt), map[chat.Kind]string{}
		req.OnDelta = func(d chat.Delta) { deltas[d.Kind] += d.Text }
		r, err := a.respondWith(a.frame(strings.Join(a.deltas(1000), "\n"))).Reply(t.Context(), req)
		if err != nil {
			t.Fatal(err)
		}
		if deltas[chat.KindText] != want || len(r.Message().Calls()) != 2 || r.Usage.OutputTokens != 20 {
			t.Errorf("got %.100q in %+.100v", deltas, r)
		}
		if a.name != "openai-responses" && r.Message().Text() != want { // which takes its text from the last event
			t.Errorf("the reply is %.100q", r.Message().Text())
		}
	})
}

func TestBrokenGeminiStreamCountsAllThatArrived(t *testing.T) {
	for _, end := range []string{"", "\n" + googleAPI.streamErrors[chat.Transient]} {
		events := strings.Join(googleAPI.deltas(5)[:6], "\n") + end
		_, err := googleAPI.respondWith(googleAPI.frame(events)).Reply(t.Context(), request(prompt))
		if got := wantKind(t, err, chat.Transient, "").Usage; got != (chat.Usage{InputTokens: 100, OutputTokens: 5}) {
			t.Errorf("ending in %q, it counted %+v", end, got)
		}
	}
}

func TestGeminiEventsThatLookAlikeKeepTheirDifferences(t *testing.T) {
	var events []string
	for _, parts := range []string{
		`"a","thought":true`, `"b","thought":true`, `"c"`, `""`, `"d"`, `"e","thoughtSignature":"s"`,
		`"f","thoughtSignature":"s"`,
		`"g"},{"text":"h"`, `"i"},{"text":"h"`, `"g"},{"text":"j"`, `null`, `"k"`,
	} {
		events = append(events, `{"candidates":[{"content":{"parts":[{"text":`+parts+`}]}}]}`)
	}
	r, err := googleAPI.respondWith(googleAPI.frame(strings.Join(append(events, geminiWet), "\n"))).Reply(t.Context(),
		request(prompt))
	if err != nil {
		t.Fatal(err)
	}
	var got string
	for _, p := range r.Parts {
		got += fmt.Sprintln(p.Kind, p.Text, p.Native != nil)
	}
	if want := "reasoning ab false\ntext cd false\ntext e true\ntext f true\ntext ghihgjkWet. false\n"; got != want {
		t.Errorf("got the parts\n%swant\n%s", got, want)
	}
}
