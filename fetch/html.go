package fetch

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// markdown converts a page, with its title, and with links that are whole. Its reader is a model, so
// text that looks like Markdown is not escaped. General converters write more tokens, and let a few bytes
// of nested quotes or spanned cells take unbounded time and memory.
func markdown(u *url.URL, page []byte) (string, error) {
	doc, err := html.Parse(bytes.NewReader(page))
	if err != nil {
		return "", err
	}
	c := converter{base: u}
	c.children(doc)
	if c.full() {
		return "", fmt.Errorf("its text is larger than the limit of %d MiB", maxTextBytes>>20)
	}
	if c.title == "" {
		return c.out.String(), nil
	}
	return "Title: " + c.title + "\n\n" + c.out.String(), nil
}

type converter struct {
	writer
	base      *url.URL
	title     string
	linkBytes int
	inList    bool
}

var (
	unseen = []atom.Atom{atom.Script, atom.Style, atom.Svg, atom.Template, atom.Noscript, atom.Iframe, atom.Select}
	blocks = []atom.Atom{
		atom.P, atom.Div, atom.Section, atom.Article, atom.Aside, atom.Main, atom.Nav, atom.Header, atom.Footer,
		atom.Form, atom.Figure, atom.Figcaption, atom.Details, atom.Summary, atom.Dl, atom.Dt, atom.Dd, atom.Address,
		atom.Fieldset, atom.Center, atom.Hr, atom.Caption, atom.Tr, atom.Td, atom.Th, atom.Li,
	}
	// marks go before and after the text of an element.
	marks = map[atom.Atom][2]string{
		atom.B: {"**", "**"}, atom.Strong: {"**", "**"}, atom.I: {"*", "*"}, atom.Em: {"*", "*"},
		atom.Code: {"`", "`"}, atom.Kbd: {"`", "`"}, atom.S: {"~~", "~~"}, atom.Del: {"~~", "~~"},
		atom.Sup: {"^", ""}, atom.Sub: {"_", ""}, atom.Q: {`"`, `"`},
	}
	// layout are the elements that a table of data does not hold.
	layout = []atom.Atom{atom.Table, atom.Pre, atom.H1, atom.H2, atom.H3}

	compound      = regexp.MustCompile(`[\pL\pN]\s*[-+−*/=]\s*[\pL\pN]`) // as the exponent n+1
	languageClass = regexp.MustCompile(`(?:^|\s)lang(?:uage)?-([\w+#-]{1,20})`)
)

func (c *converter) children(n *html.Node) {
	for child := range n.ChildNodes() {
		c.node(child)
	}
}

func (c *converter) node(n *html.Node) {
	if n.Type == html.TextNode {
		c.words(n.Data)
	} else if !slices.Contains(unseen, n.DataAtom) {
		c.element(n)
	}
}

func (c *converter) element(n *html.Node) {
	inside := func() { c.children(n) }
	switch n.DataAtom {
	case atom.Title:
		c.title = cmp.Or(c.title, strings.Join(strings.Fields(rawText(n)), " "))
	case atom.Base:
		if base, err := c.base.Parse(attribute(n, "href")); err == nil && len(base.String()) <= maxURLBytes {
			c.base = base
		}
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		c.block(2, strings.Repeat("#", int(n.Data[1]-'0'))+" ", "", inside)
	case atom.Blockquote:
		c.block(2, "> ", "> ", inside)
	case atom.Ul, atom.Ol:
		c.list(n)
	case atom.Pre:
		c.code(language(n), rawText(n))
	case atom.Sup, atom.Sub:
		if text := n.FirstChild; text != nil && (text.NextSibling != nil || compound.MatchString(text.Data)) {
			c.between(marks[n.DataAtom][0]+"(", ")", inside)
		} else {
			c.between(marks[n.DataAtom][0], "", inside)
		}
	case atom.Table:
		c.block(2, "", "", func() { c.table(n) })
	case atom.Br:
		c.lineEnds(1)
	case atom.A:
		if link := c.link(attribute(n, "href")); link != "" {
			c.between("[", "]("+link+")", inside)
		} else {
			inside()
		}
	case atom.Img:
		c.between("![", "]("+c.link(attribute(n, "src"))+")", func() { c.words(attribute(n, "alt")) })
	default:
		if slices.Contains(blocks, n.DataAtom) {
			c.block(c.gap(), "", "", inside)
		} else {
			c.between(marks[n.DataAtom][0], marks[n.DataAtom][1], inside)
		}
	}
}

