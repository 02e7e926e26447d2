package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/errand-go/errand"
)

type globArgs struct {
	Pattern string `json:"pattern" jsonschema:"wildcards; only ** crosses directories"`
	Path    string `json:"path,omitempty" jsonschema:"the directory to list"`
	paging
}

// Glob returns the tool "glob", which lists the files that match a pattern. It honours .gitignore.
func Glob(root string) errand.Tool {
	t := fileTool(root, "glob", "Lists a directory, but not what Git ignores.", glob)
	t.Idempotent = true
	return t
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
	w, err := newWalk(root, dir, cmp.Or(in.Pattern, "*"))
	if err != nil {
		return errand.Content{}, err
	}
	p := newPage(in.paging)
	if err := w.run(ctx, p.add); err != nil {
		return errand.Content{}, err
	}
	none := "No files match."
	if in.Pattern != "" && !strings.ContainsAny(in.Pattern, `*?[{\`) { // a file's name, or a word to look for
		none += " To search for text inside files, use the grep tool."
		if p.shown == 1 {
			fmt.Fprintf(&p.lines, "[Use the read tool to see what it says: read(path=%q)]\n", w.start+w.pattern)
		}
	}
	return p.content(none, w.skipped), nil
}
