package errand_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// A narrow model has a window. Like a real one, it reports usage, and refuses a request that is too
// large, an invalid history, and reasoning that was signed under another prefix.
type narrow struct {
	window  int
	known   bool       // it describes its window
	states  bool       // its overflows name the window
	work    chat.Model // answers the task's own requests
	summary chat.Model // the default writes a short one

	mu        sync.Mutex
	requests  []*chat.Request // that fitted, but for summaries
	summaries []*chat.Request
	overflows int
}

func (n *narrow) String() string { return "test:narrow" }

func (n *narrow) Info() chat.Info {
	if n.known {
		return chat.Info{Window: n.window}
	}
	return chat.Info{}
}

func tokensOf(req *chat.Request) int {
	return len(req.Instructions+asJSON(req.Tools)+asJSON(req.Messages)) / 4
}

// signatures returns what the reasoning in each message, and in the reply, must be signed with.
func signatures(req *chat.Request) (all []string) {
	prefix := sha256.New()
	fmt.Fprint(prefix, req.Instructions, asJSON(req.Tools))
	for _, m := range req.Messages {
		all = append(all, fmt.Sprintf(`"%.8x"`, prefix.Sum(nil)))
		fmt.Fprint(prefix, asJSON(m))
	}
	return append(all, fmt.Sprintf(`"%.8x"`, prefix.Sum(nil)))
}

func (n *narrow) Reply(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	size, signed := tokensOf(req), signatures(req)
	if err := et.CheckHistory(req.Messages); err != nil {
		return nil, &chat.Error{Kind: chat.Setup, Message: err.Error()}
	}
	for i, m := range req.Messages {
		if native := m.Parts[0].Native; native != nil && string(native.Data) != signed[i] {
			return nil, &chat.Error{Kind: chat.Setup, Message: fmt.Sprint("bad signature in message ", i)}
		}
	}
	model := n.admit(req, size)
	if model == nil {
		refusal := &chat.Error{Kind: chat.Overflow, Status: 400, Message: "too long"}
		if n.states {
			refusal.Window = n.window
		}
		return nil, refusal
	}
	reply, err := model.Reply(ctx, req)
	if err != nil {
		return nil, err
	}
	thought := chat.Part{Kind: chat.KindReasoning, Native: &chat.Native{Provider: "test", Data: []byte(signed[len(signed)-1])}}
	reply.Parts = append([]chat.Part{thought}, reply.Parts...)
	reply.Usage = chat.Usage{InputTokens: size, OutputTokens: len(asJSON(reply.Parts)) / 4}
	return reply, nil
}

// admit notes a request, and returns what answers it, or nil if it is too large.
func (n *narrow) admit(req *chat.Request, size int) chat.Model {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case size > n.window:
		n.overflows++
		return nil
	case !req.Compacting:
		n.requests = append(n.requests, new(*req))
		return n.work
	}
	n.summaries = append(n.summaries, new(*req))
	if n.summary == nil {
		return et.Say(fmt.Sprintf("SUMMARY %d", len(n.summaries)))
	}
	return n.summary
}

func (n *narrow) last() *chat.Request { return n.requests[len(n.requests)-1] }

// textOf returns all the text that a request's messages hold.
func textOf(req *chat.Request) string {
	var b strings.Builder
	for _, m := range req.Messages {
		b.WriteString(m.Text())
		for _, r := range m.Results() {
			b.WriteString(r.Text)
		}
	}
	return b.String()
}

const fact = "The door code is 7491."

// pager returns a tool whose results have size bytes. The first has the fact in its middle.
func pager(size int) *counted {
	return tool("page", func(_ context.Context, in args) (string, error) {
		half := strings.Repeat("all is well ", size/24)
		if in.N == 1 {
			return half + fact + half, nil
		}
		return fmt.Sprintf("Page %d. %s%s", in.N, half, half), nil
	})
}

func callPage(n int) chat.Model {
	call := &chat.Call{ID: fmt.Sprint("p", n), Name: "page", Args: fmt.Appendf(nil, `{"n":%d}`, n)}
	return et.Give(chat.Reply{Parts: []chat.Part{{Kind: chat.KindCall, Call: call}}})
}

// reading calls page so often, each time going on from the last result that it is shown, and then does the rest.
func reading(pages int, rest ...chat.Model) chat.Model {
	then := et.InOrder(append(rest, et.Say("done"))...)
	return et.Then(func(req *chat.Request) chat.Model {
		read := 0
		if last := results(req.Messages); len(last) > 0 {
			if _, err := fmt.Sscanf(last[len(last)-1].CallID, "p%d", &read); err != nil {
				return then
			}
		}
		if read < pages {
			return callPage(read + 1)
		}
		return then
	})
}

// unbounded lifts the limits on an agent's requests.
func unbounded(a *errand.Agent) *errand.Agent {
	a.Limits.Requests, a.Budget.Requests = errand.None, errand.None
	return a
}

func compactions(t *testing.T, r *errand.Runner, run string) []errand.Event {
	t.Helper()
	return ofKind(must(r.Store.Events(t.Context(), run, 0)), journal.Compacted)
}

func recall(args string) chat.Model { return et.Call("recall", args) }

// answerWithResult answers with the text of the last result.
var answerWithResult = et.Then(func(req *chat.Request) chat.Model { return et.Say(et.LastResults(req)[0].Text) })
