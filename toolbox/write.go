package toolbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/errand-go/errand"
)

// changing keeps two calls, of any agents, from losing each other's changes to a file.
var changing sync.Mutex

type writeArgs struct {
	Path    string `json:"path" jsonschema:"the file, relative to the root folder"`
	Content string `json:"content" jsonschema:"the whole new content"`
}

// Write returns the tool "write", which creates or replaces a file. It needs approval.
func Write(root string) errand.Tool {
	t := fileTool(root, "write", "Creates a file, and any folders that it needs, or replaces its content.", write)
	return changer(t, root)
}

type editArgs struct {
	Path string `json:"path" jsonschema:"the file, relative to the root folder"`
	Old  string `json:"old_string" jsonschema:"the exact text to replace, without line numbers"`
	New  string `json:"new_string" jsonschema:"the text to put in its place"`
	All  bool   `json:"replace_all,omitempty" jsonschema:"replace every occurrence; otherwise there must be just one"`
}

// Edit returns the tool "edit", which replaces a piece of a text file. It needs approval.
func Edit(root string) errand.Tool {
	return changer(fileTool(root, "edit", "Replaces a piece of text in a file.", edit), root)
}

// changer makes a tool ask for approval, though not of a path that is plainly outside the root.
func changer(t errand.Tool, root string) errand.Tool {
	root, _ = filepath.Abs(root) // the body reports a failure
	t.Approval, t.Alone = true, true
	t.Validate = errand.Validator(func(_ context.Context, in struct{ Path string }) error {
		_, err := local(root, in.Path)
		return err
	})
	return t
}

func write(_ context.Context, root *os.Root, in writeArgs) (errand.Content, error) {
	name, err := local(root.Name(), in.Path)
	if err != nil {
		return errand.Content{}, err
	}
	changing.Lock()
	defer changing.Unlock()
	if _, err = root.Stat(path.Dir(name)); errors.Is(err, fs.ErrNotExist) {
		err = root.MkdirAll(path.Dir(name), 0o777)
	}
	if err == nil {
		err = replace(root, name, in.Content)
	}
	if err != nil {
		return errand.Content{}, failure(name, err)
	}
	return text(fmt.Sprintf("Wrote %d bytes to %s.", len(in.Content), name)), nil
}

func edit(_ context.Context, root *os.Root, in editArgs) (errand.Content, error) {
	name, err := local(root.Name(), in.Path)
	if err != nil {
		return errand.Content{}, err
	}
	if in.Old == "" {
		return errand.Content{}, errand.Retry("old_string is empty")
	}
	changing.Lock()
	defer changing.Unlock()
	data, err := readFile(root, name, nil)
	if err == nil && isBinary(data) {
		err = errors.New("it is a binary file, or text that is not UTF-8")
	}
	if err != nil {
		return errand.Content{}, failure(name, err)
	}
	content := string(data)
	// read shows no carriage returns, so the model writes none.
	if crlf := strings.Count(content, "\r\n"); crlf > 0 && (crlf == strings.Count(content, "\n") || !strings.Contains(content, in.Old)) {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		in.Old, in.New = toCRLF.Replace(in.Old), toCRLF.Replace(in.New)
	}
	count := strings.Count(content, in.Old)
	switch {
	case count == 0:
		return errand.Content{}, errand.Fail("old_string is not in %s", name)
	case !in.All && strings.Index(content, in.Old) != strings.LastIndex(content, in.Old):
		return errand.Content{}, errand.Fail("old_string is in %s more than once: give more of the text around it, or set replace_all", name)
	case len(content)+count*(len(in.New)-len(in.Old)) > maxFileBytes:
		return errand.Content{}, errand.Fail("%s would be larger than %d MiB", name, maxFileBytes>>20)
	}
	if err := replace(root, name, strings.ReplaceAll(content, in.Old, in.New)); err != nil {
		return errand.Content{}, failure(name, err)
	}
	return text(fmt.Sprintf("Edited %s. Replacements: %d.", name, count)), nil
}

// replace gives a file new content, all or none of it. It keeps the file's permissions, and writes through links.
func replace(root *os.Root, name, content string) error {
	info, err := root.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err = cmp.Or(err, regular(info)); err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	if info != nil {
		if mode = info.Mode().Perm(); mode&0o200 == 0 {
			return errors.New("it is read-only")
		}
	}
	dir, _ := path.Split(name)
	for range 8 { // Stat has refused a longer chain
		target, err := root.Readlink(name)
		if err != nil {
			break
		}
		name = dir + filepath.ToSlash(target) // not cleaned, since dir may hold links too
		dir, _ = path.Split(name)
	}
	temp := dir + ".errand-" + rand.Text()
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if _, err = f.WriteString(content); err == nil && info != nil {
		keepOwner(f, info)
		err = f.Chmod(mode) // whatever the umask
	}
	if err = cmp.Or(err, f.Sync(), f.Close()); err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp)
	}
	return err
}
