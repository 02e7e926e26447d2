package toolbox

import (
	"cmp"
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
		s, err := sharedSubject(ctx, root, dir, args)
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

// sharedSubject returns a file under dir as rules see it. If the file is under root too, as it is named or
// through links, they also see its path from there.
func sharedSubject(ctx context.Context, root, dir string, args json.RawMessage) (errand.Subject, error) {
	s, err := subjectIn(dir, reads)(ctx, args)
	if err != nil {
		return s, err
	}
	for _, target := range s.Targets {
		if !filepath.IsLocal(target.Text) { // it is the absolute one
			continue
		}
		for _, from := range namesOf(root) {
			for _, folder := range namesOf(dir) {
				if name, err := local(from, filepath.Join(folder, target.Text)); err == nil {
					s.Targets = append(s.Targets, errand.Target{Kind: journal.Path, Text: name, Hidden: true})
				}
			}
		}
	}
	return s, nil
}

// namesOf returns a folder's absolute path and, if that goes through links, where it leads.
func namesOf(dir string) []string {
	abs, _ := filepath.Abs(dir) // if it fails, so does opening the folder
	if real, err := filepath.EvalSymlinks(abs); err == nil && real != abs {
		return []string{abs, real}
	}
	return []string{abs}
}

// ReadUnder gives a page of a file under dir as [Read] does, for a tool that has files of its own.
// The deny and ask rules about "read" hold, for paths from dir and from root, which is that of the file tools.
// A file that usually holds secrets needs approval.
func ReadUnder(ctx context.Context, root, dir, path string, offset int) (errand.Content, error) {
	in := readArgs{Path: path, lineRange: lineRange{Offset: offset}}
	args, _ := json.Marshal(in) // a text and numbers always can be
	s, err := sharedSubject(ctx, root, dir, args)
	if err != nil {
		return errand.Content{}, err
	}
	denied, asked := errand.Restricted(ctx, "read", s)
	switch why := s.Targets[0].Sensitive; {
	case denied:
		return errand.Content{}, &errand.Signal{Kind: errand.SignalDenied, Message: "A rule forbids reading " + path + "."}
	case (asked || why != "") && !errand.CallFrom(ctx).Approved:
		return errand.Content{}, errand.NeedApproval(cmp.Or(why, "A rule asks before "+path+" is read."))
	}
	return inRoot(dir, read)(ctx, in)
}
