package prefect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/errand-go/errand/engine/internal/work"
)

// A Client reaches Prefect's REST API.
type Client struct {
	// URL is that of the API, as in $PREFECT_API_URL: "http://127.0.0.1:4200/api".
	URL string
	// Key is for Prefect Cloud, as in $PREFECT_API_KEY.
	Key string
	// Auth is "user:password" for a server that wants one, as in $PREFECT_API_AUTH_STRING.
	Auth string
	// HTTP defaults to [http.DefaultClient].
	HTTP *http.Client
}

// A statusError is an answer from the API that is no success.
type statusError struct {
	code int
	text string
}

func (e *statusError) Error() string {
	return fmt.Sprintf("Prefect answered HTTP %d: %.300q", e.code, e.text)
}

// post sends a request and decodes the answer into out, which may be nil. A busy server is
// tried again, so each request must be harmless to repeat.
func (c *Client) post(ctx context.Context, path string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	for began, pause := time.Now(), 100*time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := c.once(ctx, path, body, out)
		patience := 3 * time.Second
		if e, answered := errors.AsType[*statusError](err); answered && (e.code == http.StatusServiceUnavailable || e.code == http.StatusTooManyRequests) {
			patience = time.Minute
		} else if answered && e.code < http.StatusInternalServerError {
			return err
		}
		if err == nil || time.Since(began) > patience || !work.Sleep(ctx, pause/2+rand.N(pause/2)) {
			return err
		}
	}
}

func (c *Client) once(ctx context.Context, path string, body []byte, out any) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.Auth != "" {
		req.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(c.Auth)))
	} else if c.Key != "" {
		req.Header.Set("Authorization", "Bearer "+c.Key)
	}
	resp, err := cmp.Or(c.HTTP, http.DefaultClient).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode/100 != 2:
		return &statusError{resp.StatusCode, string(data)}
	case out == nil:
		return nil
	}
	return json.Unmarshal(data, out)
}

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
		if all = append(all, page...); len(page) < f.Limit {
			return all, nil
		}
	}
}
