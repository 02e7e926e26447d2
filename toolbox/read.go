package toolbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/errand-go/errand"
)

type readArgs struct {
	Path string `json:"path" jsonschema:"the file, relative to the root folder"`
	lineRange
}

// lineRange is the part of the arguments that chooses a page of a text.
type lineRange struct {
	Offset int `json:"offset,omitempty" jsonschema:"the first line to return, counting from 1"`
	Limit  int `json:"limit,omitempty" jsonschema:"how many lines to return; 2000 by default"`
	Column int `json:"column,omitempty" jsonschema:"how many bytes of the first line to skip, to go on in a very long one"`
}

// Read returns the tool "read", which gives a page of a text file's lines, numbered.
func Read(root string) errand.Tool {
	t := fileTool(root, "read", "Reads a text file. Each line comes after its number and a tab.", read)
	t.Idempotent = true
	return t
}

func read(_ context.Context, root *os.Root, in readArgs) (errand.Content, error) {
	name, err := local(root.Name(), in.Path)
	if err != nil {
		return errand.Content{}, err
	}
	data, err := readFile(root, name, nil)
	if err == nil {
		data, err = decodeText(data)
	}
	if err != nil {
		return errand.Content{}, failure(name, err)
	}
	if len(data) == 0 {
		return text("[The file is empty.]"), nil
	}
	return in.page(data, "file")
}

// page returns the chosen lines of data, numbered. data is not empty, and noun says what it is.
func (r lineRange) page(data []byte, noun string) (errand.Content, error) {
	first, limit := max(r.Offset, 1), cmp.Or(max(r.Limit, 0), 2000)
	total := bytes.Count(data[:len(data)-1], newline) + 1
	if first > total {
		return errand.Content{}, errand.Fail("the %s has only %d lines", noun, total)
	}
	var out []byte
	number := 0
	for line := range bytes.Lines(data) {
		if number++; number < first {
			continue
		}
		line = trimEnd(line)
		column := 0
		if number == first {
			column = min(max(r.Column, 0), len(line))
		} else if number-first == limit || len(out)+len(line) > maxPageBytes {
			out = fmt.Appendf(out, "[The %s has %d lines. Go on with offset=%d.]\n", noun, total, number)
			break
		}
		part := cut(line[column:], maxPageBytes)
		out = append(strconv.AppendInt(out, int64(number), 10), '\t')
		out = append(append(out, part...), '\n')
		if column += len(part); column < len(line) {
			out = fmt.Appendf(out, "[The line has %d bytes. Go on with offset=%d and column=%d.]\n", len(line), number, column)
			break
		}
	}
	return text(string(out[:len(out)-1])), nil
}

var newline = []byte{'\n'}

func trimEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, newline), []byte{'\r'})
}
