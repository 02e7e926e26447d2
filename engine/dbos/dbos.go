// Package dbos runs agents on DBOS. Workers [Register] an agent, and clients use the runner that
// [NewRunner] returns as they would any other.
//
// Each stretch of work on a run is a queued workflow whose id begins "errand:RUN:", and each model
// request and tool call is one of its steps. Prompts, replies and results are kept in the runner's
// Store, which clients and workers must share. It can be in DBOS's own database.
package dbos

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/url"
	"time"

	sdk "github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/errand-go/errand"
)

// NewRunner returns a copy of r whose runs are worked on by DBOS's workers. c can also be a worker's
// context. Of r's Agent it needs only the name. A context that ends stops the wait for a run, not the run.
func NewRunner(c sdk.Client, r *errand.Runner) *errand.Runner {
	client := *r
	client.Engine = queue{c}
	return &client
}

// Register checks r's agent, and registers a workflow and a queue for it, both named "errand.NAME".
// Call it before Launch, once for each agent.
func Register(ctx sdk.Context, r *errand.Runner) error {
	base, err := errand.NewWorker(ctx, r)
	if err != nil {
		return err
	}
	w := &worker{base, ctx}
	sdk.RegisterWorkflow(ctx, w.workflow, sdk.WithWorkflowName(name(w.Agent)))
	_, err = sdk.RegisterQueue(ctx, name(w.Agent), sdk.WithQueueBasePollingInterval(100*time.Millisecond))
	return err
}

func name(agent string) string { return "errand." + agent }

// workflowPrefix returns how the ids of a run's workflows begin, and those of no other run.
func workflowPrefix(run string) string { return "errand:" + url.QueryEscape(run) + ":" }

type queue struct{ client sdk.Client }

func (q queue) Add(_ context.Context, agent, run string) error {
	return q.enqueue(agent, run, rand.Text())
}

// enqueue adds one workflow for each key.
func (q queue) enqueue(agent, run, key string) error {
	id := fmt.Sprintf("%s%.8x", workflowPrefix(run), sha256.Sum256([]byte(key)))
	_, err := sdk.Enqueue[errand.WorkResult](q.client, name(agent), name(agent), run, sdk.WithEnqueueWorkflowID(id))
	return err
}

func (q queue) Has(_ context.Context, _, run string) (bool, error) {
	return q.exists(sdk.WithFilterWorkflowIDPrefix(workflowPrefix(run)),
		sdk.WithFilterStatus(sdk.WorkflowStatusEnqueued, sdk.WorkflowStatusPending))
}

func (q queue) exists(filters ...sdk.ListWorkflowsOption) (bool, error) {
	found, err := sdk.ListWorkflows(q.client,
		append(filters, sdk.WithFilterLimit(1), sdk.WithFilterLoadInput(false), sdk.WithFilterLoadOutput(false))...)
	return len(found) > 0, err
}
