package ui_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// inBubble runs a test for each protocol, on a fake clock.
func inBubble(t *testing.T, test func(t *testing.T, f *fixture, path string)) {
	eachProtocol(t, func(t *testing.T, path string) {
		synctest.Test(t, func(t *testing.T) { test(t, inProcess(t, nil, nil), path) })
	})
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("%s in:\n%s", part, text)
		}
	}
}

// holding returns the request of a client that has these messages.
func holding(messages string) string { return `{"id":"t","threadId":"t","messages":` + messages + `}` }

func TestBackgroundTasksFailAndAskWhileTheParentGoesOn(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture, path string) {
		stream := f.do(200, "POST", path, "ann", saying("aside"))
		id := f.runs()[0].Pending[0].ID
		has(t, stream, id, "lead/office/payer", map[string]string{
			"/agui": "SUBAGENT_ERROR", "/vercel": `"status":"failed"`,
		}[path])
		stream += f.do(200, "POST", path, "ann", approving("aside", id))
		messages := f.do(200, "GET", path+"/t/messages", "ann", "")
		has(t, messages, "Collected.", "Subagent: leaky", `Result: success: success:`)
		lacks(t, stream+messages, canary)
		if run := f.runs()[0]; run.Status != journal.Completed || !slices.Equal(f.payments(), []int{7}) {
			t.Errorf("the run is %s, and paid %v", run.Status, f.payments())
		}
	})
}

func TestClientThatWasAwayLearnsThatABackgroundTaskEnded(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture, path string) {
		var first sync.WaitGroup
		defer first.Wait()
		first.Go(func() { f.do(200, "POST", path, "ann", saying("meanwhile")) })
		synctest.Wait()
		before := f.do(200, "GET", path+"/t/messages", "ann", "")
		lacks(t, before, "suspended")
		if path == "/vercel" {
			has(t, before, `"status":"running"`)
		}
		f.gate <- struct{}{}
		synctest.Wait()
		rest := f.do(200, "POST", path, "ann", holding(before))
		has(t, rest, "Collected.", map[string]string{
			"/agui": `"result":"First half, second half."`, "/vercel": `"status":"completed"`,
		}[path])
		again := f.do(200, "POST", path, "ann", holding(f.do(200, "GET", path+"/t/messages", "ann", "")))
		lacks(t, again, "Collected.", "dawdler")
	})
}

func TestCancellingEndsBackgroundTasksInTheStream(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture, path string) {
		stream := make(chan string)
		go func() { stream <- f.do(200, "POST", path, "ann", saying("meanwhile")) }()
		synctest.Wait()
		f.do(204, "DELETE", path+"/t/stream", "ann", "")
		has(t, <-stream, map[string][]string{
			"/agui":   {"SUBAGENT_ERROR", `"outcome":{"type":"cancelled"}`},
			"/vercel": {`"status":"cancelled"`, `"type":"abort"`},
		}[path]...)
	})
}

func TestLateApprovalRunsNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture, path string) {
		has(t, f.do(200, "POST", path, "ann", saying("rush")), time.Now().Add(expiry).Format(time.RFC3339))
		id := f.runs()[0].Pending[0].ID
		time.Sleep(expiry)
		has(t, f.do(200, "POST", path, "ann", approving("rush", id)), `"outcome":"denied"`, "expired")
		if run := f.runs()[0]; run.Status != journal.Completed || len(f.payments()) > 0 {
			t.Errorf("the run is %s, and paid %v", run.Status, f.payments())
		}
	})
}

func TestApprovalJustInTimeRuns(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture, path string) {
		f.do(200, "POST", path, "ann", saying("rush"))
		time.Sleep(expiry - time.Millisecond)
		f.do(200, "POST", path, "ann", approving("rush", f.runs()[0].Pending[0].ID))
		if !slices.Equal(f.payments(), []int{9}) {
			t.Errorf("paid %v", f.payments())
		}
	})
}

// A slowClaim lets time pass between the reading of a request and the run's hearing of it.
type slowClaim struct{ journal.Memory }

func (s *slowClaim) Claim(ctx context.Context, run string) (journal.Lease, error) {
	time.Sleep(expiry)
	return s.Memory.Claim(ctx, run)
}

func TestApprovalThatExpiresOnItsWayIsOnlyLate(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *fixture, path string) {
		f := inProcess(t, nil, func(r *errand.Runner) { r.Store = new(slowClaim) })
		f.do(200, "POST", path, "ann", saying("rush"))
		has(t, f.do(200, "POST", path, "ann", approving("rush", f.runs()[0].Pending[0].ID)), `"outcome":"denied"`)
	})
}

func TestExpiryInTheBackgroundLeavesOtherApprovalsOpen(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture, path string) {
		f.do(200, "POST", path, "ann", saying("mixed"))
		ids := map[string]string{}
		for _, p := range f.runs()[0].Pending {
			ids[p.Tool] = p.ID
		}
		time.Sleep(expiry)
		stream := f.do(200, "POST", path, "ann", saying("mixed"))
		has(t, stream, "expired", ids["pay"])
		lacks(t, stream, ids["rush"])
		f.do(200, "POST", path, "ann", approving("mixed", ids["pay"]))
		if run := f.runs()[0]; run.Status != journal.Completed || !slices.Equal(f.payments(), []int{5}) {
			t.Errorf("the run is %s, and paid %v", run.Status, f.payments())
		}
	})
}

func TestBrokenStreamsOfManySubagentsCostInProportion(t *testing.T) {
	size := func(n int) int {
		f := inProcess(t, nil, func(r *errand.Runner) {
			worker := &errand.Agent{Name: "worker", Backoff: errand.Backoff{Delay: time.Millisecond}}
			worker.Model = chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
				if errand.CallFrom(ctx).Attempt == 1 {
					return et.Drop("WRONG").Reply(ctx, req)
				}
				return et.Say("right").Reply(ctx, req)
			})
			all := et.Together(slices.Repeat([]chat.Model{et.Delegate("worker", "go")}, n)...)
			r.Agent = &errand.Agent{Model: et.Script(all, et.Say("done")), Subagents: []errand.Subagent{{Agent: worker}}}
		})
		stream := f.do(200, "POST", "/agui", "ann", saying("go"))
		if strings.Count(stream, "errand.dropped") != n ||
			strings.LastIndex(stream, "WRONG") > strings.LastIndex(stream, "MESSAGES_SNAPSHOT") {
			t.Error("some broken text was not taken back")
		}
		return len(stream)
	}
	if small, large := size(30), size(300); large > 20*small {
		t.Errorf("the stream has %d bytes for 30 subagents, and %d for 300", small, large)
	}
}
