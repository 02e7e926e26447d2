// Package toolbox has ready tools: for the files under one folder, for a shell, and for commands.
//
// The file tools take paths relative to a root folder, and reach nothing outside it, not even
// through symbolic links. [Write], [Edit] and [Shell] need approval unless their Approval field
// is cleared. A shell or command is not confined to the root.
package toolbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/errand-go/errand"
)

const (
	maxFileBytes = 32 << 20 // of a text file
	maxPageBytes = 60_000   // of one result
)

// fileTool makes a tool whose body gets the root, opened for that call. An empty root is the current folder.
func fileTool[In any](root, name, description string, run func(context.Context, *os.Root, In) (errand.Content, error)) errand.Tool {
	root, absErr := filepath.Abs(root)
	return errand.NewTool(name, description, func(ctx context.Context, in In) (errand.Content, error) {
		r, err := os.OpenRoot(root)
		if err = cmp.Or(absErr, err); err != nil {
			return errand.Content{}, &errand.ConfigError{Err: fmt.Errorf("the root folder: %w", err)}
		}
		defer r.Close()
		return run(ctx, r, in)
	})
}

// local returns a model's path as a clean one under the root, with slashes.
func local(root, given string) (string, error) {
	name := filepath.Clean(given)
	if filepath.IsAbs(name) {
		name, _ = filepath.Rel(root, name)
	}
	if !filepath.IsLocal(name) {
		return "", errand.Fail("%s is outside the root folder", given)
	}
	return filepath.ToSlash(name), nil
}

// failure reports an error of the file system without the host's paths.
func failure(name string, err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return errand.Fail("%s: %w", name, err)
}

// readFile reads a regular file into buf's memory. Its errors need [failure].
func readFile(root *os.Root, name string, buf []byte) ([]byte, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a named pipe would block
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err = cmp.Or(err, regular(info)); err != nil {
		return nil, err
	}
	if info.Size() > maxFileBytes {
		return nil, fmt.Errorf("it is too large: %d bytes, and the limit is %d MiB", info.Size(), maxFileBytes>>20)
	}
	b := bytes.NewBuffer(buf[:0])
	b.Grow(int(info.Size()) + bytes.MinRead)
	_, err = b.ReadFrom(f)
	return b.Bytes(), err
}

func regular(info fs.FileInfo) error {
	switch {
	case info == nil || info.Mode().IsRegular():
		return nil
	case info.IsDir():
		return errors.New("it is a folder, not a file")
	}
	return errors.New("it is not a regular file")
}

var errBinary = errors.New("it is a binary file, not text")

// isBinary uses Git's test.
func isBinary(data []byte) bool { return bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0 }

// cut returns the longest start of text, within limit bytes, that splits no character.
func cut(text []byte, limit int) []byte {
	if len(text) <= limit {
		return text
	}
	for back := 0; back < utf8.UTFMax-1 && limit > 0 && !utf8.RuneStart(text[limit]); back++ {
		limit--
	}
	return text[:limit]
}

func text(s string) errand.Content { return errand.Content{Text: strings.ToValidUTF8(s, "\uFFFD")} }

// paging is the part of the arguments that chooses a page of results.
type paging struct {
	Offset int `json:"offset,omitempty" jsonschema:"how many results to skip"`
	Limit  int `json:"limit,omitempty" jsonschema:"how many results to return; 200 by default"`
}

// A page gathers one page of a list.
type page struct {
	paging
	lines       strings.Builder
	seen, shown int
	more        bool
}

func newPage(p paging) *page {
	return &page{paging: paging{Offset: min(max(p.Offset, 0), 1<<30), Limit: min(cmp.Or(max(p.Limit, 0), 200), maxPageBytes)}}
}

// add offers the next result, and reports whether the page wants more.
func (p *page) add(result string) bool {
	if p.seen++; p.seen <= p.Offset {
		return true
	}
	if p.more = p.shown == p.Limit || p.shown > 0 && p.lines.Len()+len(result) > maxPageBytes; !p.more {
		p.lines.WriteString(result)
		p.lines.WriteByte('\n')
		p.shown++
	}
	return !p.more
}

// content returns the page. skipped names what could not be searched.
func (p *page) content(none string, skipped []string) errand.Content {
	switch {
	case p.more:
		fmt.Fprintf(&p.lines, "[There are more. Go on with offset=%d.]\n", p.Offset+p.shown)
	case p.seen == 0:
		p.lines.WriteString(none + "\n")
	case p.shown == 0:
		fmt.Fprintf(&p.lines, "The offset is past the last of %d results.\n", p.seen)
	}
	if len(skipped) > 0 {
		fmt.Fprintf(&p.lines, "[%d could not be searched: %s]\n", len(skipped), strings.Join(skipped[:min(len(skipped), 5)], "; "))
	}
	return text(strings.TrimSuffix(p.lines.String(), "\n"))
}
