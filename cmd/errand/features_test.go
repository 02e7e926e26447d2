//go:build linux

package main

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/agentfile"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
	"github.com/errand-go/errand/store/sqlite"
)

// A job is an agent that makes some calls one by one, and answers. The library and the command both have it.
type job struct {
	*project
	runner *errand.Runner
}

func newJob(b *testing.B, settings string, calls int, call func(n int) chat.Model) *job {
	var made atomic.Int64
	agents := lone + "limits: {requests: none}\nbudget: {requests: none}\n" + settings
	p := newProject(b, agents, errandtest.Then(func(req *chat.Request) chat.Model {
		if strings.Contains(req.Messages[len(req.Messages)-1].Text(), "Write a summary") {
			return errandtest.Say("In short.")
		}
		if n := int(made.Add(1)) % (calls + 1); n > 0 {
			return call(n)
		}
		return errandtest.Say("done")
	}))
	p.write("page.txt", strings.Repeat("All is well on this line of the page.\n", 105))
	p.env = append(p.env, "ERRAND_STORE="+p.path("runs.db"))
	b.Setenv("OPENAI_BASE_URL", strings.TrimPrefix(p.env[3], "OPENAI_BASE_URL="))
	agent, err := agentfile.Load(p.path("agents.yaml"), &agentfile.Options{Root: p.dir})
	check(b, err)
	store, err := sqlite.Open(b.Context(), p.path("runs.db"))
	check(b, err)
	b.Cleanup(func() { store.Close() })
	return &job{p, &errand.Runner{Agent: agent, Store: store, Stream: true}}
}

// both times the same work through the library and through the command. prepare is not timed.
func (j *job) both(b *testing.B, prepare func(), library func() error, command ...string) {
	for _, through := range []string{"library", "command"} {
		b.Run(through, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				prepare()
				b.StartTimer()
				if through == "command" {
					j.run(0, command...)
				} else {
					check(b, library())
				}
			}
		})
	}
}

func (j *job) start(b *testing.B, in errand.Input) error {
	in.Prompt = "go"
	_, err := j.runner.Run(b.Context(), in)
	return err
}

func (j *job) timeRun(b *testing.B) {
	j.both(b, func() {}, func() error { return j.start(b, errand.Input{}) }, "run", "agents.yaml", "go")
}

func readPage(int) chat.Model { return errandtest.Call("read", `{"path":"page.txt"}`) }

// recorded returns a job of n calls that has been run as "r".
func recorded(b *testing.B, n int) (*job, *replay.Recording) {
	j := newJob(b, "tools: [read]\ncontext: {window: 32000}\n", n, readPage)
	check(b, j.start(b, errand.Input{ID: "r"}))
	rec, err := replay.Export(b.Context(), j.runner.Store, "r")
	check(b, err)
	return j, rec
}

var features = []struct {
	name string
	size int
	time func(b *testing.B, n int)
}{
	{"compaction", 170, func(b *testing.B, n int) {
		newJob(b, "tools: [read]\ncontext: {window: 32000}\n", n, readPage).timeRun(b)
	}},
	{"recall", 170, func(b *testing.B, n int) {
		newJob(b, "tools: [read]\ncontext: {window: 32000}\n", n, func(call int) chat.Model {
			if call > n-20 {
				return errandtest.Call("recall", fmt.Sprintf(`{"pattern":"door code %d"}`, call))
			}
			return readPage(call)
		}).timeRun(b)
	}},
	{"rules", 170, func(b *testing.B, n int) {
		newJob(b, "tools: [read]\npermissions:\n  deny:\n"+lines("  - read(secret%d/**)\n", n), 50, readPage).timeRun(b)
	}},
	{"search", 170, func(b *testing.B, n int) {
		tools := lines("- {name: record_%[1]d, description: Reads a record from drawer %[1]d., command: [cat]}\n", n)
		newJob(b, "context: {window: 32000}\ntools:\n"+tools, 20, func(call int) chat.Model {
			return errandtest.Call("search_tools", fmt.Sprintf(`{"query":"drawer %d"}`, call))
		}).timeRun(b)
	}},
	{"replay", 170, func(b *testing.B, n int) {
		j, rec := recorded(b, n)
		j.both(b, func() {}, func() error {
			report, err := replay.Run(b.Context(), j.runner.Agent, rec)
			if err == nil && report.Difference != nil {
				return report.Difference
			}
			return err
		}, "replay", "r", "--file", "agents.yaml")
	}},
	{"drill", 17, func(b *testing.B, n int) {
		j, rec := recorded(b, n)
		j.both(b, func() {}, func() error {
			_, err := replay.Drill(b.Context(), j.runner.Agent, rec)
			return err
		}, "drill", "r", "--file", "agents.yaml")
	}},
	{"removal", 170, func(b *testing.B, n int) {
		j, labels := newJob(b, "", 0, nil), map[string]string{"customer": "7"}
		fill := func() {
			for range n {
				check(b, j.start(b, errand.Input{Labels: labels}))
			}
		}
		j.both(b, fill, func() error {
			_, err := journal.Remove(b.Context(), j.runner.Store, journal.Removal{Labels: labels})
			return err
		}, "rm", "--label", "customer=7")
	}},
}

func lines(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// BenchmarkFeatures times each feature at two sizes, ten times apart, over HTTP and on SQLite.
func BenchmarkFeatures(b *testing.B) {
	for _, f := range features {
		for _, n := range []int{f.size, 10 * f.size} {
			b.Run(fmt.Sprint(f.name, "/", n), func(b *testing.B) { f.time(b, n) })
		}
	}
}
