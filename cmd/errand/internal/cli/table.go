package cli

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// separators are those that a table of each extension can have, the usual one first.
var separators = map[string]string{".csv": ",;\t", ".tsv": "\t"}

// A row is one of a table that is not blank.
type row struct {
	line  int
	cells []string
}

// parseTable returns each row after the first as a JSON object, whose names are those of the first.
func parseTable(text, extension string) (items, columns []string, err error) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !isText(line) {
			return nil, nil, fmt.Errorf("line %d %w", number, errNotText)
		}
	}
	text, separator := findSeparator(text, separators[extension])
	rows, err := readRows(text, separator, maxItems+2)
	if err != nil && extension == ".tsv" { // most programs quote nothing there
		rows, err = splitRows(text, maxItems+2), nil
	}
	if err != nil || len(rows) == 0 {
		return nil, nil, err
	}
	header := rows[0].cells
	if columns, err = columnNames(header); err != nil {
		return nil, nil, err
	}

	var mistakes []error
	size := 0
	for _, r := range rows[1:] {
		switch got, want := len(r.cells), len(header); {
		case got < want:
			mistakes = append(mistakes, fmt.Errorf("line %d has %d of the header's %d cells", r.line, got, want))
		case got > want:
			mistakes = append(mistakes, fmt.Errorf("line %d has %d cells, but the header has %d", r.line, got, want))
		default:
			items = append(items, r.object(header, columns))
			size += len(items[len(items)-1])
		}
		if size > maxItemBytes {
			return nil, nil, fmt.Errorf("with its header in each item, %w", errItemsTooLarge)
		}
		if len(mistakes) == maxBadLines {
			break
		}
	}
	return items, columns, errors.Join(mistakes...)
}

// findSeparator returns the one that a first line such as Excel's "sep=;" names, and the text with that line blank.
// Otherwise it returns the one that gives the header the most cells.
func findSeparator(text, candidates string) (table string, separator rune) {
	most := -1
	for _, candidate := range candidates {
		if rest, named := strings.CutPrefix(text, "sep="+string(candidate)+"\n"); named {
			return "\n" + rest, candidate
		}
		cells := 0
		if header, _ := readRows(text, candidate, 1); len(header) > 0 { // an error comes again with the rest
			cells = len(header[0].cells)
		}
		if cells > most {
			separator, most = candidate, cells
		}
	}
	return text, separator
}

// readRows returns up to limit rows, whose cells may be quoted.
func readRows(text string, separator rune, limit int) (rows []row, _ error) {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	for len(rows) < limit {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if line, _ := r.FieldPos(0); !isBlank(strings.Join(cells, "")) {
			rows = append(rows, row{line, cells})
		}
	}
	return rows, nil
}

// splitRows returns up to limit rows, with tabs between their cells and no quoting.
func splitRows(text string, limit int) (rows []row) {
	number := 0
	for line := range strings.SplitSeq(text, "\n") {
		number++
		if !isBlank(line) && len(rows) < limit {
			rows = append(rows, row{number, strings.Split(line, "\t")})
		}
	}
	return rows
}

func columnNames(header []string) ([]string, error) {
	names := make([]string, len(header))
	taken := map[string]bool{}
	for i, cell := range header {
		names[i] = strings.TrimSpace(cell)
		if names[i] == "" {
			names[i] = fmt.Sprint("column ", i+1)
		}
		if taken[names[i]] {
			return nil, fmt.Errorf("its first row, the header, names the column %.80q twice", names[i])
		}
		taken[names[i]] = true
	}
	return names, nil
}

// object returns the row as JSON, without the empty cells of columns that the header leaves unnamed.
func (r row) object(header, names []string) string {
	var members []string
	for i, cell := range r.cells {
		if cell != "" || !isBlank(header[i]) {
			members = append(members, jsonString(names[i])+":"+jsonString(cell))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func jsonString(text string) string {
	quoted, _ := json.Marshal(text, jsontext.EscapeForJS(true)) // the table is valid UTF-8
	return string(quoted)
}

// describeColumns names a table's first columns, so that a table without a header is noticed.
func describeColumns(names []string) string {
	const listed = 10
	var quoted []string
	for _, name := range names[:min(len(names), listed)] {
		quoted = append(quoted, fmt.Sprintf("%.40q", name))
	}
	if len(names) > listed {
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, ", ")
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
