package errand

import (
	"context"
	"testing"
)

// FuzzShapes checks that remembering shapes never changes which arguments are accepted.
func FuzzShapes(f *testing.F) {
	type in struct {
		Name  string           `json:"name"`
		Small uint8            `json:"small,omitempty"`
		Rate  float64          `json:"rate,omitempty"`
		Tags  []string         `json:"tags,omitempty"`
		Pair  [2]int           `json:"pair,omitzero"`
		Map   map[string]*bool `json:"map,omitempty"`
	}
	accepts := func(t Tool, args string) bool {
		if t.schema.checkArgs([]byte(args)) != nil {
			return false
		}
		_, err := t.decode([]byte(args))
		return err == nil
	}
	const good = `{"name":"a","small":1,"rate":0.5,"tags":["x"],"pair":[1,2],"map":{"k":null}}`
	for _, second := range []string{
		good, `{"name":"b"}`, `{"name":null}`, `{"Name":"a"}`, `{"small":1}`, `{"name":"a","small":256}`, `{"name":"a","small":-1}`,
		`{"name":"a","small":1.5}`, `{"name":"a","name":"b"}`, `{"name":"a"} {}`, `{"name":"a","pair":[1]}`, "{\"name\":\"\xff\"}", ``,
	} {
		f.Add(`{"name":"a","small":1}`, second)
		f.Add(`{"name":"a"}`, second)
	}
	run := func(context.Context, in) (string, error) { return "", nil }
	remembering, plain := NewTool("t", "", run), NewTool("t", "", run)
	plain.schema.shapes = nil
	f.Fuzz(func(t *testing.T, first, second string) {
		remembering.schema.shapes = new(shapes)
		accepts(remembering, first)
		if got, want := accepts(remembering, second), accepts(plain, second); got != want {
			t.Errorf("after %s, accepting %s is %v", first, second, got)
		}
	})
}
