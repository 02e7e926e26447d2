// Package prefect runs agents on Prefect 3. Workers [Serve] an agent, and clients use the runner
// that [NewRunner] returns as they would any other.
//
// An agent is a flow with one deployment, "errand". Each stretch of work on a run is a flow run,
// and each model request and tool call is one of its task runs. Prompts, replies and results
// are kept in the runner's Store, which clients and workers must share.
package prefect

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/errand-go/errand"
)

// NewRunner returns a copy of r whose runs are worked on by the workers that serve its agent. Of
// the Agent it needs only the name. A context that ends stops the wait for a run, not the run.
func NewRunner(c *Client, r *errand.Runner) *errand.Runner {
	client := *r
	client.Engine = &queue{Client: c}
	return &client
}

type queue struct {
	*Client
	deployments sync.Map // ids, by agent
}

// deployment returns the id of an agent's deployment, which it makes if there is none.
func (q *queue) deployment(ctx context.Context, agent string) (string, error) {
	if id, ok := q.deployments.Load(agent); ok {
		return id.(string), nil
	}
	const name = "errand"
	flow, err := q.create(ctx, "/flows/", record{Name: agent})
	if err != nil {
		return "", err
	}
	// Making it again would undo its operator's settings.
	found, err := q.list(ctx, "/deployments", filter{
		Flows: withID(flow), Deployments: criterion{Name: anyOf{[]string{name}}},
	})
	var id string
	if len(found) > 0 {
		id = found[0].ID
	} else if err == nil {
		id, err = q.create(ctx, "/deployments/", record{Name: name, FlowID: flow})
	}
	if err == nil {
		q.deployments.Store(agent, id)
	}
	return id, err
}

func (q *queue) Add(ctx context.Context, agent, run string) error {
	return q.schedule(ctx, agent, run, rand.Text())
}

// schedule adds one flow run for each key.
func (q *queue) schedule(ctx context.Context, agent, run, key string) error {
	deployment, err := q.deployment(ctx, agent)
	if err == nil {
		flowRun := record{Name: run, IdempotencyKey: key, Parameters: parameters{run}, State: state{Type: scheduled}}
		_, err = q.create(ctx, "/deployments/"+deployment+"/create_flow_run", flowRun)
	}
	if err != nil {
		q.deployments.Delete(agent) // it may have been deleted
	}
	return err
}

func (q *queue) Has(ctx context.Context, agent, run string) (bool, error) {
	found, err := q.open(ctx, agent, anyOf{[]string{run}})
	return len(found) > 0, err
}

// open returns an agent's flow runs that have not ended, or those with the given names.
func (q *queue) open(ctx context.Context, agent string, names anyOf) ([]record, error) {
	deployment, err := q.deployment(ctx, agent)
	if err != nil {
		return nil, err
	}
	flowRuns := inState(scheduled, pending, running, cancelling)
	flowRuns.Name = names
	return q.list(ctx, "/flow_runs", filter{Deployments: withID(deployment), FlowRuns: flowRuns})
}
