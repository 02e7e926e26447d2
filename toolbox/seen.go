package toolbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"

	"github.com/errand-go/errand"
)

var errStale = errors.New(
	"it has changed since you last read it, and writing would lose that change: read it again first")

// A seen is a task's note of what a file held when the task last read or wrote it.
type seen struct {
	ctx context.Context
	key string
}

func seenAs(ctx context.Context, root *os.Root, name string) seen {
	return seen{ctx, "file " + filepath.Join(root.Name(), realName(root, name))}
}

func (s seen) known() bool { return errand.Note(s.ctx, s.key) != "" }

func (s seen) set(sum [sha256.Size]byte) { errand.SetNote(s.ctx, s.key, version(sum)) }

// differs reports whether the task has seen the file with other content.
func (s seen) differs(content []byte) bool {
	return s.known() && errand.Note(s.ctx, s.key) != version(sha256.Sum256(content))
}

func version(sum [sha256.Size]byte) string { return hex.EncodeToString(sum[:12]) }