// gap returns how many line ends part two blocks here.
func (c *converter) gap() int {
	if c.inList {
		return 1
	}
	return 2
}

func (c *converter) list(n *html.Node) {
	number, err := strconv.ParseInt(attribute(n, "start"), 10, 32)
	if err != nil {
		number = 1
	}
	c.block(c.gap(), "", "", func() {
		defer func(was bool) { c.inList = was }(c.inList)
		c.inList = true
		for item := range n.ChildNodes() {
			if item.DataAtom != atom.Li {
				c.node(item)
				continue
			}
			mark := "- "
			if n.DataAtom == atom.Ol {
				mark = strconv.FormatInt(number, 10) + ". "
			}
			c.block(1, mark, strings.Repeat(" ", len(mark)), func() { c.children(item) })
			number++
		}
	})
}

// maxSpan bounds how many columns and rows one cell fills.
const maxSpan = 20

// table writes a row a line. One that only lays out a page is written as blocks.
func (c *converter) table(n *html.Node) {
	var rows, captions []*html.Node
	for inner := range n.Descendants() {
		switch {
		case slices.Contains(layout, inner.DataAtom):
			c.children(n)
			return
		case inner.DataAtom == atom.Tr:
			rows = append(rows, inner)
		case inner.DataAtom == atom.Caption:
			captions = append(captions, inner)
		}
	}
	for _, caption := range captions {
		c.element(caption)
	}
	filledTo := map[int]int{} // by column, the row before which a cell from above fills it
	for i, row := range rows {
		c.lineEnds(1)
		c.put("|")
		columns := 0
		for cell := range row.ChildNodes() {
			if cell.DataAtom != atom.Td && cell.DataAtom != atom.Th || c.full() {
				continue
			}
			for ; filledTo[columns] > i; columns++ {
				c.put(" |")
			}
			c.cell(func() { c.children(cell) })
			for range span(cell, "colspan") {
				c.put(" |")
				if height := span(cell, "rowspan"); height > 1 {
					filledTo[columns] = i + height
				}
				columns++
			}
		}
		if i == 0 {
			c.lineEnds(1)
			c.put("|" + strings.Repeat("---|", columns))
		}
	}
}

func span(cell *html.Node, name string) int {
	n, _ := strconv.Atoi(attribute(cell, name)) // a bad one counts as 1
	return min(max(n, 1), maxSpan)
}

// link returns a whole URL, or "" for one that leads to no other page.
func (c *converter) link(ref string) string {
	ref = strings.TrimSpace(ref)
	if ref == "" || ref[0] == '#' || c.linkBytes > maxBodyBytes {
		return ""
	}
	u, err := c.base.Parse(ref)
	if err != nil || u.Scheme == "data" || u.Scheme == "javascript" {
		return ""
	}
	ref = u.String()
	c.linkBytes += len(ref)
	return ref
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

// language returns that of a block of code, if its class or that of its first element names one.
func language(pre *html.Node) string {
	classes := attribute(pre, "class")
	if pre.FirstChild != nil {
		classes += " " + attribute(pre.FirstChild, "class")
	}
	if match := languageClass.FindStringSubmatch(classes); match != nil {
		return match[1]
	}
	return ""
}

// rawText returns the text in an element with its spaces as they are.
func rawText(n *html.Node) string {
	var b strings.Builder
	for inner := range n.Descendants() {
		switch {
		case inner.Type == html.TextNode && !slices.Contains(unseen, inner.Parent.DataAtom):
			b.WriteString(inner.Data)
		case inner.DataAtom == atom.Br, inner.DataAtom == atom.Div && !strings.HasSuffix(b.String(), "\n"):
			b.WriteByte('\n')
		}
	}
	return b.String()
}
