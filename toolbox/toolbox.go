// Package toolbox has ready tools: for the files under one folder, for a shell, and for commands.
//
// The file tools take paths relative to a root folder, and reach nothing outside it, not even
// through symbolic links. [Write], [Edit] and [Shell] need approval unless their Approval field
// is cleared. A shell or command is not confined to the root.
package toolbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/errand-go/errand"
)

// fileTool makes a tool whose body gets the root, opened for that call. An empty root is the current folder.
func fileTool[In any](
	root, name, description string, run func(context.Context, *os.Root, In) (errand.Content, error),
) errand.Tool {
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
