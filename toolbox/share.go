package toolbox

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

const sharedNote = "shared "

// Share lets the later calls of [Read] in a tool's task reach the files under a folder outside their root,
// by absolute paths. dir must be absolute. Rules hold there too.
func Share(ctx context.Context, dir string) {
	errand.SetNote(ctx, sharedNote+filepath.Clean(dir), "read")
}

// sharedFolder returns the shared folder that holds a path from outside the root, or "".
func sharedFolder(ctx context.Context, root, path string) string {
	if _, err := local(root, path); err == nil || !filepath.IsAbs(path) {
		return ""
	}
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if errand.Note(ctx, sharedNote+dir) != "" {
			return dir
		}
	}
	return ""
}

// readSubject returns the Subject of [Read]. A shared file is shown by its absolute path, so that no
// allow rule or grant for a file under the root names it.
func readSubject(root string) func(context.Context, json.RawMessage) (errand.Subject, error) {
	return func(ctx context.Context, args json.RawMessage) (errand.Subject, error) {
		dir, err := decoding(func(ctx context.Context, in readArgs) (string, error) {
			return sharedFolder(ctx, root, in.Path), nil
		})(ctx, args)
		if err != nil || dir == "" {
			return subjectIn(root, reads)(ctx, args)
		}
		s, err := subjectIn(dir, reads)(ctx, args)
		if err != nil {
			return s, err
		}
		s.Text = filepath.ToSlash(filepath.Join(dir, s.Targets[0].Text))
		shown := errand.Target{Kind: journal.Path, Text: s.Text, Sensitive: s.Targets[0].Sensitive}
		s.Targets[0].Hidden = true
		s.Targets = slices.Insert(s.Targets, 0, shown)
		return s, nil
	}
}
