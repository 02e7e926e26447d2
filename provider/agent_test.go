package provider_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/provider/openai"
	"github.com/errand-go/errand/store/sqlite"
)

type place struct {
	City string `json:"city,omitempty"`
}

func tool(name string) errand.Tool {
	return errand.NewTool(name, "Looks", func(context.Context, place) (string, error) { return "rain", nil })
}

func TestSignaturesSurviveASuspension(t *testing.T) {
	eachForm(t, func(t *testing.T, a api, streamed bool) {
		s, path := serve(t, a), filepath.Join(t.TempDir(), "runs.db")
		// Each runner shares nothing with the last but the file.
		runner := func() *errand.Runner {
			store, err := sqlite.Open(t.Context(), path)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { store.Close() })
			gated := tool("weather")
			gated.Approval = true
			agent := &errand.Agent{Model: a.open(endpoint{url: s.url}, a.model), Tools: []errand.Tool{gated, tool("clock")}}
			return &errand.Runner{Agent: agent, Store: store, Stream: streamed}
		}
		_, err := runner().Run(t.Context(), errand.Input{Prompt: "Is it wet?"})
		suspended, ok := errors.AsType[*errand.Suspended](err)
		if !ok {
			t.Fatalf("got %v, want a suspension", err)
		}
		res, err := runner().Resume(t.Context(), suspended.Run, errand.Approve(suspended.Pending[0].ID))
		if err != nil || res.Output != "Wet." || len(s.requests) != 2 {
			t.Fatalf("got %q, %v after %d requests", res.Output, err, len(s.requests))
		}
		s.wantSignatures(t)
	})
}

func TestAWideFanOutFindsTheServersLimit(t *testing.T) {
	const tasks, admitted = 500, 8
	var busy, refusals atomic.Int32
	s := httptest.NewServer(
		errandtest.Handler(chat.ModelFunc(func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
			if busy.Add(1) > admitted {
				busy.Add(-1)
				refusals.Add(1)
				return nil, &chat.Error{Kind: chat.RateLimited}
			}
			defer busy.Add(-1)
			time.Sleep(10 * time.Millisecond)
			if len(req.Messages) > 1 || req.Messages[0].Text() == "Work." {
				return &chat.Reply{Parts: []chat.Part{chat.TextPart("Done.")}}, nil
			}
			r := new(chat.Reply)
			for i := range tasks {
				p := call(fmt.Sprint(i), "task")
				p.Call.Args = []byte(`{"subagent_type":"worker","description":"Work."}`)
				r.Parts = append(r.Parts, p)
			}
			return r, nil
		})))
	defer s.Close()

	worker := &errand.Agent{Name: "worker", Description: "Works"}
	lead := &errand.Agent{Model: openai.Config{BaseURL: s.URL}.Chat("m"), Subagents: []errand.Subagent{{Agent: worker}}}
	res, err := lead.Run(t.Context(), "Delegate.")
	completed := 0
	for _, task := range res.Tasks {
		if task.Status == journal.Completed {
			completed++
		}
	}
	if n := refusals.Load(); err != nil || completed != tasks || n == 0 || n > 125 {
		t.Errorf("%d tasks completed after %d refusals: %v", completed, n, err)
	}
	t.Log(refusals.Load(), "refusals")
}
