package toolbox

import (
	"cmp"
	"context"
	"os"

	"github.com/errand-go/errand"
)

type globArgs struct {
	Pattern string `json:"pattern" jsonschema:"such as *.md or src/**/*.{js,ts}; only ** crosses folders"`
	Path    string `json:"path,omitempty" jsonschema:"the folder to search, relative to the root folder"`
	paging
}

// Glob returns the tool "glob", which lists the files that match a pattern. It honours .gitignore.
func Glob(root string) errand.Tool {
	t := fileTool(root, "glob", "Lists the files whose paths match a pattern, leaving out those that Git ignores.", glob)
	t.Idempotent = true
	return t
}

func glob(ctx context.Context, root *os.Root, in globArgs) (errand.Content, error) {
	dir, err := local(root.Name(), in.Path)
	if err != nil {
		return errand.Content{}, err
	}
	w, err := newWalk(root, dir, cmp.Or(in.Pattern, "*"))
	if err != nil {
		return errand.Content{}, err
	}
	p := newPage(in.paging)
	if err := w.run(ctx, p.add); err != nil {
		return errand.Content{}, err
	}
	return p.content("No files match.", w.skipped), nil
}
