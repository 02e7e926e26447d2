package wire

import (
	"regexp"
	"sync"
)

// A Regexp is compiled on first use. Most are for failures, and would slow the start of every command.
type Regexp func() *regexp.Regexp

// Pattern returns the [Regexp] for expr, which must be valid.
func Pattern(expr string) Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
