package toolbox

import (
	"bytes"
	"fmt"
	"os"

	"github.com/errand-go/errand/internal/process"
)

// shownBytes is how much is shown of each end of a long output.
const shownBytes = maxPageBytes / 2

// A recording takes the output of a command. Once that is too long for a page, it also goes to a file.
type recording struct {
	ends     process.Capture
	size     int64
	lines    int64 // that have ended
	unended  bool  // another has begun
	firstCut int   // the line in which the start that is shown ends

	early []byte // all of it, while it is short
	file  *os.File
	err   error // why it cannot be saved
}

func newRecording() *recording {
	return &recording{ends: process.Capture{Head: shownBytes, Tail: shownBytes}}
}

// Write never fails: a command must not suffer for output that cannot be saved.
func (r *recording) Write(p []byte) (int, error) {
	keep := p[:min(int64(len(p)), max(maxFileBytes-r.size, 0))]
	r.size, r.lines = r.size+int64(len(p)), r.lines+int64(bytes.Count(p, newline))
	r.unended = !bytes.HasSuffix(p, newline)
	if r.file == nil && r.err == nil {
		r.early = append(r.early, keep...)
		if r.size > maxPageBytes {
			r.firstCut = bytes.Count(r.early[:shownBytes], newline) + 1
			r.file, r.err = privateFile()
			keep, r.early = r.early, nil
		}
	}
	if r.file != nil && r.err == nil && len(keep) > 0 {
		_, r.err = r.file.Write(keep)
	}
	return r.ends.Write(p)
}

// finish saves a long output for its owner, and returns what the model is shown.
// The note comes last, where it outlasts a further cut by the agent's own limits.
func (r *recording) finish(by owner) string {
	shown := r.ends.String()
	if r.size <= maxPageBytes {
		return shown
	}
	if r.unended {
		shown += "\n"
		r.lines++
	}
	shown += fmt.Sprintf("[The output has %d bytes in %d lines", r.size, r.lines)
	if r.err != nil {
		return fmt.Sprintf("%s. %v.]", shown, failure("What was left out could not be saved", r.err))
	}
	if r.size > maxFileBytes {
		shown += fmt.Sprintf(", and only its first %d MiB were saved", maxFileBytes>>20)
	}
	id := saved.add(by, r.file, min(r.size, maxFileBytes))
	r.file = nil
	return fmt.Sprintf(
		"%s. To read what was left out, call shell_output with id %q and offset=%d. It can also search by a pattern.]",
		shown, id, r.firstCut)
}

// discard drops what finish has not saved.
func (r *recording) discard() {
	if r.file != nil {
		r.file.Close()
	}
}
