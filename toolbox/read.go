package toolbox

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"unicode/utf8"

	"github.com/errand-go/errand"
)

type readArgs struct {
	Path string `json:"path" jsonschema:"the name of the file to look in, relative to the root folder"`
	lineRange
}

// lineRange is the part of the arguments that chooses a page of a text.
type lineRange struct {
	Offset int `json:"offset,omitempty" jsonschema:"the first line to return, counting from 1"`
	Limit  int `json:"limit,omitempty" jsonschema:"how many lines to return; 2000 by default"`
	Column int `json:"column,omitempty" jsonschema:"how many bytes of the first line to skip, to go on in a very long one"`
}

// trifleBytes is too little to be worth leaving out. Small models fill in a limit or a column of 1,
// and then answer from the scrap that they get. So a file this short comes whole, and so does the start of a line.
const trifleBytes = 1000

// Read returns the tool "read", which gives a page of a text file's lines, numbered.
// A file that usually holds secrets, such as .env, needs approval.
func Read(root string) errand.Tool {
	if abs, err := filepath.Abs(root); err == nil { // or else each call reports it
		root = abs
	}
	const description = "Gets the contents of a text, CSV, JSON, INI or source file, " +
		"to look up or retrieve what it says. Lines are numbered."
	t := errand.NewTool("read", description, func(ctx context.Context, in readArgs) (errand.Content, error) {
		return inRoot(cmp.Or(sharedFolder(ctx, root, in.Path), root), read)(ctx, in)
	})
	t.Idempotent, t.Subject = true, readSubject(root)
	return t
}

func read(ctx context.Context, root *os.Root, in readArgs) (errand.Content, error) {
	name, err := local(root.Name(), in.Path)
	if err != nil {
		return errand.Content{}, err
	}
	f, info, err := openFile(root, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errand.Content{}, errand.Fail("Use the glob tool to find the file, since %s does not exist: glob(pattern=%q)",
			name, "**/"+path.Base(name))
	case errors.Is(err, errFolder):
		return errand.Content{}, errand.Fail(
			`Use the glob tool instead, since %s is a folder: glob(pattern="**/*", path=%[1]q)`, name)
	case err != nil:
		return errand.Content{}, failure(name, err)
	}
	defer f.Close()
	if info.Size() <= trifleBytes && in.Offset <= 1 {
		in.Limit = 0
	}
	whole := sha256.New()
	lines, err := textReader(io.TeeReader(f, whole))
	if err != nil {
		return errand.Content{}, failure(name, err)
	}
	page, err := in.page(lines, "file")
	if err != nil {
		return errand.Content{}, err
	}
	if _, err := io.Copy(whole, io.LimitReader(f, maxFileBytes)); err != nil {
		return errand.Content{}, failure(name, err)
	}
	seenAs(ctx, root, name).set([sha256.Size]byte(whole.Sum(nil)))
	return page, nil
}

// page returns the chosen lines of a text, numbered, and holds no more of it in memory. noun says what it is.
func (r lineRange) page(source *bufio.Reader, noun string) (errand.Content, error) {
	first, limit := max(r.Offset, 1), cmp.Or(max(r.Limit, 0), 2000)
	lines := lineReader{source: source}
	lines.skip(first - 1)
	var out []byte
	if r.Column <= trifleBytes {
		r.Column = 0
	}
	for column := r.Column; ; column = 0 {
		part, length, ok := lines.next(column)
		number := lines.count
		if !ok {
			break
		}
		if number > first && (number-first == limit || len(out)+length > maxPageBytes) {
			lines.skip(maxFileBytes)
			out = fmt.Appendf(out, "[The %s has %d lines. Go on with offset=%d.]\n", noun, lines.count, number)
			break
		}
		part = cut(part, maxPageBytes)
		out = append(strconv.AppendInt(out, int64(number), 10), '\t')
		out = append(append(out, part...), '\n')
		if end := column + len(part); end < length {
			out = fmt.Appendf(out, "[The line has %d bytes. Go on with offset=%d and column=%d.]\n", length, number, end)
			break
		}
	}
	switch {
	case !errors.Is(cmp.Or(lines.err, io.EOF), io.EOF):
		return errand.Content{}, failure("the "+noun, lines.err)
	case lines.count == 0:
		return text("[The " + noun + " is empty.]"), nil
	case out == nil:
		return errand.Content{}, errand.Fail("the %s has only %d lines", noun, lines.count)
	case !utf8.Valid(out):
		out = append(out, "[Some bytes are not UTF-8, and are shown as \uFFFD.]\n"...)
	}
	return text(string(out[:len(out)-1])), nil
}

// A lineReader counts the lines that it reads or skips.
type lineReader struct {
	source *bufio.Reader
	count  int
	err    error
	part   []byte
}

// next returns a little more than a page of the next line from column on, and the line's length without its end.
func (l *lineReader) next(column int) (part []byte, length int, ok bool) {
	l.part = l.part[:0]
	for more := true; more && l.err == nil; {
		var piece []byte
		piece, more, l.err = l.source.ReadLine()
		ok = ok || l.err == nil
		wanted := piece[min(max(column-length, 0), len(piece)):]
		l.part = append(l.part, wanted[:min(len(wanted), maxPageBytes+utf8.UTFMax-len(l.part))]...)
		length += len(piece)
	}
	if ok {
		l.count++
	}
	return l.part, length, ok
}

// skip passes over up to n lines, a buffer at a time while it holds fewer.
func (l *lineReader) skip(n int) {
	for target := l.count + n; l.count < target && l.err == nil; {
		buffered, _ := l.source.Peek(l.source.Buffered())
		whole := buffered[:bytes.LastIndexByte(buffered, '\n')+1]
		if lines := bytes.Count(whole, newline); lines > 0 && lines <= target-l.count {
			l.count += lines
			_, l.err = l.source.Discard(len(whole))
		} else {
			l.next(maxFileBytes)
		}
	}
}

var newline = []byte{'\n'}

func trimEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, newline), []byte{'\r'})
}
