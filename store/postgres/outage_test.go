//go:build integration

package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// A proxy passes connections on to a server, and sometimes cuts one just as a write has committed.
type proxy struct {
	net.Listener
	server      string
	lostAnswers atomic.Int32
}

func newProxy(t *testing.T, server string) *proxy {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	p := &proxy{Listener: l, server: server}
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			go p.pass(client)
		}
	}()
	return p
}

// committed ends the answer to a transaction whose last statement inserted a row.
var committed = []byte("INSERT 0 1\x00Z\x00\x00\x00\x05I")

func (p *proxy) pass(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	buf := make([]byte, 64<<10)
	for n, err := server.Read(buf); err == nil; n, err = server.Read(buf) {
		if bytes.HasSuffix(buf[:n], committed) && bytes.Contains(buf[:n], []byte("SELECT 1")) && rand.N(8) == 0 {
			p.lostAnswers.Add(1)
			return
		}
		if _, err := client.Write(buf[:n]); err != nil {
			return
		}
	}
}

func TestIntegrationRunsOutlastCutsAndRestarts(t *testing.T) {
	const runs, turns, calls = 20, 12, 3
	direct, restart := os.Getenv("ERRAND_TEST_SHAKY_POSTGRES"), os.Getenv("ERRAND_TEST_SHAKY_POSTGRES_RESTART")
	u, err := url.Parse(direct)
	if err != nil || direct == "" {
		t.Fatal("ERRAND_TEST_SHAKY_POSTGRES is not set: run .ci/integration postgres")
	}
	p := newProxy(t, u.Host)
	u.Host = p.Addr().String()
	// Decisions come from another store, as they would from another process.
	store, peer := opened(t, u.String()), opened(t, u.String())

	var paid sync.Map
	var repeated, requests atomic.Int32
	pay := errand.NewTool("pay", "", func(ctx context.Context, _ struct{}) (string, error) {
		key := errand.CallFrom(ctx).IdempotencyKey()
		if _, again := paid.LoadOrStore(key, true); again {
			repeated.Add(1)
		}
		time.Sleep(rand.N(600 * time.Millisecond))
		return key, nil
	})
	pay.Approval = true
	agent := &errand.Agent{Tools: []errand.Tool{pay}, Model: et.Then(func(req *chat.Request) chat.Model {
		requests.Add(1)
		if len(req.Messages) > 2*turns {
			return et.Say("done")
		}
		return et.Together(et.Call("pay", nil), et.Call("pay", nil), et.Call("pay", nil))
	})}

	var work sync.WaitGroup
	ids := make([]string, runs)
	for i := range ids {
		ids[i] = fmt.Sprint(time.Now().UnixNano(), "-", i)
		work.Go(func() {
			runner := &errand.Runner{Agent: agent, Store: store}
			_, err := runner.Run(t.Context(), errand.Input{ID: ids[i], Prompt: "pay"})
			for s, ok := errors.AsType[*errand.Suspended](err); ok; s, ok = errors.AsType[*errand.Suspended](err) {
				err = approve(t.Context(), runner, peer, s)
			}
			if err != nil {
				t.Errorf("run %d: %v", i, err)
			}
		})
	}
	done := make(chan struct{})
	go func() { work.Wait(); close(done) }()
	faults := disturb(t, direct, restart, done)
	t.Logf("%d cuts and restarts, and %d answers lost after their commit", faults, p.lostAnswers.Load())
	if faults < 2 || p.lostAnswers.Load() == 0 || repeated.Load() > 0 || requests.Load() != runs*(turns+1) {
		t.Errorf("%d calls were repeated, and %d requests made", repeated.Load(), requests.Load())
	}

	for _, id := range ids {
		events, err := opened(t, direct).Events(t.Context(), id, 0)
		check(t, err)
		count, read := map[journal.Kind]int{}, map[string]bool{}
		for _, e := range events {
			count[e.Kind]++
			if e.Kind == journal.LetterRead {
				if read[e.Letter] || e.Text != "" {
					t.Errorf("run %s read a letter twice, or refused it: %+v", id, e)
				}
				read[e.Letter] = true
			}
			if e.Kind == journal.CallSettled && e.Result.Outcome != chat.Success {
				t.Errorf("run %s lost a result: %+v", id, e.Result)
			}
		}
		// Resume sends its decisions by letter too, if an outage has kept the last owner from letting go.
		got := [...]int{count[journal.Replied], count[journal.CallDecided], count[journal.CallSettled]}
		if got != [...]int{turns + 1, turns * calls, turns * calls} || len(read) < turns ||
			events[len(events)-1].Status != journal.Completed {
			t.Errorf("run %s has %v", id, count)
		}
	}
}

// approve sends one approval by letter, and resumes the run with the rest.
func approve(ctx context.Context, runner *errand.Runner, peer journal.Store, s *errand.Suspended) error {
	run, err := (&errand.Runner{Store: peer}).Attach(ctx, s.Run)
	if err == nil {
		err = run.Decide(ctx, errand.Approve(s.Pending[0].ID))
	}
	if err == nil {
		_, err = runner.Resume(ctx, s.Run, errand.Approve(s.Pending[1].ID), errand.Approve(s.Pending[2].ID))
	}
	return err
}

// disturb cuts all connections and restarts the server in turn, at random moments, until done.
func disturb(t *testing.T, direct, restart string, done <-chan struct{}) (faults int) {
	for ; ; faults++ {
		select {
		case <-done:
			return faults
		case <-time.After(rand.N(2 * time.Second)):
		}
		if faults%2 == 0 {
			execute(t, direct,
				`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'`)
		} else if out, err := exec.Command(restart, []string{"fast", "immediate"}[faults/2%2]).CombinedOutput(); err != nil {
			t.Errorf("restarting: %v\n%s", err, out)
		}
	}
}
