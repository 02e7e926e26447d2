package toolbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/errand-go/errand"
)

type readArgs struct {
	Path   string `json:"path" jsonschema:"the file, relative to the root folder"`
	Offset int    `json:"offset,omitempty" jsonschema:"the first line to return, counting from 1"`
	Limit  int    `json:"limit,omitempty" jsonschema:"how many lines to return; 2000 by default"`
	Column int    `json:"column,omitempty" jsonschema:"how many bytes of the first line to skip, to go on in a very long one"`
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
	first, limit := max(in.Offset, 1), cmp.Or(max(in.Limit, 0), 2000)
	total := bytes.Count(data[:len(data)-1], newline) + 1
	if first > total {
		return errand.Content{}, errand.Fail("%s has only %d lines", name, total)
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
			column = min(max(in.Column, 0), len(line))
		} else if number-first == limit || len(out)+len(line) > maxPageBytes {
			out = fmt.Appendf(out, "[The file has %d lines. Go on with offset=%d.]\n", total, number)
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

// decodeText returns a file's text without its byte order mark, or errBinary.
func decodeText(data []byte) (_ []byte, err error) {
	if len(data) > 0 && data[0] >= 0xEF { // as every mark does; other files need no copy
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil || isBinary(data) {
		return nil, errBinary
	}
	return data, nil
}
