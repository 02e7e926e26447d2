package toolbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/errand-go/errand"
)

// maxDiffBytes bounds each side of a diff.
const maxDiffBytes = 2 << 20

// A before is a file that a call would change.
type before struct {
	name    string // after links
	label   string // for a diff
	content []byte
	err     error
	// private says that a model may not read it unasked. A preview is recorded and can reach
	// a model that approves, so it then shows nothing but the call's own text.
	private bool
}

func lookAt(ctx context.Context, root *os.Root, given string) (before, error) {
	name, err := local(root.Name(), given)
	if err != nil {
		return before{}, err
	}
	done, err := awaitTurn(ctx)
	if err != nil {
		return before{}, err
	}
	defer done()
	b := before{name: realName(root, name)}
	b.label = b.name
	if quoted := strconv.Quote(b.name); quoted[1:len(quoted)-1] != b.name {
		b.label = quoted
	}
	b.private = looksSecret(name) || looksSecret(b.name) || readRestricted(ctx, pathSubject(root, name, b.name))
	b.content, b.err = readFile(root, name, nil)
	return b, nil
}

// diff returns the change to new content, and false if it cannot be shown.
func (b before) diff(content []byte) (string, bool) {
	if b.private || b.err != nil || max(len(b.content), len(content)) > maxDiffBytes {
		return "", false
	}
	old, errOld := decodeText(b.content)
	changed, errNew := decodeText(content)
	if errOld != nil || errNew != nil {
		return "", false
	}
	return cmp.Or(unified(b.label, b.label, string(old), string(changed)), b.label+" would stay as it is.\n"), true
}

// unified returns a diff, of which a side that is too long gives only its start.
func unified(from, to, old, changed string) string {
	if allCRLF(old) && allCRLF(changed) {
		old, changed = strings.ReplaceAll(old, "\r\n", "\n"), strings.ReplaceAll(changed, "\r\n", "\n")
	}
	note := ""
	if max(len(old), len(changed)) > maxDiffBytes {
		note = fmt.Sprintf("Only the first %d MiB are compared.\n", maxDiffBytes>>20)
	}
	return note + udiff.Unified(from, to, old[:min(len(old), maxDiffBytes)], changed[:min(len(changed), maxDiffBytes)])
}

// previewWrite holds as long as the file does not change.
func previewWrite(ctx context.Context, root *os.Root, in writeArgs) (errand.Preview, error) {
	b, err := lookAt(ctx, root, in.Path)
	if err != nil {
		return errand.Preview{}, err
	}
	if errors.Is(b.err, fs.ErrNotExist) {
		text := cmp.Or(unified("/dev/null", b.label, "", in.Content), b.label+" would be a new, empty file.\n")
		return errand.Preview{Format: "diff", Text: text, Basis: b.name}, nil
	}
	p := errand.Preview{Format: "diff", Basis: b.name + "\x00" + version(sha256.Sum256(b.content))}
	if info, err := root.Stat(b.name); err == nil && b.err != nil { // too large to read
		p.Basis += fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	}
	content, err := in.apply(b.content)
	shown := false
	if err == nil {
		p.Text, shown = b.diff(content)
	}
	if !shown {
		p.Text = "This replaces all of " + b.label + ", whose content is not shown.\n" +
			unified(b.label, b.label, "", in.Content)
	}
	return p, nil
}

// previewEdit holds as long as the edit replaces the same number of places.
func previewEdit(ctx context.Context, root *os.Root, in editArgs) (errand.Preview, error) {
	if in.Old == "" {
		return errand.Preview{}, errEmptyOld
	}
	b, err := lookAt(ctx, root, in.Path)
	if err != nil {
		return errand.Preview{}, err
	}
	p, shown := errand.Preview{Format: "diff"}, false
	content, count, err := in.apply(b.content)
	if err = cmp.Or(b.err, err); err == nil {
		p.Text, shown = b.diff(content)
	} else if !errand.CallFrom(ctx).Approved {
		count = 1 // an earlier call of the turn may yet put the text there
	}
	p.Basis = b.name + "\x00" + strconv.Itoa(count)
	if shown {
		return p, nil
	}
	switch {
	case err != nil && !b.private:
		p.Text = fmt.Sprintf("Unless the file changes first, this edit fails: %v.\n", cause(err))
	case in.All:
		p.Text = "This changes every place that has the text. The rest of the file is not shown.\n"
	default:
		p.Text = "The rest of the file is not shown.\n"
	}
	p.Text += unified(b.label, b.label, in.Old+"\n", in.New+"\n")
	return p, nil
}
