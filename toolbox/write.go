package toolbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/errand-go/errand"
)

type writeArgs struct {
	Path    string `json:"path" jsonschema:"the file, relative to the root folder"`
	Content string `json:"content" jsonschema:"the whole new content"`
}

// Write returns the tool "write", which creates or replaces a file. It needs approval.
// It refuses a file that has changed since its task last read or wrote it.
func Write(root string) errand.Tool {
	t := fileTool(root, "write", "Creates a file, and any folders that it needs, or replaces its content.", changes, write)
	t.Preview = decoding(inRoot(root, previewWrite))
	return t
}

type editArgs struct {
	Path string `json:"path" jsonschema:"the file, relative to the root folder"`
	Old  string `json:"old_string" jsonschema:"the exact text to replace, without line numbers"`
	New  string `json:"new_string" jsonschema:"the text to put in its place"`
	All  bool   `json:"replace_all,omitempty" jsonschema:"replace every occurrence; otherwise there must be just one"`
}

// Edit returns the tool "edit", which replaces a piece of a text file. It needs approval.
func Edit(root string) errand.Tool {
	t := fileTool(root, "edit", "Replaces a piece of text in a file.", changes, edit)
	t.Preview = decoding(inRoot(root, previewEdit))
	return t
}

var errEmptyOld = errand.Retry("old_string is empty")

func write(ctx context.Context, root *os.Root, in writeArgs) (errand.Content, error) {
	name, err := local(root.Name(), in.Path)
	if err != nil {
		return errand.Content{}, err
	}
	if _, err = root.Stat(path.Dir(name)); errors.Is(err, fs.ErrNotExist) {
		err = root.MkdirAll(path.Dir(name), 0o777)
	}
	if err != nil {
		return errand.Content{}, failure(name, err)
	}
	var content []byte
	err = changeFile(ctx, root, name, true, func(old []byte) (_ []byte, err error) {
		if old != nil && seenAs(ctx, root, name).differs(old) {
			return nil, errStale
		}
		content, err = in.apply(old)
		return content, err
	})
	if err != nil {
		return errand.Content{}, failure(name, err)
	}
	seenAs(ctx, root, name).set(sha256.Sum256(content))
	return text(fmt.Sprintf("Wrote %d bytes to %s.", len(content), name)), nil
}

func (in writeArgs) apply(old []byte) ([]byte, error) {
	before, err := decodeText(old)
	switch {
	case err != nil:
		return []byte(in.Content), nil
	case !utf8.Valid(before) && strings.ContainsRune(in.Content, utf8.RuneError): // as read showed it
		return nil, errNotUTF8
	case allCRLF(string(before)):
		in.Content = toCRLF.Replace(in.Content)
	}
	return encodeLike(old, in.Content)
}

func edit(ctx context.Context, root *os.Root, in editArgs) (errand.Content, error) {
	name, err := local(root.Name(), in.Path)
	if err != nil {
		return errand.Content{}, err
	}
	if in.Old == "" {
		return errand.Content{}, errEmptyOld
	}
	var count int
	err = changeFile(ctx, root, name, false, func(old []byte) (content []byte, err error) {
		content, count, err = in.apply(old)
		if seen := seenAs(ctx, root, name); err == nil && seen.known() && !seen.differs(old) {
			seen.set(sha256.Sum256(content)) // otherwise the task has still not seen all that is in it
		}
		return content, err
	})
	if err != nil {
		return errand.Content{}, failure(name, err)
	}
	return text(fmt.Sprintf("Edited %s. Replacements: %d.", name, count)), nil
}

func (in editArgs) apply(old []byte) (edited []byte, count int, err error) {
	data, err := decodeText(old)
	if err != nil {
		return nil, 0, err
	}
	content := string(data)
	if allCRLF(content) || strings.Contains(content, "\r\n") && !strings.Contains(content, in.Old) {
		in.Old, in.New = toCRLF.Replace(in.Old), toCRLF.Replace(in.New)
	}
	count = strings.Count(content, in.Old)
	switch {
	case !utf8.Valid(data) && !isASCII(in.Old+in.New):
		return nil, 0, errNotUTF8
	case count == 0:
		return nil, 0, errors.New("old_string is not in it")
	case !in.All && strings.Index(content, in.Old) != strings.LastIndex(content, in.Old):
		return nil, 0, errors.New("old_string is in it more than once: give more of the text around it, or set replace_all")
	case len(content)+count*(len(in.New)-len(in.Old)) > maxFileBytes:
		return nil, 0, fmt.Errorf("it would be larger than %d MiB", maxFileBytes>>20)
	}
	edited, err = encodeLike(old, strings.ReplaceAll(content, in.Old, in.New))
	return edited, count, err
}
