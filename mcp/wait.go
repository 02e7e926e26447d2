package mcp

import (
	"cmp"
	"context"
	"errors"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

// metaTimeout is where a client can say after how many seconds it gives up on a call. A [Toolset] does.
const metaTimeout = "errand/timeout"

var errAtWork = errors.New("the run is still at work")

// A wait is a client's, for a served run.
type wait struct {
	req   *sdk.CallToolRequest
	began time.Time
	every time.Duration    // between two notices of progress
	over  <-chan time.Time // when the client is given a ticket; nil for never
}

func (s served) newWait(req *sdk.CallToolRequest) wait {
	limit := cmp.Or(s.Wait, 50*time.Second)
	w := wait{req: req, began: time.Now(), every: 10 * time.Second}
	if limit > 0 {
		w.every = min(w.every, max(limit/5, time.Millisecond))
	}
	if seconds, _ := req.Params.Meta[metaTimeout].(float64); seconds > 0 && seconds < 1e6 && s.Wait == 0 {
		limit = time.Duration(seconds * 0.9 * float64(time.Second))
	}
	if limit > 0 && s.runner.Store != nil {
		w.over = time.After(limit)
	}
	return w
}

// await returns what end does, or else errAtWork when the wait is over. end has to return once ctx ends.
func (w wait) await(ctx context.Context, run string, end func() (*errand.Result, error)) (*errand.Result, error) {
	var res *errand.Result
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		res, err = end()
	}()
	ticker := time.NewTicker(w.every)
	defer ticker.Stop()
	for {
		select {
		case <-ended:
			return res, err
		case <-w.over:
			return &errand.Result{Run: run, Status: journal.Running, Resumable: true}, errAtWork
		case <-ticker.C:
			if token := w.req.Params.GetProgressToken(); token != nil {
				_ = w.req.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ // the client may have gone
					ProgressToken: token, Progress: time.Since(w.began).Seconds(), Message: "The agent is at work.",
				})
			}
		}
	}
}
