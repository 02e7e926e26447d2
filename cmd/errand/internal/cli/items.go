package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
)

const (
	maxItems     = 100_000
	maxItemBytes = 128 << 20
	maxBadLines  = 10 // that are reported
)

// The extensions that say what a file's lines are.
var (
	jsonExtensions = []string{".jsonl", ".ndjson", ".json"}
	textExtensions = []string{".txt", ".md"}
)

var (
	errItemsTooLarge = fmt.Errorf("it is over the limit of %d MiB", maxItemBytes>>20)
	errNotText       = errors.New("is not UTF-8 text: convert the file, as with iconv -f WINDOWS-1252 -t UTF-8")
)

func isText(line string) bool { return utf8.ValidString(line) && !strings.Contains(line, "\x00") }

// readItems returns the prompts in the file of --each, or on standard input for "-".
func readItems(path string) ([]string, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, misuse("--each: %w", err)
		}
		defer file.Close()
	}
	text := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(text, maxItemBytes+1))
	if err != nil {
		return nil, misuse("--each: %w", err)
	}
	items, columns, err := parseItems(string(data), strings.ToLower(filepath.Ext(path)))
	if err != nil {
		return nil, misuse("--each %s: %w", path, err)
	}
	if columns != nil {
		notef("The first row of %s is no item, but names the columns: %s", view.Line(path), describeColumns(columns))
	}
	return items, nil
}

// parseItems reads a prompt from each line that is not blank, from each element of one JSON array,
// or from each row of a table, whose columns it then names.
func parseItems(text, extension string) (items, columns []string, err error) {
	if len(text) > maxItemBytes {
		return nil, nil, errItemsTooLarge
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	switch {
	case separators[extension] != "":
		items, columns, err = parseTable(text, extension)
	case utf8.ValidString(text) && holdsArray(extension, text):
		items, err = parseArray(text)
	default:
		items, err = parseLines(text, extension)
	}
	switch {
	case err != nil:
	case len(items) == 0 && columns != nil:
		err = errors.New("it has no items, since its first row is the header")
	case len(items) == 0:
		err = errors.New("it has no items")
	case len(items) > maxItems:
		err = fmt.Errorf("it has more than the limit of %d items: split it", maxItems)
	}
	return items, columns, err
}

// holdsArray reports whether a file is meant as one JSON array. Only in a .json file can that be on one line,
// since elsewhere such a line is one item.
func holdsArray(extension, text string) bool {
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	first = strings.TrimSpace(first)
	switch {
	case !strings.HasPrefix(first, "[") || slices.Contains(textExtensions, extension):
		return false
	case json.Valid([]byte(first)):
		return extension == ".json" && rest == ""
	}
	return extension == ".json" || first == "[" || json.Valid([]byte(text))
}

func parseArray(text string) ([]string, error) {
	var array []json.RawMessage
	if err := json.Unmarshal([]byte(text), &array); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			before := text[:max(syntax.Offset-1, 0)]
			err = fmt.Errorf("line %d is not JSON: %w", 1+strings.Count(before, "\n"), err)
		}
		return nil, err
	}
	items := make([]string, len(array))
	for i, value := range array {
		var err error
		if items[i], err = promptOf(value); err != nil {
			return nil, fmt.Errorf("item %d %w", i+1, err)
		}
	}
	return items, nil
}

func parseLines(text, extension string) (items []string, _ error) {
	var mistakes []error
	isJSON, number := false, 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimPrefix(strings.TrimSuffix(line, "\n"), "\ufeff") // as in files that were joined
		if isBlank(line) {
			continue
		}
		if len(items) == 0 {
			isJSON = holdsJSON(extension, strings.TrimSpace(line))
		}
		var err error
		switch {
		case !isText(line):
			err = errNotText
		case isJSON:
			line, err = promptOf([]byte(line))
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("line %d %w", number, err))
		}
		items = append(items, line)
		if len(mistakes) == maxBadLines || len(items) > maxItems {
			break
		}
	}
	return items, errors.Join(mistakes...)
}

// holdsJSON reports whether a file's lines are JSON: by its name if that says so, or else by its first line.
func holdsJSON(extension, first string) bool {
	switch {
	case slices.Contains(jsonExtensions, extension):
		return true
	case slices.Contains(textExtensions, extension):
		return false
	}
	return first[0] == '{' || strings.ContainsRune(`"[`, rune(first[0])) && json.Valid([]byte(first))
}

// promptOf returns what a JSON string says, or any other value as it is written, without its spaces.
func promptOf(value []byte) (prompt string, err error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, value); err != nil {
		return "", fmt.Errorf("is not JSON: %w", err)
	}
	prompt = compact.String()
	if prompt[0] == '"' {
		_ = json.Unmarshal(value, &prompt) // it is valid
	}
	if isBlank(prompt) {
		return "", errors.New("is an empty prompt")
	}
	return prompt, nil
}
