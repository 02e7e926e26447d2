package view

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/rivo/uniseg"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// More SGR parameters.
const (
	italic    = "3"
	underline = "4"
)

// markdownParser resolves no link references, so that no later text changes how an earlier block is drawn.
var markdownParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(parser.DefaultBlockParsers()...), parser.WithInlineParsers(parser.DefaultInlineParsers()...))
})

// markdown draws a text. If more is added to it, only the lines from open on can change.
func (c canvas) markdown(s string) (lines []string, open int) {
	m := markup{source: []byte(Text(s)), colour: c.colour}
	for n := markdownParser().Parse(text.NewReader(m.source)).FirstChild(); n != nil; n = n.NextSibling() {
		if lines != nil {
			lines = append(lines, "")
		}
		// A block on a last line that has only begun, such as "2", may yet turn out to belong to the one before.
		if n.NextSibling() != nil || n.Pos() < bytes.LastIndexByte(m.source, '\n') {
			open = max(len(lines)-1, 0)
		}
		lines = append(lines, m.block(n, c.width)...)
	}
	return lines, open
}

type markup struct {
	source []byte
	colour bool
}

func (m markup) paint(s, style string) string {
	if !m.colour || style == "" || s == "" {
		return s
	}
	return "\x1b[" + strings.TrimPrefix(style, ";") + "m" + s + "\x1b[0m"
}

func (m markup) block(n ast.Node, width int) (lines []string) {
	switch n := n.(type) {
	case *ast.Heading:
		return m.wrap(m.inline([]span{{strings.Repeat("#", n.Level) + " ", faint}}, n, bold), width)
	case *ast.Paragraph, *ast.TextBlock:
		spans := m.inline(nil, n, "")
		if table := m.table(spans, width); table != nil {
			return table
		}
		return m.wrap(spans, width)
	case *ast.ThematicBreak:
		return []string{m.paint(strings.Repeat("─", min(width, 40)), faint)}
	case *ast.Blockquote:
		return m.indented(n, m.paint("│ ", faint), m.paint("│ ", faint), width-2)
	case *ast.List:
		for item, number := n.FirstChild(), n.Start; item != nil; item, number = item.NextSibling(), number+1 {
			mark := "• "
			if n.IsOrdered() {
				mark = fmt.Sprint(number, ". ")
			}
			size := uniseg.StringWidth(mark)
			lines = append(lines, m.indented(item, mark, strings.Repeat(" ", size), width-size)...)
		}
		return lines
	}
	// Code and HTML are not wrapped, so that they can be copied.
	raw := string(n.Lines().Value(m.source))
	if html, ok := n.(*ast.HTMLBlock); ok && html.HasClosure() {
		raw += string(html.ClosureLine.Value(m.source))
	}
	for line := range strings.Lines(raw) {
		lines = append(lines, m.paint(strings.TrimSuffix(line, "\n"), cyan))
	}
	return lines
}

// indented draws the blocks in n, with something before the first line and before each of the rest.
func (m markup) indented(n ast.Node, first, rest string, width int) (lines []string) {
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		lines = append(lines, m.block(child, max(width, 10))...)
	}
	if lines == nil {
		return []string{first}
	}
	for i := range lines {
		lines[i], first = first+lines[i], rest
	}
	return lines
}

// inline appends the text in n to spans.
func (m markup) inline(spans []span, n ast.Node, style string) []span {
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		switch child := child.(type) {
		case *ast.Text:
			value := child.Segment.Value(m.source)
			if !child.IsRaw() {
				value = util.UnescapePunctuations(value)
			}
			spans = append(spans, span{string(value), style})
			if child.SoftLineBreak() || child.HardLineBreak() {
				spans = append(spans, span{text: "\n"})
			}
		case *ast.CodeSpan:
			spans = m.marked(spans, child, style+";"+cyan, "`")
		case *ast.Emphasis:
			spans = m.marked(spans, child, style+";"+[]string{italic, bold}[child.Level-1], strings.Repeat("*", child.Level))
		case *ast.Link:
			spans = append(m.inline(spans, child, style+";"+underline), span{" (" + string(child.Destination) + ")", faint})
		case *ast.Image:
			spans = append(m.inline(spans, child, style), span{" (" + string(child.Destination) + ")", faint})
		case *ast.AutoLink:
			spans = append(spans, span{string(child.Label(m.source)), underline})
		case *ast.RawHTML:
			spans = append(spans, span{string(child.Segments.Value(m.source)), style})
		}
	}
	return spans
}

