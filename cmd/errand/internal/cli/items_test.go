package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func itemsOf(t *testing.T, name, text string) ([]string, error) {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return readItems(path)
}

func TestItemsAreReadAsPeopleSaveThem(t *testing.T) {
	want := []string{"café\u2028au lait", `{"n":12345678901234567890}`}
	lines, jsonLines := strings.Join(want, "\n")+"\n", "\"café\u2028au lait\"\n{ \"n\": 12345678901234567890 }\n"
	array := "[\n" + strings.Replace(jsonLines, "\n", ",\n", 1) + "]"
	for name, text := range map[string]string{
		"a.txt": lines, "a": lines, "a.jsonl": jsonLines, "a.NDJSON": jsonLines, "b": jsonLines, "a.json": jsonLines,
		"b.json": array, "c": array, "c.jsonl": array, "d": strings.Replace(array, "\n", "", 1),
		"c.json": strings.ReplaceAll(array, "\n", ""),
	} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for how, saved := range map[string]string{
			"clean": text, "with a BOM": "\ufeff" + text, "in UTF-16": utf16, "with no last newline": strings.TrimSpace(text),
			"with CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "with CR": strings.ReplaceAll(text, "\n", "\r"),
			"with blank lines": "\n" + strings.ReplaceAll(text, "\n", "\n \t\n"),
		} {
			if got, err := itemsOf(t, name, saved); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s %s: got %q and %v", name, how, got, err)
			}
		}
	}
}

func TestTextThatOnlyLooksLikeJSONIsText(t *testing.T) {
	for name, text := range map[string]string{"a": "[urgent] call\n\"x\"", "b": "42\n\"x\"", "c.txt": "{}\n\"x\""} {
		if got, err := itemsOf(t, name, text); err != nil || !slices.Equal(got, strings.Split(text, "\n")) {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
}

func TestBadItemsAreNamedByLine(t *testing.T) {
	for text, want := range map[string]string{
		"\"a\"\n\n{\"b\":\n\"c\"\nd\n":    "line 3 is not JSON: unexpected end of JSON input\nline 5 is not JSON",
		"\"a\"\n\" \"":                    "line 2 is an empty prompt",
		"\"a\"\n\"caf\xe9\"":              "line 2 is not UTF-8",
		"\"\x00a\x00\"\x00":               "line 1 is not UTF-8",
		"[\n1,\n2\n3\n]":                  "line 4 is not JSON: invalid character '3'",
		"\n\n":                            "it has no items",
		strings.Repeat("1\n", maxItems+1): "more than the limit",
	} {
		if _, err := itemsOf(t, "a.jsonl", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzItems(f *testing.F) {
	f.Add("\"a\"\r\n{\"b\": 1}\n", ".jsonl")
	f.Add("[\"a\", 2]", ".json")
	f.Add("a;b\n\"1\n\";2\n", ".csv")
	f.Add("a\tb\n\"\t2\n", ".tsv")
	f.Add("\ufeffplain\n", "")
	f.Fuzz(func(t *testing.T, text, extension string) {
		items, _, err := parseItems(text, extension)
		if err == nil && slices.ContainsFunc(items, func(item string) bool {
			return strings.TrimSpace(item) == "" || !utf8.ValidString(item)
		}) {
			t.Errorf("got the items %q", items)
		}
	})
}
