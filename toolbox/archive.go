package toolbox

import (
	"context"
	"crypto/rand"
	"os"
	"slices"
	"sync"

	"github.com/errand-go/errand"
)

// saved is shared by all shells, so that its limits hold however many a server makes.
var saved = &archive{maxOutputs: 256, maxBytes: 512 << 20}

// An archive keeps the outputs of commands, and drops the least recently used to stay within its limits.
type archive struct {
	maxOutputs int
	maxBytes   int64

	mu      sync.Mutex
	outputs []savedOutput // the most recently used is last
	bytes   int64
}

type savedOutput struct {
	id    string // random, since runs in two stores can have the same id
	owner owner
	file  *os.File
	size  int64
}

// An owner is one task of one run.
type owner struct{ run, task string }

func ownerOf(ctx context.Context) owner {
	call := errand.CallFrom(ctx)
	return owner{call.Run, call.Task}
}

// add takes over a file, and returns its id.
func (a *archive) add(by owner, file *os.File, size int64) (id string) {
	id = rand.Text()[:12]
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outputs = append(a.outputs, savedOutput{id, by, file, size})
	a.bytes += size
	for len(a.outputs) > a.maxOutputs || a.bytes > a.maxBytes {
		oldest := a.outputs[0]
		oldest.file.Close()
		a.outputs, a.bytes = slices.Delete(a.outputs, 0, 1), a.bytes-oldest.size
	}
	return id
}

// read answers alike for an output that is gone and one that is another's.
func (a *archive) read(by owner, id string) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.outputs, func(o savedOutput) bool { return o.id == id && o.owner == by })
	if i < 0 {
		return nil, errand.Fail(
			"You have no saved output %.40q. Output is kept only for the task that ran the command, until errand restarts "+
				"or newer output takes its place. To see it you would have to run the command again, which repeats its effects.",
			id)
	}
	o := a.outputs[i]
	a.outputs = append(slices.Delete(a.outputs, i, i+1), o)
	data := make([]byte, o.size)
	if _, err := o.file.ReadAt(data, 0); err != nil {
		return nil, failure("the saved output", err)
	}
	return data, nil
}