// marked appends the text in n in a style or, without colour, between its marks.
func (m markup) marked(spans []span, n ast.Node, style, mark string) []span {
	if m.colour {
		return m.inline(spans, n, style)
	}
	return append(m.inline(append(spans, span{text: mark}), n, style), span{text: mark})
}

// wrap breaks spans into lines at their line ends and, where a line would be too wide, between words.
func (m markup) wrap(spans []span, width int) []string {
	lines, used, gap := [][]span{nil}, 0, ""
	for _, s := range spans {
		for rest, state := s.text, -1; rest != ""; {
			var segment string
			segment, rest, _, state = uniseg.FirstLineSegmentInString(rest, state)
			word := strings.TrimRight(segment, " \n")
			size := uniseg.StringWidth(word)
			if used > 0 && size > 0 && used+len(gap)+size > width {
				lines, used, gap = append(lines, nil), 0, ""
			}
			if word != "" {
				lines[len(lines)-1] = append(lines[len(lines)-1], span{gap + word, s.colour})
				used, gap = used+len(gap)+size, ""
			}
			gap += segment[len(word):]
			if strings.HasSuffix(gap, "\n") {
				lines, used, gap = append(lines, nil), 0, ""
			}
		}
	}
	painted := make([]string, len(lines))
	for i, line := range lines {
		painted[i] = m.join(line)
	}
	return painted
}

// join paints a line's words, with one sequence for each run of them in the same style.
func (m markup) join(words []span) string {
	var line, run strings.Builder
	for i, word := range words {
		if run.Len() == 0 { // the space before a run is not part of it
			trimmed := strings.TrimLeft(word.text, " ")
			line.WriteString(word.text[:len(word.text)-len(trimmed)])
			word.text = trimmed
		}
		run.WriteString(word.text)
		if i == len(words)-1 || words[i+1].colour != word.colour {
			line.WriteString(m.paint(run.String(), word.colour))
			run.Reset()
		}
	}
	return line.String()
}

var tableRule = regexp.MustCompile(`^\|?( *:?-+:? *\|)+( *:?-+:? *)?$`)

// table lines up the columns of a paragraph that is a table. It returns nil for another, or if that would not fit.
func (m markup) table(spans []span, width int) []string {
	lines := m.wrap(spans, 1<<30)
	if len(lines) < 2 || !tableRule.MatchString(lines[1]) {
		return nil
	}
	var rows [][]string
	var sizes []int
	for i, line := range lines {
		rows = append(rows, strings.Split(strings.Trim(line, "|"), "|"))
		if len(rows[i]) != len(rows[0]) {
			return nil
		}
		for j, cell := range rows[i] {
			rows[i][j] = strings.TrimSpace(cell)
			if i == 0 {
				sizes = append(sizes, 0)
			}
			if i != 1 {
				sizes[j] = max(sizes[j], widthOf(rows[i][j]))
			}
		}
	}
	for i, row := range rows {
		for j, cell := range row {
			if i == 1 {
				row[j] = m.paint(strings.Repeat("─", sizes[j]), faint)
			} else {
				row[j] += strings.Repeat(" ", sizes[j]-widthOf(cell))
			}
		}
		lines[i] = strings.TrimRight(strings.Join(row, "  "), " ")
	}
	if widthOf(lines[1]) > width {
		return nil
	}
	return lines
}

var sgr = regexp.MustCompile("\x1b\\[[0-9;]*m")

// widthOf returns how many columns a painted line takes.
func widthOf(line string) int { return uniseg.StringWidth(sgr.ReplaceAllString(line, "")) }
