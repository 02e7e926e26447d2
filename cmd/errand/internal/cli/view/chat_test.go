package view

import (
	"bufio"
	"slices"
	"strings"
	"testing"
	"unicode"
)

const sampleMarkdown = "# Plan\n\nSome *words*, `code` and [a link](http://h/) that wrap \\* here.\n\n" +
	"1. one\n   - inner\n\n2. two\n\n> quoted\n\n```go\nif a {\n\n}\n```\n\n" +
	"| Size | 値段 |\n|---|--:|\n| S | 3 |\n\n---\n<b>end</b>\x1b[2J"

func TestMarkdown(t *testing.T) {
	lines, _ := canvas{width: 30}.markdown(sampleMarkdown)
	want := "# Plan\n\nSome *words*, `code` and a\nlink (http://h/) that wrap *\nhere.\n\n" +
		"1. one\n   • inner\n2. two\n\n│ quoted\n\n" +
		"if a {\n\n}\n\nSize  値段\n────  ────\nS     3\n\n" + strings.Repeat("─", 30) + "\n\n<b>end</b>\\u001b[2J"
	if got := strings.Join(lines, "\n"); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestStreamedLinesThatHaveScrolledUpNeverChange(t *testing.T) {
	c := canvas{width: 30, colour: true}
	whole, _ := c.markdown(sampleMarkdown)
	most := 0
	for end := range sampleMarkdown {
		lines, open := c.markdown(sampleMarkdown[:end])
		if !slices.Equal(lines[:open], whole[:open]) {
			t.Fatalf("after %q:\n%s", sampleMarkdown[:end], strings.Join(lines[:open], "\n"))
		}
		most = max(most, open)
	}
	if most < 15 {
		t.Errorf("only %d lines scroll up", most)
	}
}

func FuzzMarkdown(f *testing.F) {
	f.Add(sampleMarkdown)
	f.Add("&#27;[2J <a\nb> `c\nd` [e](<\x07>)")
	f.Fuzz(func(t *testing.T, text string) {
		lines, _ := canvas{width: 20}.markdown(text)
		if strings.ContainsFunc(strings.Join(lines, ""), func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
			t.Errorf("got %q", lines)
		}
	})
}

func edited(keys string) *editor {
	e, in := newEditor(), bufio.NewReader(strings.NewReader(keys))
	for k, err := readKey(in); err == nil; k, err = readKey(in) {
		if k.control == enter {
			e.take()
		} else if k.control != ctrlC && (k.control != ctrlD || e.text != "") {
			e.press(k)
		}
	}
	return e
}

func TestEditing(t *testing.T) {
	for keys, want := range map[string]string{
		"ac\x1b[Db":                      "ab|c",
		"日本\x7f語\x1b[1~x\x1bOF":          "x日語|",
		"one two\x17three\x1b[1;5D":      "one |three",
		"a\x1b[15~\x1b%\x1b[?1;2c\x07b":  "ab|",
		"first\r\nsecond\rx\x1b[A\x1b[A": "first|",
		"abc\x01\x04\x0b":                "|",
	} {
		if e := edited(keys); e.text[:e.cursor]+"|"+e.text[e.cursor:] != want {
			t.Errorf("%q gives %q at %d", keys, e.text, e.cursor)
		}
	}
	rows, row, column := edited("日本語です\x1b\rab\x1b[D").draw("> ", 9, 5)
	if !slices.Equal(rows, []string{"> 日本語", "  です", "  ab"}) || row != 2 || column != 3 {
		t.Errorf("%q at %d, %d", rows, row, column)
	}
}

func FuzzKeys(f *testing.F) {
	f.Add("a\x1b[D\x1b[200~b\r\x1b[201~\x14\x1bb\x1b")
	f.Fuzz(func(t *testing.T, keys string) {
		e := edited(keys)
		e.press(key{text: "!"})
		if !strings.HasSuffix(e.text[:e.cursor], "!") {
			t.Errorf("the editor is stuck at %q", e.text)
		}
	})
}

func BenchmarkMarkdown(b *testing.B) {
	text := strings.Repeat(sampleMarkdown+"\n\n", 250) // 50 kB
	for b.Loop() {
		canvas{width: 100, colour: true}.markdown(text)
	}
}
