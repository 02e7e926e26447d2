package view

import (
	"bytes"
	"io"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// An editor holds a message that is being written. A [term.Terminal] does the editing and keeps the history,
// but draws nothing: it knows neither wide characters, nor line ends in a message, nor the rest of the screen.
type editor struct {
	text   string
	cursor int // in bytes

	terminal *term.Terminal
	input    bytes.Buffer
	change   func(line string, cursor int) (string, int)
}

// probe is a key to which the terminal gives no meaning, so that it calls back with its line.
const probe = "\x00"

func newEditor() *editor {
	e := new(editor)
	e.terminal = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{&e.input, io.Discard}, "")
	e.terminal.AutoCompleteCallback = func(line string, cursor int, _ rune) (string, int, bool) {
		if e.change != nil {
			line, cursor = e.change(line, cursor)
		}
		e.text, e.cursor, e.change = line, cursor, nil
		return line, cursor, true
	}
	return e
}

func (e *editor) feed(keys string) {
	e.input.WriteString(keys)
	_, _ = e.terminal.ReadLine() // which ends with the input
}

// press acts on a key, other than Enter, Ctrl-C, and Ctrl-D with no text.
func (e *editor) press(k key) {
	switch last := k.control[max(len(k.control)-1, 0):]; {
	case k.control == "":
		e.change = func(line string, at int) (string, int) { return line[:at] + k.text + line[at:], at + len(k.text) }
		e.feed(probe)
	case len(k.control) == 1 && k.control != "\x1b",
		strings.HasPrefix(k.control, "\x1b[") && strings.Contains("ABCDHF~", last):
		e.feed(k.control + probe) // it would wait for the end of any other sequence
	}
}

func (e *editor) set(text string) {
	e.change = func(string, int) (string, int) { return text, len(text) }
	e.feed(probe)
}

// take returns the text, and moves it to the history.
func (e *editor) take() string {
	text := e.text
	e.feed(enter)
	e.text, e.cursor = "", 0
	return text
}

// draw returns up to height rows around the cursor, and the cursor's place among them.
func (e *editor) draw(prompt string, width, height int) (rows []string, row, column int) {
	const near = 8000 // bytes, which is more than a screen shows
	before := strings.ToValidUTF8(e.text[max(e.cursor-near, 0):e.cursor], "")
	after := strings.ToValidUTF8(e.text[e.cursor:min(e.cursor+near, len(e.text))], "")
	rows = []string{""}
	used := 0
	put := func(text string) {
		for g := uniseg.NewGraphemes(strings.ReplaceAll(Text(text), "\t", "    ")); g.Next(); {
			if g.Str() == "\n" || used+g.Width() > width {
				rows, used = append(rows, "  "), 2
			}
			if g.Str() != "\n" {
				rows[len(rows)-1] += g.Str()
				used += g.Width()
			}
		}
	}
	put(prompt + before)
	row, column = len(rows)-1, used
	put(after)
	first := max(row-height+1, 0)
	return rows[first:min(first+height, len(rows))], row - first, column
}
