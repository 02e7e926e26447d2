package provider_test

import (
	"encoding/json"
	"strconv"
	"strings"
)

// A tree is decoded JSON. The tests read the wire through it, apart from the adapters' types.
type tree struct{ v any }

func parse(data string) tree {
	var v any
	_ = json.Unmarshal([]byte(data), &v) // what is not JSON is an empty tree
	return tree{v}
}

// at follows a dotted path. A step may offer spellings: "function_call|functionCall".
func (t tree) at(path string) tree {
	for step := range strings.SplitSeq(path, ".") {
		var next any
		switch v := t.v.(type) {
		case map[string]any:
			for name := range strings.SplitSeq(step, "|") {
				if next == nil {
					next = v[name]
				}
			}
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i < len(v) {
				next = v[i]
			}
		}
		t.v = next
	}
	return t
}

func (t tree) has(path string) bool { return t.at(path).v != nil }

func (t tree) str(path string) string {
	s, _ := t.at(path).v.(string)
	return s
}

func (t tree) num(path string) int {
	n, _ := t.at(path).v.(float64)
	return int(n)
}

func (t tree) list(path string) []tree {
	items, _ := t.at(path).v.([]any)
	out := make([]tree, len(items))
	for i, v := range items {
		out[i] = tree{v}
	}
	return out
}

// text reads a string, or joins the text of a list of blocks.
func (t tree) text(path string) string {
	s := t.str(path)
	for _, b := range t.list(path) {
		s += b.str("text")
	}
	return s
}

func (t tree) isObject() bool {
	_, ok := t.v.(map[string]any)
	return ok
}

// String returns canonical JSON.
func (t tree) String() string {
	data, _ := json.Marshal(t.v)
	return string(data)
}
