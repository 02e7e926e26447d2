package fetch

import (
	"strings"
	"unicode"
)

// A writer writes Markdown in one pass. Spaces, line ends and opening marks wait for the next text, so that
// an element without text leaves nothing behind.
type writer struct {
	out strings.Builder

	indent string // of each line
	lead   string // of the next line, in place of indent
	ends   int    // of lines, that are due
	space  bool   // is due
	opened string // marks that are due
	inCell bool   // of a table, which has no line ends
}

const (
	maxIndent    = 24               // keeps a deeply nested page from growing with its depth
	maxTextBytes = 2 * maxBodyBytes // links, indents and spanned cells can make a text longer than its page
)

// full reports whether the text has passed its limit, after which no more is written.
func (w *writer) full() bool { return w.out.Len() > maxTextBytes }

// put writes a text as it is, after whatever is due.
func (w *writer) put(text string) {
	switch {
	case w.full():
		return
	case w.out.Len() == 0:
		w.out.WriteString(w.lead)
	case w.ends > 0:
		w.out.WriteString(strings.Repeat("\n", w.ends) + w.lead)
	case w.space:
		w.out.WriteByte(' ')
	}
	w.out.WriteString(w.opened)
	w.out.WriteString(text)
	w.lead, w.ends, w.space, w.opened = w.indent, 0, false, ""
}

// words writes a text with its runs of spaces as one.
func (w *writer) words(text string) {
	w.space = w.space || strings.TrimLeftFunc(text, unicode.IsSpace) != text
	wrote := false
	for word := range strings.FieldsSeq(text) {
		if w.inCell {
			word = strings.ReplaceAll(word, "|", `\|`)
		}
		w.space = w.space || wrote
		w.put(word)
		wrote = true
	}
	w.space = w.space || strings.TrimRightFunc(text, unicode.IsSpace) != text
}

func (w *writer) lineEnds(n int) {
	if w.inCell {
		w.space = true
	} else {
		w.ends = max(w.ends, n)
	}
}

// block sets what write writes apart by some line ends, with a mark before its first line
// and an indent before the rest.
func (w *writer) block(gap int, mark, indent string, write func()) {
	w.lineEnds(gap)
	outer, lead, size := w.indent, w.lead, w.out.Len()
	if !w.inCell && len(w.lead) < maxIndent {
		w.lead, w.indent = lead+mark, outer+indent
	}
	write()
	w.indent, w.lead = outer, outer
	if w.out.Len() == size {
		w.lead = lead
	}
	w.lineEnds(gap)
}

// between puts marks around what write writes, if that is anything.
func (w *writer) between(before, after string, write func()) {
	opened, size := w.opened, w.out.Len()
	w.opened += before
	write()
	if w.out.Len() == size {
		w.opened = opened
	} else {
		w.out.WriteString(after)
	}
}

func (w *writer) cell(write func()) {
	w.inCell, w.space = true, true
	write()
	w.inCell, w.space = false, false
}

func (w *writer) code(language, text string) {
	longest := 2
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	fence := strings.Repeat("`", longest+1)
	w.block(2, "", "", func() {
		w.put(fence + language)
		for line := range strings.SplitSeq(strings.Trim(text, "\n")+"\n"+fence, "\n") {
			w.lineEnds(1)
			w.put(line)
		}
	})
}
