package rule

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/errand-go/errand/journal"
)

// A token of a pattern is a byte that stands for itself, or a wildcard.
type token int

const (
	star    token = 256 + iota // *
	stars                      // **
	folders                    // **/, which in a path also stands for nothing
	one                        // ?, in a path only
)

func (t token) wild() bool { return t >= star }

func tokenize(pattern string, path bool) []token {
	tokens := make([]token, 0, len(pattern))
	for pattern != "" {
		next, size := token(pattern[0]), 1
		switch {
		case strings.HasPrefix(pattern, `\*`), strings.HasPrefix(pattern, `\\`),
			path && (strings.HasPrefix(pattern, `\?`) || strings.HasPrefix(pattern, `\{`)):
			next, size = token(pattern[1]), 2
		case strings.HasPrefix(pattern, "**/") && (len(tokens) == 0 || tokens[len(tokens)-1] == '/'):
			next, size = folders, 3
		case strings.HasPrefix(pattern, "**"):
			next, size = stars, 2
		case next == '*':
			next = star
		case next == '?' && path:
			next = one
		}
		tokens, pattern = append(tokens, next), pattern[size:]
	}
	return tokens
}

// match reports whether a pattern matches all of a text, with no wildcard standing for a spelled byte.
// Its time is at most the product of their lengths.
func match(pattern []token, text string, spelled []journal.Span, path bool) bool {
	if !slices.ContainsFunc(pattern, token.wild) {
		return slices.EqualFunc(pattern, []byte(text), func(t token, b byte) bool { return t == token(b) })
	}
	fixed := make([]bool, len(text))
	for _, span := range spelled {
		for i := max(span.From, 0); i < min(span.To, len(text)); i++ {
			fixed[i] = true
		}
	}
	// reached says for each length of text whether the tokens so far match that much of it.
	reached, next := make([]bool, len(text)+1), make([]bool, len(text)+1)
	reached[0] = true
	for _, t := range pattern {
		open := false // the wildcard can have begun, and stand for all since
		for n := range next {
			switch {
			case !t.wild():
				next[n] = n > 0 && reached[n-1] && token(text[n-1]) == t
			case t == one:
				last, size := utf8.DecodeLastRuneInString(text[:n])
				whole := n == len(text) || utf8.RuneStart(text[n])
				next[n] = n > 0 && whole && reached[n-size] && last != '/' && !fixed[n-1]
			case t == folders:
				next[n] = reached[n] && path || open && text[n-1] == '/'
			default:
				next[n] = reached[n] || open
			}
			open = (open || reached[n]) && n < len(text) && !fixed[n] && (t != star || !path || text[n] != '/')
		}
		reached, next = next, reached
	}
	return reached[len(text)]
}
