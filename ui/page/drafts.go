package page

import (
	"context"
	"sync"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// drafts are the replies that are being written in this process. The zero value is ready to use.
type drafts struct {
	mu    sync.Mutex
	byRun map[*errand.Run]map[string]*draft // and then by task
}

type draft struct {
	step            int // of its request
	text, reasoning []byte
}

// collect keeps the drafts of a run until its process is done with it, or ctx ends.
func (d *drafts) collect(ctx context.Context, run *errand.Run) {
	byTask := map[string]*draft{}
	d.mu.Lock()
	if d.byRun == nil {
		d.byRun = map[*errand.Run]map[string]*draft{}
	}
	d.byRun[run] = byTask
	d.mu.Unlock()
	for e, err := range run.Events(ctx, 0) {
		if err != nil { // whoever waits for the run has it too
			break
		}
		d.mu.Lock()
		switch writing := byTask[e.Task]; {
		case e.Kind == journal.Requested:
			byTask[e.Task] = &draft{step: e.Seq}
		case e.Kind == journal.Replied, e.Kind == journal.RequestFailed:
			delete(byTask, e.Task)
		case e.Kind != journal.Streamed || writing == nil:
		case e.Delta.Kind == chat.KindReasoning:
			writing.reasoning = append(writing.reasoning, e.Delta.Text...)
		default:
			writing.text = append(writing.text, e.Delta.Text...)
		}
		d.mu.Unlock()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.byRun, run)
}

// of returns a run's drafts by their step. Whoever reads them before the run's events misses no text,
// since a draft is dropped only after its reply is stored.
func (d *drafts) of(id string) map[int]draft {
	d.mu.Lock()
	defer d.mu.Unlock()
	byStep := map[int]draft{}
	for run, byTask := range d.byRun {
		if run.ID != id {
			continue
		}
		for _, writing := range byTask {
			byStep[writing.step] = *writing // whose bytes are only appended to
		}
	}
	return byStep
}
