// Package view shows runs to people: a live tree on a terminal, plain lines in a log, and
// questions about approvals. All text that it is given is escaped before it is shown.
package view

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/rivo/uniseg"
)

// Line escapes every character that a terminal would obey or not show, line ends included.
func Line(s string) string { return escape(s, "") }

// Text is like [Line] for prose: it keeps line ends, tabs, and the joiners that scripts and emoji need.
func Text(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t\u200c\u200d") }

// JSON is like [Line] for compact or indented JSON, whose meaning it keeps.
func JSON(s string) string { return escape(s, "\n") }

// plain reports whether a text is printable ASCII, which needs no escapes and has a column for each byte.
func plain(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}

func escape(s, keep string) string {
	if plain(s) {
		return s
	}
	var b strings.Builder
	b.Grow(len(s))
	for _, r := range s {
		switch {
		case ' ' <= r && r <= '~', strings.ContainsRune(keep, r), visible(r):
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
		}
	}
	return b.String()
}

func visible(r rune) bool {
	const selectorSupplement = 0xe0100 // from here on, marks that can carry hidden text
	return r < selectorSupplement &&
		!unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Other_Default_Ignorable_Code_Point)
}

// Brief returns the beginning of a text, escaped, on one line of at most width columns.
func Brief(s string, width int) string {
	more := ""
	if limit := 8 * width; len(s) > limit {
		s, more = strings.ToValidUTF8(s[:limit], ""), "…"
	}
	return clip(Line(strings.Join(strings.Fields(s), " "))+more, width)
}

// clip cuts escaped text to a width.
func clip(s string, width int) string {
	if len(s) <= width && plain(s) {
		return s
	}
	fits, used := 0, 0
	for rest, state := s, -1; rest != ""; {
		var w int
		_, rest, w, state = uniseg.FirstGraphemeClusterInString(rest, state)
		used += w
		if used > width {
			return s[:fits] + "…"
		} else if used < width {
			fits = len(s) - len(rest)
		}
	}
	return s
}
