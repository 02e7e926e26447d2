package agentfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/errand-go/errand"
)

// A position is a line of a file, or with line 0 the whole file.
type position struct {
	file string
	line int
}

func (p position) String() string {
	if p.line == 0 {
		return p.file
	}
	return p.file + ":" + strconv.Itoa(p.line)
}

// A place records where a mapping and each of its keys were written.
type place struct {
	position
	keys map[string]position
}

func (p *place) where() *place { return p }

func (p *place) has(key string) bool {
	_, ok := p.keys[key]
	return ok
}

// at returns the position of a key, or of the mapping if it has none.
func (p *place) at(key string) position { return cmp.Or(p.keys[key], p.position) }

// A report gathers what is wrong with a tree of files, each thing once.
type report struct {
	mistakes []mistake
	seen     map[string]bool
	onWarn   func(string)
}

type mistake struct {
	position
	err error
}

func (r *report) isNew(message string) bool {
	defer func() { r.seen[message] = true }()
	return !r.seen[message]
}

func (r *report) fail(at position, format string, args ...any) {
	if err := fmt.Errorf("%v: %w", at, fmt.Errorf(format, args...)); r.isNew(err.Error()) {
		r.mistakes = append(r.mistakes, mistake{at, err})
	}
}

func (r *report) warn(at position, format string, args ...any) {
	if message := at.String() + ": " + fmt.Sprintf(format, args...); r.isNew(message) {
		r.onWarn(message)
	}
}

// reject reports each of the keys that is set, as having no effect.
func (r *report) reject(p *place, why string, keys ...string) {
	for _, key := range keys {
		if p.has(key) {
			r.fail(p.at(key), "%s has no effect %s", key, why)
		}
	}
}

func (r *report) err() error {
	if len(r.mistakes) == 0 {
		return nil
	}
	slices.SortStableFunc(r.mistakes, func(a, b mistake) int {
		return cmp.Or(strings.Compare(a.file, b.file), a.line-b.line)
	})
	var errs []error
	for i, m := range r.mistakes {
		if i == 100 {
			errs = append(errs, fmt.Errorf("and %d more mistakes", len(r.mistakes)-i))
			break
		}
		errs = append(errs, m.err)
	}
	return &errand.ConfigError{Err: errors.Join(errs...)}
}

// nearest returns the first of the known words that is most like word.
func nearest(word string, known []string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	best, least := "", 0
	for _, k := range known {
		if d := levenshtein.ComputeDistance(word, k); best == "" || d < least {
			best, least = k, d
		}
	}
	return best
}
