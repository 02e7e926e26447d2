// Package toolbox has ready tools: for the files under one folder, for a shell, and for commands.
//
// The file tools take paths relative to a root folder, and reach nothing outside it, not even
// through symbolic links. [Write], [Edit] and [Shell] need approval unless their Approval field
// is cleared or a rule allows the call. A command is not confined to the root, nor is a shell without a [Sandbox].
package toolbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/errand-go/errand"
)

// fileTool makes a tool whose argument "path" is under root. An empty root is the current folder.
func fileTool[In any](
	root, name, description string, does access, run func(context.Context, *os.Root, In) (errand.Content, error),
) errand.Tool {
	t := errand.NewTool(name, description, inRoot(root, run))
	t.Subject = subjectIn(root, does)
	if does == changes {
		t.Approval, t.DefaultApproval, t.Alone = true, true, true
	} else {
		t.Idempotent = true
	}
	return t
}

// inRoot gives a function the root, opened for each call.
func inRoot[In, Out any](
	root string, f func(context.Context, *os.Root, In) (Out, error),
) func(context.Context, In) (Out, error) {
	root, absErr := filepath.Abs(root)
	return func(ctx context.Context, in In) (out Out, err error) {
		r, err := os.OpenRoot(root)
		if err = cmp.Or(absErr, err); err != nil {
			return out, &errand.ConfigError{Err: fmt.Errorf("the root folder: %w", err)}
		}
		defer r.Close()
		return f(ctx, r, in)
	}
}

// decoding adapts a function of typed arguments for a tool's Subject or Preview. It reads them just as the body does.
func decoding[In, Out any](
	f func(context.Context, In) (Out, error),
) func(context.Context, json.RawMessage) (Out, error) {
	return func(ctx context.Context, args json.RawMessage) (out Out, err error) {
		err = errand.Validator(func(ctx context.Context, in In) (err error) {
			out, err = f(ctx, in)
			return err
		})(ctx, args)
		return out, err
	}
}

// local returns a model's path as a clean one under the root, with slashes.
func local(root, given string) (string, error) {
	name := filepath.Clean(given)
	if filepath.IsAbs(name) {
		name, _ = filepath.Rel(root, name)
	}
	if !filepath.IsLocal(name) {
		return "", errand.Fail(`%s is outside the root folder. Give a relative path: the root folder is path="."`, given)
	}
	return filepath.ToSlash(name), nil
}

// failure reports an error of the file system without the host's paths.
func failure(name string, err error) error { return errand.Fail("%s: %w", name, cause(err)) }

func cause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
