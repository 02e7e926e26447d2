//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/store/sqlite"
)

// cost reports the CPU time and peak memory of the last process, beside the benchmark's wall time.
func cost(b *testing.B, c *process) {
	b.ReportMetric(float64((c.ProcessState.UserTime() + c.ProcessState.SystemTime()).Milliseconds()), "cpu-ms")
	b.ReportMetric(float64(c.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MB")
}

func BenchmarkHelp(b *testing.B) {
	p := newProject(b, lone, echo)
	for b.Loop() {
		p.run(0, "--help")
	}
}

const crowd = lone + `name: lead
instructions: lead
budget: {requests: none}
tools: [{name: pause, description: Waits, deferred: true}]
subagents: [{name: reader, description: Reads, instructions: reader, tools: [read]}]
`

// reading has the lead start n subagents that each read a file, and then wait for a deferred result.
func reading(n int) models {
	byTurn := func(turns ...chat.Model) chat.Model { // unlike a script, it keeps no requests
		return errandtest.Then(func(req *chat.Request) chat.Model { return turns[len(req.Messages)/2] })
	}
	return models{
		"lead": byTurn(errandtest.Together(slices.Repeat([]chat.Model{errandtest.Delegate("reader", "read it")}, n)...),
			errandtest.Call("pause", nil), errandtest.Say("done")),
		"reader": byTurn(errandtest.Call("read", `{"path":"agents.yaml"}`), errandtest.Say("It has a lead and a reader.")),
	}
}

// BenchmarkLargeRun takes a run of so many subagents, of about ten events each, through the command.
func BenchmarkLargeRun(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		p := newProject(b, crowd, reading(n))
		var suspended []report
		b.Run(fmt.Sprint("run/", n), func(b *testing.B) {
			var c *process
			for b.Loop() {
				c = p.run(3, "run", "agents.yaml", "go", "--json")
				b.StopTimer()
				suspended = append(suspended, c.report())
				b.StartTimer()
			}
			cost(b, c)
		})
		b.Run(fmt.Sprint("show/", n), func(b *testing.B) {
			var c *process
			for b.Loop() {
				c = p.run(0, "show", suspended[0].Run)
			}
			cost(b, c)
		})
		b.Run(fmt.Sprint("resume/", n), func(b *testing.B) {
			for b.Loop() {
				if len(suspended) == 0 {
					b.Fatal("each resume needs a run of its own: use -benchtime 3x")
				}
				p.run(0, "resume", suspended[0].Run, "--result", suspended[0].Pending[0].ID+"=1")
				suspended = suspended[1:]
			}
		})
	}
}

func BenchmarkListRuns(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		p := newProject(b, lone, echo)
		store, err := sqlite.Open(b.Context(), p.path("runs.db"))
		if err != nil {
			b.Fatal(err)
		}
		runner := errand.Runner{Agent: &errand.Agent{Model: errandtest.Say("done")}, Store: store}
		var all sync.WaitGroup
		for range 50 {
			all.Go(func() {
				for range n / 50 {
					if _, err := runner.Run(b.Context(), errand.Input{Prompt: strings.Repeat("go on ", 20)}); err != nil {
						b.Error(err)
					}
				}
			})
		}
		all.Wait()
		store.Close()
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			for b.Loop() {
				p.run(0, "runs", "--store", "runs.db")
			}
		})
	}
}
