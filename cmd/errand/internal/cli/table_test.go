package cli

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestTablesAreReadAsPeopleSaveThem(t *testing.T) {
	want := []string{`{"name":"Zoë <z>","note":"1,5; \"so\"\nlong"}`, `{"name":"007","note":""}`}
	const table = "name|note\nZoë <z>|\"1,5; \"\"so\"\"\nlong\"\n007|\n"
	for _, file := range [][2]string{{"a.csv", ","}, {"a.CSV", ";"}, {"a.csv", "\t"}, {"a.tsv", "\t"}} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(
			strings.ReplaceAll(table, "|", file[1]))
		for how, saved := range map[string]string{
			"clean": table, "with a BOM": "\ufeff" + table, "with no last newline": strings.TrimSuffix(table, "\n"),
			"with CRLF": strings.ReplaceAll(table, "\n", "\r\n"), "with Excel's first line": "sep=|\n" + table,
			"with empty rows":      "\n" + table + "|\n \n",
			"with an empty column": strings.NewReplacer("note\n", "note|\n", "long\"\n", "long\"|\n", "007|", "007||").Replace(table),
			"with a padded header": strings.Replace(table, "|note", " | note", 1),
			"in UTF-16":            utf16,
		} {
			saved = strings.ReplaceAll(saved, "|", file[1])
			if got, err := itemsOf(t, file[0], saved); err != nil || !slices.Equal(got, want) {
				t.Errorf("%q %s: got %q and %v", file, how, got, err)
			}
		}
	}
}

func TestOddTables(t *testing.T) {
	for _, c := range [][3]string{
		{"a.tsv", "a\tb\n5\" disk\t\"x\n", `{"a":"5\" disk","b":"\"x"}`},
		{"a.tsv", "a, b\nc, d\n", `{"a, b":"c, d"}`},
		{"a.csv", "\"a,b,c\";d\n1;2\n", `{"a,b,c":"1","d":"2"}`},
		{"a.csv", "a, b\n1, \"2, 3\"\n", `{"a":"1","b":"2, 3"}`},
		{"a.csv", ",a\n0,x\n", `{"column 1":"0","a":"x"}`},
	} {
		if got, err := itemsOf(t, c[0], c[1]); err != nil || !slices.Equal(got, c[2:]) {
			t.Errorf("%q: got %q and %v", c[1], got, err)
		}
	}
}

func TestBadTablesAreNamedByLine(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n1,2\n\n3\n4,5,6\n": "line 4 has 1 of the header's 2 cells\nline 5 has 3 cells, but the header has 2",
		"a,b\n1,\"2\n3,4\n":      "line 2",
		"a,a\n1,2\n":             `names the column "a" twice`,
		"a\ncaf\xe9\n":           "line 2 is not UTF-8",
		"a,b\n":                  "it has no items",
		"":                       "it has no items",

		strings.Repeat("1\n", maxItems+2):                        "more than the limit",
		strings.Repeat("h", 1<<20) + strings.Repeat("\n1", 1000): "over the limit",
	} {
		if _, err := itemsOf(t, "a.csv", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}
