package script

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/errand-go/errand/journal"
)

// A phrase is a piece of a target's text, and the parts of it that a rule has to spell out.
type phrase struct {
	text    string
	spelled []journal.Span
}

func spelled(text string) phrase { return phrase{text, []journal.Span{{To: len(text)}}} }

// join puts a space between phrases.
func join(phrases []phrase) phrase {
	var text strings.Builder
	var spans []journal.Span
	for i, p := range phrases {
		if i > 0 {
			text.WriteByte(' ')
		}
		for _, span := range p.spelled {
			spans = append(spans, journal.Span{From: text.Len() + span.From, To: text.Len() + span.To})
		}
		text.WriteString(p.text)
	}
	return phrase{text.String(), spans}
}

// A word is one of a command. If it is known it has one spelling, whatever its quotes were.
// Otherwise it is spelled as it was written, and value is only how it begins.
type word struct {
	phrase
	value string
	known bool
}

var plain = regexp.MustCompile(`^([\pL\pN_@%+=:,./^-][\pL\pN_@%+=:,./^~-]*|\[|\]|\{\})$`).MatchString

func quote(value string) string { return "'" + strings.ReplaceAll(value, "'", `'\''`) + "'" }

func literal(value string) word {
	text := value
	if !plain(value) || strings.Contains(value, "=~") || strings.Contains(value, ":~") {
		text = quote(value)
	}
	return word{phrase{text: text}, value, true}
}

func (w *word) spell() { w.phrase = spelled(w.text) }

var (
	escaped       = regexp.MustCompile(`(?s)\\(.)`)
	escapedQuoted = regexp.MustCompile("\\\\([$`\"\\\\])")
	braces        = regexp.MustCompile(`(?s)^\{.*(,|\.\.).*\}`)
)

func (r reader) word(w *syntax.Word) word {
	text, start := r.text(w), int(w.Pos().Offset())
	var value strings.Builder
	var spans []journal.Span
	fixed := func(s string) {
		if spans == nil {
			value.WriteString(s)
		}
	}
	expands := func(n syntax.Node) {
		spans = append(spans, journal.Span{From: int(n.Pos().Offset()) - start, To: int(n.End().Offset()) - start})
	}
	for _, part := range w.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			at := expansionIn(p.Value, text[min(max(int(p.Pos().Offset())-start, 0), len(text)):])
			fixed(escaped.ReplaceAllString(p.Value[:at], "$1"))
			if at < len(p.Value) {
				expands(p)
			}
		case *syntax.SglQuoted:
			if p.Dollar {
				expands(p)
			}
			fixed(p.Value)
		case *syntax.DblQuoted:
			if p.Dollar {
				expands(p)
			}
			for _, inner := range p.Parts {
				if lit, ok := inner.(*syntax.Lit); ok {
					fixed(escapedQuoted.ReplaceAllString(lit.Value, "$1"))
				} else {
					expands(inner)
				}
			}
		default:
			expands(p)
		}
	}
	if spans == nil {
		return literal(value.String())
	}
	return word{phrase{text, spans}, value.String(), false}
}

// expansionIn returns where the first glob, brace or tilde expansion of unquoted text begins, or
// else its length. rest is that text with all that follows it in its word.
func expansionIn(text, rest string) int {
	closes, triedBraces := strings.Contains(rest, "]"), false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '*', c == '?', c == '[' && closes, c == '~' && (i == 0 || text[i-1] == '=' || text[i-1] == ':'):
			return i
		case c == '{' && !triedBraces:
			triedBraces = true
			if braces.MatchString(rest[min(i, len(rest)):]) {
				return i
			}
		}
	}
	return len(text)
}
