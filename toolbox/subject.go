package toolbox

import (
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

// maxLinks is more than [os.Root] follows.
const maxLinks = 40

// realName returns the path under the root that a name leads to through links, whether or not
// anything is there yet. If the links leave the root, so that no tool follows them, it returns the name.
func realName(root *os.Root, name string) string {
	reached, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(reached, rest[0])
		rest = rest[1:]
		target, err := root.Readlink(next)
		switch {
		case !filepath.IsLocal(next), links > maxLinks, filepath.IsAbs(target):
			return name
		case err != nil:
			reached = next
		default:
			links++
			rest = append(strings.Split(filepath.ToSlash(target), "/"), rest...)
		}
	}
	return reached
}

// pathSubject returns a file or folder as rules see it, given its name as written and its [realName].
func pathSubject(root *os.Root, name, real string) errand.Subject {
	s := errand.Subject{Text: real, Targets: []errand.Target{
		{Kind: journal.Path, Text: real},
		{Kind: journal.Path, Text: filepath.ToSlash(filepath.Join(root.Name(), real)), Hidden: true},
	}}
	if name != real {
		s.Targets = append(s.Targets, errand.Target{Kind: journal.Path, Text: name, Hidden: true})
	}
	if real != "." && !strings.Contains(real, "/") { // or a grant would name that file in every folder
		s.Text = "./" + real
	}
	return s
}

// An access is what a tool does with its path.
type access int

const (
	changes access = iota
	lists
	reads
	searches
)

// subjectIn returns the Subject of a tool whose argument "path" is under root.
func subjectIn(root string, does access) func(context.Context, json.RawMessage) (errand.Subject, error) {
	type pathArgs struct {
		Path string `json:"path"`
	}
	return decoding(inRoot(root, func(_ context.Context, root *os.Root, in pathArgs) (errand.Subject, error) {
		name, err := local(root.Name(), in.Path)
		if err != nil {
			return errand.Subject{}, err
		}
		real := realName(root, name)
		s := pathSubject(root, name, real)
		info, err := root.Stat(name)
		switch {
		case err != nil, does == changes:
		case info.IsDir() && does != reads:
			s.Targets[0].Text += "/" // which "docs/**" covers
		case !info.IsDir() && does != lists && (looksSecret(name) || looksSecret(real)):
			s.Targets[0].Sensitive = name + " usually holds secrets, which would be sent to the model's provider"
		}
		return s, nil
	}))
}

// readRestricted reports whether rules keep a file from being read unasked.
func readRestricted(ctx context.Context, s errand.Subject) bool {
	denied, asked := errand.Restricted(ctx, "read", s)
	return denied || asked
}

// withheld returns a function that reports whether rules keep a file out of a search by the named tool, which
// began at start. The tool's own deny rules always count, and its ask rules unless a person approved that start.
func withheld(ctx context.Context, root *os.Root, tool, start string) func(name, real string) bool {
	_, approved := errand.Restricted(ctx, tool, pathSubject(root, start, realName(root, start)))
	return func(name, real string) bool {
		s := pathSubject(root, name, real)
		denied, asked := errand.Restricted(ctx, tool, s)
		return denied || asked && !approved || readRestricted(ctx, s)
	}
}
