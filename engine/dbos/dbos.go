// Package dbos runs agents on DBOS. Workers [Register] an agent, and clients use the runner that
// [NewRunner] returns as they would any other.
//
// Each stretch of work on a run is a queued workflow, and each model request and tool call is one
// of its steps. Prompts, replies and results are kept in the runner's Store, which clients and
// workers must share. It can be in DBOS's own database.
package dbos

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	sdk "github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/engine/internal/work"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// NewRunner returns a copy of r whose runs are worked on by DBOS's workers. c can also be a worker's
// context. Of r's Agent it needs only the name. A context that ends stops the wait for a run, not the run.
func NewRunner(c sdk.Client, r *errand.Runner) *errand.Runner { return work.Client(r, queue{c}) }

// Register checks r's agent, and registers a workflow and a queue for it, both named "errand.NAME".
// Call it before Launch, once for each agent.
func Register(ctx sdk.Context, r *errand.Runner) error {
	base, err := work.New(ctx, r)
	if err != nil {
		return err
	}
	w := &worker{base, ctx}
	sdk.RegisterWorkflow(ctx, w.workflow, sdk.WithWorkflowName(name(w.Agent)))
	_, err = sdk.RegisterQueue(ctx, name(w.Agent), sdk.WithQueueBasePollingInterval(100*time.Millisecond))
	return err
}

func name(agent string) string { return "errand." + agent }

// WorkflowPrefix returns how the ids of a run's workflows begin.
func WorkflowPrefix(run string) string { return "errand:" + run + ":" }

type queue struct{ client sdk.Client }

func (q queue) Add(_ context.Context, agent, run string) error {
	return q.enqueue(agent, run, rand.Text())
}

// enqueue adds one workflow for each key.
func (q queue) enqueue(agent, run, key string) error {
	id := fmt.Sprintf("%s%.8x", WorkflowPrefix(run), sha256.Sum256([]byte(key)))
	_, err := sdk.Enqueue[work.End](q.client, name(agent), name(agent), run, sdk.WithEnqueueWorkflowID(id))
	return err
}

func (q queue) Has(_ context.Context, _, run string) (bool, error) {
	return q.exists(sdk.WithFilterWorkflowIDPrefix(WorkflowPrefix(run)), sdk.WithFilterStatus(sdk.WorkflowStatusEnqueued, sdk.WorkflowStatusPending))
}

func (q queue) exists(filters ...sdk.ListWorkflowsOption) (bool, error) {
	found, err := sdk.ListWorkflows(q.client, append(filters, sdk.WithFilterLimit(1), sdk.WithFilterLoadInput(false), sdk.WithFilterLoadOutput(false))...)
	return len(found) > 0, err
}

type worker struct {
	*work.Worker
	root sdk.Context // calls on it are no steps of a workflow
}

func (w *worker) workflow(ctx sdk.Context, run string) (work.End, error) {
	id, err := sdk.GetWorkflowID(ctx)
	if err != nil {
		return work.End{}, err
	}
	first := false
	if _, err := sdk.RunAsStep(ctx, func(context.Context) (bool, error) { first = true; return true, nil }, sdk.WithStepName("begin")); err != nil {
		return work.End{}, err
	}
	// DBOS replays steps by their order, which concurrent steps do not keep. So a recovered
	// workflow hands the run to a new one, which goes on from the journal.
	if !first {
		return work.End{Status: journal.Running}, queue{w.root}.enqueue(w.Agent, run, id)
	}
	watching, stop := context.WithCancel(w.root)
	defer stop()
	go func() {
		for work.Sleep(watching, time.Second) && !w.passCancel(watching, id, run) {
		}
	}()
	s := &steps{workflow: ctx}
	end, err := w.Persist(w.root, run, work.Shift{Execute: s.execute})
	s.wait()
	switch {
	case w.root.Err() != nil && (err != nil || end.Status == journal.Running):
		return end, w.root.Err() // DBOS is shutting down, and keeps the workflow to recover it
	case err == nil && end.Error != "":
		return end, errors.New(end.Error)
	}
	return end, err
}

// passCancel cancels a run if its workflow was cancelled, of which DBOS tells no running step.
func (w *worker) passCancel(ctx context.Context, id, run string) bool {
	cancelled, _ := queue{w.root}.exists(sdk.WithFilterWorkflowIDs(id), sdk.WithFilterStatus(sdk.WorkflowStatusCancelled))
	return cancelled && w.Cancel(ctx, run) == nil // it is asked again
}

// steps runs the steps of one workflow.
type steps struct {
	workflow  sdk.Context
	numbering sync.Mutex
	recording sync.RWMutex // read-locked for each finished step that DBOS has yet to record
}

// execute returns an outcome as soon as there is one: it is the journal that makes it durable.
func (s *steps) execute(ctx context.Context, job *driver.Job, here work.Execute) machine.Outcome {
	if !work.Visible(job.Step) {
		return here(ctx, job)
	}
	begun, summary := make(chan struct{}), make(chan string, 1)
	defer close(summary)
	s.numbering.Lock()
	recorded, err := sdk.Go(s.workflow, func(context.Context) (string, error) {
		close(begun)
		return <-summary, nil
	}, sdk.WithStepName(work.Title(job.Step)))
	s.numbering.Unlock()
	if err != nil {
		return here(ctx, job)
	}
	select {
	case <-begun:
	case <-ctx.Done():
	case refused := <-recorded:
		if errors.Is(refused.Err, sdk.ErrWorkflowCancelled) {
			_ = job.Session.Order(journal.Order{Task: journal.Root, Cancel: journal.Hard}) // it may be ending
			return machine.Outcome{Signal: machine.Lost}
		}
	}
	o := here(ctx, job)
	summary <- work.Summary(&o)
	s.recording.RLock()
	go func() {
		defer s.recording.RUnlock()
		<-recorded
	}()
	return o
}

func (s *steps) wait() {
	s.recording.Lock()
	defer s.recording.Unlock()
}
