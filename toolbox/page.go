package toolbox

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/errand-go/errand"
)

const (
	maxPageBytes   = 60_000
	defaultResults = 200 // on a page of a list
)

// cut returns the longest start of text, within limit bytes, that splits no character.
func cut(text []byte, limit int) []byte {
	if len(text) <= limit {
		return text
	}
	for back := 0; back < utf8.UTFMax-1 && limit > 0 && !utf8.RuneStart(text[limit]); back++ {
		limit--
	}
	return text[:limit]
}

func text(s string) errand.Content { return errand.Content{Text: strings.ToValidUTF8(s, "\uFFFD")} }

// paging is the part of the arguments that chooses a page of results.
type paging struct {
	Offset int `json:"offset,omitempty" jsonschema:"how many results to skip"`
	Limit  int `json:"limit,omitempty" jsonschema:"how many results to return; 200 by default"`
}

// A page gathers one page of a list.
type page struct {
	paging
	lines       strings.Builder
	seen, shown int
	more        bool
	leftOut     int // files that rules withheld
}

func newPage(p paging) *page {
	return &page{
		paging: paging{
			Offset: min(max(p.Offset, 0), 1<<30), Limit: min(cmp.Or(max(p.Limit, 0), defaultResults), maxPageBytes),
		},
	}
}

// add offers the next result, and reports whether the page wants more.
func (p *page) add(result string) bool {
	p.seen++
	if p.seen <= p.Offset {
		return true
	}
	p.more = p.shown == p.Limit || p.shown > 0 && p.lines.Len()+len(result) > maxPageBytes
	if !p.more {
		p.lines.WriteString(result)
		p.lines.WriteByte('\n')
		p.shown++
	}
	return !p.more
}

// content returns the page. skipped names what could not be searched.
func (p *page) content(none string, skipped []string) errand.Content {
	switch {
	case p.more:
		fmt.Fprintf(&p.lines, "[There are more. Go on with offset=%d.]\n", p.Offset+p.shown)
	case p.seen == 0:
		p.lines.WriteString(none + "\n")
	case p.shown == 0:
		fmt.Fprintf(&p.lines, "The offset is past the last of %d results.\n", p.seen)
	}
	if len(skipped) > 0 {
		fmt.Fprintf(&p.lines, "[%d could not be searched: %s]\n", len(skipped),
			strings.Join(skipped[:min(len(skipped), 5)], "; "))
	}
	if p.leftOut > 0 {
		fmt.Fprintf(&p.lines, "[Files left out, since a rule keeps them from being read unasked: %d]\n", p.leftOut)
	}
	return text(strings.TrimSuffix(p.lines.String(), "\n"))
}
