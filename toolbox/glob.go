package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/errand-go/errand"
)

type globArgs struct {
	Pattern string `json:"pattern" jsonschema:"wildcards; only ** crosses directories"`
	Path    string `json:"path,omitempty" jsonschema:"the folder to list, relative to the root folder"`
	paging
}

// Glob returns the tool "glob", which lists the files that match a pattern. It honours .gitignore.
func Glob(root string) errand.Tool {
	return fileTool(root, "glob", "Lists a directory, but not what Git ignores.", lists, glob)
}

func glob(ctx context.Context, root *os.Root, in globArgs) (errand.Content, error) {
	dir, err := local(root.Name(), in.Path)
	if err != nil {
		return errand.Content{}, err
	}
	// Small models take glob for a way to look in a file. Advice helps them only if it spells out the call.
	if info, err := root.Stat(dir); err == nil && !info.IsDir() {
		return errand.Content{}, errand.Fail("Use the read tool instead, since %s is a file: read(path=%[1]q)", dir)
	}
	p, skipped, err := list(ctx, root, dir, cmp.Or(in.Pattern, "*"), in.paging)
	if err != nil {
		return errand.Content{}, err
	}
	if in.Pattern == "" || strings.ContainsAny(in.Pattern, `*?[{}\`) {
		return p.content("No files match.", skipped), nil
	}
	// Without wildcards, it is a file's name, a part of one, or a word to look for.
	note := ""
	if p.seen == 0 {
		p, skipped, err = list(ctx, root, dir, "**/*"+path.Base(in.Pattern)+"*", in.paging)
		if err != nil {
			return errand.Content{}, err
		}
		note = "[No file has just that name. These are like it.]\n"
	}
	if p.seen == 0 {
		return p.content("No files match. To search for text inside files, use the grep tool.", skipped), nil
	}
	if p.seen == 1 && p.shown == 1 {
		note += fmt.Sprintf("[Use the read tool to see what it says: read(path=%q)]\n",
			strings.TrimSuffix(p.lines.String(), "\n"))
	}
	p.lines.WriteString(note)
	return p.content("", skipped), nil
}

// list returns a page of the files that match a pattern, and what could not be searched.
func list(ctx context.Context, root *os.Root, dir, pattern string, in paging) (p *page, skipped []string, err error) {
	w, err := newWalk(root, dir, pattern)
	if err != nil {
		return nil, nil, err
	}
	w.withheld = withheld(ctx, root, "glob", dir)
	p = newPage(in)
	err = w.run(ctx, p.add)
	p.leftOut = w.leftOut
	return p, w.skipped, err
}
