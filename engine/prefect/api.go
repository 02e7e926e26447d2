package prefect

import "context"

// The types of state.
const (
	scheduled  = "SCHEDULED"
	pending    = "PENDING"
	running    = "RUNNING"
	completed  = "COMPLETED"
	failed     = "FAILED"
	crashed    = "CRASHED"
	cancelling = "CANCELLING"
	cancelled  = "CANCELLED"
)

type state struct {
	Type    string `json:"type"`
	Name    string `json:"name,omitempty"`
	Message string `json:"message,omitempty"`
}

type parameters struct {
	Run string `json:"run"`
}

// A record is a flow, deployment, flow run or task run, with the fields that are read or written here.
type record struct {
	ID             string     `json:"id,omitempty"`
	Name           string     `json:"name,omitempty"`
	FlowID         string     `json:"flow_id,omitempty"`
	FlowRunID      string     `json:"flow_run_id,omitempty"`
	TaskKey        string     `json:"task_key,omitempty"`
	DynamicKey     string     `json:"dynamic_key,omitempty"`
	IdempotencyKey string     `json:"idempotency_key,omitempty"`
	Parameters     parameters `json:"parameters,omitzero"`
	State          state      `json:"state,omitzero"`
}

func (c *Client) create(ctx context.Context, path string, r record) (id string, err error) {
	var made struct{ ID string }
	err = c.post(ctx, path, r, &made)
	return made.ID, err
}

// setState proposes a state for a flow run or task run, and reports whether Prefect accepted it.
func (c *Client) setState(ctx context.Context, path string, to state, force bool) (bool, error) {
	var answer struct{ Status string }
	err := c.post(ctx, path+"/set_state", struct {
		State state `json:"state"`
		Force bool  `json:"force"`
	}{to, force}, &answer)
	return answer.Status == "ACCEPT", err
}

type anyOf struct {
	Any []string `json:"any_"`
}

// A criterion selects records by those of its fields that are set.
type criterion struct {
	ID    anyOf `json:"id,omitzero"`
	Name  anyOf `json:"name,omitzero"`
	State struct {
		Type anyOf `json:"type"`
	} `json:"state,omitzero"`
}

func inState(types ...string) (c criterion) {
	c.State.Type.Any = types
	return c
}

func withID(id string) criterion { return criterion{ID: anyOf{[]string{id}}} }

type filter struct {
	Flows       criterion `json:"flows,omitzero"`
	Deployments criterion `json:"deployments,omitzero"`
	FlowRuns    criterion `json:"flow_runs,omitzero"`
	TaskRuns    criterion `json:"task_runs,omitzero"`
	Offset      int       `json:"offset"`
	Limit       int       `json:"limit"`
}

// list returns all the flow runs or task runs that match.
func (c *Client) list(ctx context.Context, path string, f filter) (all []record, err error) {
	for f.Limit = 200; ; f.Offset += f.Limit {
		var page []record
		if err := c.post(ctx, path+"/filter", f, &page); err != nil {
			return nil, err
		}
		all = append(all, page...)
		if len(page) < f.Limit {
			return all, nil
		}
	}
}
