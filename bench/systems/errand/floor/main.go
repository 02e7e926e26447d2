// Command floor measures what no library on net/http can avoid: it posts requests like errand's, which it has
// encoded beforehand, and reads the replies without decoding them. With $BENCH_SQLITE set, it also commits a row
// before each request and after each reply.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/errand-go/errand/bench/workload"
)

// atOnce is how many subagents errand has at work by default.
const atOnce = 64

const schema = `{"type":"object","properties":{"query":{"type":"string"},"path":{"type":"string"},` +
	`"limit":{"type":"integer"}},"required":["query","path","limit"],"additionalProperties":false}`

type agent struct {
	*workload.Spec
	script []workload.Reply
	body   []byte // of the last request, without its end
	sizes  []int  // of the others, which begin alike
	result []byte
	child  *agent
	store  *store // may be nil
}

func newAgent(s *workload.Spec, steps *store) *agent {
	a := &agent{Spec: s, script: workload.Scripts[s.Model], store: steps}
	if s.Child != nil {
		a.child, a.result = newAgent(s.Child, steps), []byte(a.script[len(a.script)-1].Text())
	} else {
		a.result = []byte(s.Tool(workload.Args{}))
	}
	var tools []string
	for _, name := range s.Tools {
		tools = append(tools, fmt.Sprintf(`{"type":"function","function":{"name":%q,"description":%q,"parameters":%s}}`,
			name, workload.Desc, schema))
	}
	a.body = fmt.Appendf(nil, `{"model":%q,"stream":%t,"tools":[%s],"messages":[{"role":"system","content":%q},`+
		`{"role":"user","content":%q}`, s.Model, s.Stream, strings.Join(tools, ","), workload.System, workload.Prompt)
	for _, reply := range a.script {
		a.sizes = append(a.sizes, len(a.body))
		var calls, results []string
		for _, c := range reply.Calls {
			calls = append(calls,
				fmt.Sprintf(`{"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}`, c.ID, c.Name, c.Args))
			results = append(results, fmt.Sprintf(`{"role":"tool","tool_call_id":%q,"content":%q}`, c.ID, a.result))
		}
		a.body = fmt.Appendf(a.body, `,{"role":"assistant","content":"","tool_calls":[%s]},%s`,
			strings.Join(calls, ","), strings.Join(results, ","))
	}
	return a
}

func (a *agent) run(ctx context.Context, _ string) (string, error) {
	for turn, reply := range a.script {
		a.store.commit(a.result)
		a.post(ctx, a.body[:a.sizes[turn]])
		a.store.commit([]byte(reply.Text()))
		for i := 0; a.Stream && i < len(reply.Deltas); i++ {
			workload.Delta(reply.Deltas[i])
		}
		a.call(ctx, len(reply.Calls))
	}
	return a.script[len(a.script)-1].Text(), nil
}

func (a *agent) post(ctx context.Context, open []byte) {
	const end = "]}"
	body := io.MultiReader(bytes.NewReader(open), strings.NewReader(end))
	if len(open) < 16<<10 { // net/http sends the header in a write of its own unless the body is in one piece
		body = bytes.NewReader(append(slices.Clip(open), end...))
	}
	req := workload.Must(http.NewRequestWithContext(ctx, http.MethodPost, workload.URL+"/chat/completions", body))
	req.ContentLength = int64(len(open) + len(end))
	req.Header = http.Header{"Authorization": {"Bearer mock"}, "Content-Type": {"application/json"}}
	res := workload.Must(workload.Client.Do(req))
	defer res.Body.Close()
	workload.Must(io.Copy(io.Discard, res.Body))
	if res.StatusCode != http.StatusOK {
		workload.Check(fmt.Errorf("the mock answered %s", res.Status))
	}
}

func (a *agent) call(ctx context.Context, calls int) {
	if a.child == nil {
		for range calls {
			a.Tool(workload.Args{Limit: 5})
		}
		return
	}
	var children sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for range calls {
		slots <- struct{}{}
		children.Go(func() {
			workload.Must(a.child.run(ctx, ""))
			<-slots
		})
	}
	children.Wait()
}

func main() {
	workload.Main(func(s *workload.Spec) workload.Run {
		var steps *store
		if path := os.Getenv("BENCH_SQLITE"); path != "" {
			steps = openStore(path)
		}
		return newAgent(s, steps).run
	})
}
