package fetch

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// markdown converts a page, with its title, and with links that are whole.
func markdown(ctx context.Context, u *url.URL, page []byte) (string, error) {
	doc, err := html.Parse(bytes.NewReader(page))
	if err != nil {
		return "", err
	}
	t := tidier{base: u}
	t.tidy(doc, 0)
	c := converter.NewConverter(converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(),
		table.NewTablePlugin(
			table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal), table.WithHeaderPromotion(true),
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
		)))
	type converted struct {
		text []byte
		err  error
	}
	done := make(chan converted, 1) // the converter heeds no context
	go func() {
		defer func() {
			if p := recover(); p != nil { // which no run would catch on this goroutine
				done <- converted{err: fmt.Errorf("its HTML could not be converted: %v", p)}
			}
		}()
		text, err := c.ConvertNode(doc)
		done <- converted{text, err}
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case r := <-done:
		if t.title == "" {
			return string(r.text), r.err
		}
		return "Title: " + t.title + "\n\n" + string(r.text), r.err
	}
}

// A tidier removes from a page what a reader does not see, and what would make its Markdown far larger than itself.
type tidier struct {
	base      *url.URL
	title     string
	linkBytes int
}

const (
	maxNesting = 8 // of the elements that add to each of their lines
	maxSpan    = 20
)

var (
	unseen  = []atom.Atom{atom.Script, atom.Style, atom.Svg, atom.Template, atom.Title}
	nesting = []atom.Atom{atom.Blockquote, atom.Ul, atom.Ol, atom.Table}
)

func (t *tidier) tidy(n *html.Node, depth int) {
	if slices.Contains(nesting, n.DataAtom) {
		depth++
		if depth > maxNesting || n.DataAtom == atom.Table && isSparse(n) {
			n.DataAtom, n.Data = atom.Div, "div"
		}
	}
	for i := range n.Attr {
		t.tidyAttribute(n, &n.Attr[i])
	}
	for _, child := range slices.Collect(n.ChildNodes()) {
		if child.DataAtom == atom.Title && child.FirstChild != nil && t.title == "" {
			t.title = strings.Join(strings.Fields(child.FirstChild.Data), " ")
		}
		if slices.Contains(unseen, child.DataAtom) {
			n.RemoveChild(child)
		} else {
			t.tidy(child, depth)
		}
	}
	if n.DataAtom == atom.Td || n.DataAtom == atom.Th { // which run together in a table that is not drawn as one
		n.AppendChild(&html.Node{Type: html.TextNode, Data: " "})
	}
}

func (t *tidier) tidyAttribute(n *html.Node, a *html.Attribute) {
	switch a.Key {
	case "colspan", "rowspan":
		span, _ := strconv.Atoi(a.Val) // a bad one counts as 1
		a.Val = strconv.Itoa(min(max(span, 1), maxSpan))
	case "href", "src":
		link, err := t.base.Parse(strings.TrimSpace(a.Val))
		switch {
		case err != nil, t.linkBytes > maxBodyBytes:
		case link.Scheme == "data", link.Scheme == "javascript":
			a.Val = ""
		case n.DataAtom == atom.Base:
			t.base = link
		case !strings.HasPrefix(a.Val, "#"):
			a.Val = link.String()
			t.linkBytes += len(a.Val)
		}
	}
}

// isSparse reports whether filling a table's short rows would add a great many cells.
func isSparse(table *html.Node) bool {
	rows, cells, widest := 0, 0, 0
	for n := range table.Descendants() {
		if n.DataAtom == atom.Tr {
			width := len(slices.Collect(n.ChildNodes()))
			rows, cells, widest = rows+1, cells+width, max(widest, width)
		}
	}
	return rows*widest > 4*cells+1000
}
