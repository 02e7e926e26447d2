//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

const clerk = lone + `name: clerk
tools:
  - name: pay
    description: Pays
    parameters: {type: object, properties: {to: {type: string}}}
    command: [sh, -c, 'cat >> ledger; echo paid']
    approval: true
`

// A desk answers each prompt in capitals. It refuses "bad" and "key" until it is mended, and pays for "pay".
type desk struct {
	mended atomic.Bool
	asked  atomic.Int32
}

func (d *desk) model() chat.Model {
	return errandtest.Then(func(req *chat.Request) chat.Model {
		d.asked.Add(1)
		switch prompt := req.Messages[0].Text(); {
		case prompt == "bad" && !d.mended.Load():
			return errandtest.Status(400)
		case prompt == "key" && !d.mended.Load():
			return errandtest.Status(401)
		case prompt == "pay" && len(req.Messages) == 1:
			return pay("ann")
		default:
			return errandtest.Say(strings.ToUpper(prompt))
		}
	})
}

// items returns the lines of a batch as "item status output", with "!" for an error.
func (c *process) items() string {
	c.t.Helper()
	var all []string
	for line := range strings.Lines(c.stdout.String()) {
		var item struct {
			Item           int
			Status, Output string
			Error          *string
		}
		if err := json.Unmarshal([]byte(line), &item); err != nil {
			c.t.Fatalf("%v in %q", err, line)
		}
		if item.Error != nil {
			item.Output += "!"
		}
		all = append(all, strings.TrimSpace(fmt.Sprint(item.Item, " ", item.Status, " ", item.Output)))
	}
	return strings.Join(all, ", ")
}

func same[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestABatchRerunsOnlyItsFailures(t *testing.T) {
	var d desk
	p := newProject(t, clerk, d.model())
	p.write("items.jsonl", "\"a\"\n\"bad\"\n\"pay\"\n{\"b\": \"\\u001b\"}\n")
	c := p.run(3, "run", "agents.yaml", "--each", "items.jsonl").says("2 of 4 done, 1 failed, 1 waiting, cost unknown")
	same(t, c.items(), `1 completed A, 2 failed !, 3 deferred, 4 completed {"B":"\U001B"}`)
	id := p.runs()[0].Run
	p.run(1, "resume", id, "--approve", "all").says("1 of 4 items failed", "errand resume "+id+" --failed")
	same(t, d.asked.Load(), 5)

	d.mended.Store(true)
	c = p.run(0, "resume", id, "--failed").says("4 of 4 done, 0 failed")
	contains(t, c.items(), "1 completed A, 2 completed BAD, 3 completed PAY, 4 completed")
	same(t, [2]int{int(d.asked.Load()), p.payments()}, [2]int{6, 1})
	p.run(2, "resume", id, "--failed").says("has no failed items")
	contains(t, p.run(0, "show", id).stdout.String(), "item", "4 of 4 items completed.")
	contains(t, p.run(0, "show", id, "--json").stdout.String(), `"items":[{"item":1,"status":"completed"`)
}

func TestABatchStopsForWhatTheCallerCanMend(t *testing.T) {
	var d desk
	p := newProject(t, clerk+"budget: {concurrency: 1, requests: 3}\n", d.model())
	p.write("items.txt", "a\nkey\nb\nc\n")
	c := p.run(2, "run", "agents.yaml", "--each", "items.txt")
	same(t, c.items(), "1 completed A, 2 failed !, 3 pending, 4 pending")
	d.mended.Store(true)
	id := p.runs()[0].Run
	p.run(4, "resume", id).says("the run's budget")
	p.write("agents.yaml", clerk)
	same(t, p.run(0, "resume", id).items(), "1 completed A, 2 completed KEY, 3 completed B, 4 completed C")
	same(t, d.asked.Load(), 5)
}

func TestABatchListsOnlyItsFirstPendingCalls(t *testing.T) {
	var d desk
	p := newProject(t, clerk, d.model())
	p.write("items.txt", strings.Repeat("pay\n", 25))
	c := p.run(3, "run", "agents.yaml", "--each", "items.txt").says("the first 20 of 25 calls")
	same(t, strings.Count(c.stderr.String(), "needs approval for pay"), 20)
	id := p.runs()[0].Run
	same(t, strings.Count(p.run(0, "show", id).stdout.String(), "needs approval for pay"), 25)
	p.run(0, "resume", id, "--approve", "all")
	same(t, p.payments(), 25)
}

func TestAMalformedItemCostsNothing(t *testing.T) {
	var d desk
	p := newProject(t, clerk, d.model())
	p.write("items.jsonl", "\"a\"\n{\n")
	p.run(2, "run", "agents.yaml", "--each", "items.jsonl").says("line 2 is not JSON")
	p.run(2, "run", "agents.yaml", "prompt", "--each", "items.jsonl").says("the items are the prompts")
	p.run(2, "run", "agents.yaml", "--conversation", "c", "--each", "items.jsonl").says("[conversation each]")
	same(t, d.asked.Load(), 0)
}

func TestAForkOfABatchIsABatch(t *testing.T) {
	var d desk
	p := newProject(t, clerk, d.model())
	p.write("items.txt", "a\nbad\n")
	p.run(1, "run", "agents.yaml", "--each", "items.txt")
	id := p.runs()[0].Run
	d.mended.Store(true)
	same(t, p.run(0, "fork", id, "--at", "3").items(), "1 completed A, 2 completed BAD")
}

func TestABatchThatALaterTurnHasContinuedIsNotTriedAgain(t *testing.T) {
	var d desk
	p := newProject(t, clerk, d.model())
	p.write("items.txt", "bad\n")
	p.run(1, "run", "agents.yaml", "--each", "items.txt")
	id := p.runs()[0].Run
	p.run(0, "run", "agents.yaml", "and?", "--continue", id)
	c := p.run(2, "resume", id, "--failed").says("has gone on from")
	same(t, strings.Contains(c.stderr.String(), "--failed"), false)
}

func TestABatchOutlivesItsProcess(t *testing.T) {
	for signal, flags := range map[syscall.Signal][]string{syscall.SIGKILL: nil, syscall.SIGINT: {"--failed"}} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			var asked sync.Map
			hanging, reached := hangOnce(errandtest.Say("x"))
			p := newProject(t, clerk+"budget: {concurrency: 1}\n", errandtest.Then(func(req *chat.Request) chat.Model {
				prompt := req.Messages[0].Text()
				if prompt == "hang" {
					return hanging
				}
				if _, again := asked.LoadOrStore(prompt, true); again {
					t.Errorf("%s was asked twice", prompt)
				}
				return errandtest.Say("x")
			}))
			p.write("items.txt", "a\nhang\nb\n")
			c := p.command("run", "agents.yaml", "--each", "items.txt").start()
			await(t, reached)
			c.signal(signal).status()
			c = p.run(0, append([]string{"resume", p.runs()[0].Run}, flags...)...)
			same(t, c.items(), "1 completed x, 2 completed x, 3 completed x")
		})
	}
}

// BenchmarkEach runs a batch over HTTP, on SQLite, with default settings.
func BenchmarkEach(b *testing.B) {
	for _, n := range []int{2000, 20_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			p := newProject(b, clerk, errandtest.Say(strings.Repeat("So it is. ", 20)))
			p.write("items.txt", strings.Repeat(strings.Repeat("Read this. ", 45)+"\n", n))
			for b.Loop() {
				state := p.run(0, "run", "agents.yaml", "--each", "items.txt").ProcessState
				b.ReportMetric((state.UserTime()+state.SystemTime()).Seconds()*1000/float64(n), "cpu-ms/item")
				b.ReportMetric(float64(state.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, "peak-MB") // as Linux counts it
			}
		})
	}
}

func TestABatchTakesTheRowsOfATable(t *testing.T) {
	var d desk
	p := newProject(t, clerk, d.model())
	p.write("items.csv", "name,city\r\nAnn,Oslo\r\n")
	c := p.run(0, "run", "agents.yaml", "--each", "items.csv").says(`names the columns: "name", "city"`)
	same(t, c.items(), `1 completed {"NAME":"ANN","CITY":"OSLO"}`)
}

func TestProgressTellsOfEachFailureOnceAndInWords(t *testing.T) {
	var d desk
	p := newProject(t, clerk+"budget: {concurrency: 1}\n", d.model())
	p.write("items.txt", "a\n"+strings.Repeat("bad\n", 25))
	log := p.run(1, "run", "agents.yaml", "--each", "items.txt").says("\nitem 2 failed: ", "only counted").stderr.String()
	same(t, strings.Count(log, "HTTP 400"), 20)

	p = newProject(t, lone+"subagents: [{name: helper}]\n", errandtest.Then(func(req *chat.Request) chat.Model {
		if req.Messages[0].Text() == "bad" {
			return errandtest.Status(400)
		}
		return errandtest.Script(errandtest.Delegate("helper", "bad"), errandtest.Say("done"))
	}))
	log += p.run(0, "run", "agents.yaml", "go").stderr.String()
	same(t, strings.Count(log, "HTTP 400"), 21)
	same(t, strings.Contains(log, "level="), false)
}

func TestAnItemThatWasWrappedUpIsMarked(t *testing.T) {
	model := errandtest.Then(func(req *chat.Request) chat.Model {
		if req.Messages[0].Text() == "long" {
			return errandtest.Script(errandtest.Call("read", `{"path":"items.txt"}`), errandtest.Say("so far"))
		}
		return errandtest.Say("whole")
	})
	p := newProject(t, lone+"tools: [read]\nlimits: {requests: 2}\nwrap_up: true\n", model)
	p.write("items.txt", "long\nshort\n")
	same(t, p.run(0, "run", "agents.yaml", "--each", "items.txt").stdout.String(),
		`{"item":1,"status":"completed","output":"so far","error":null,"partial":true}`+"\n"+
			`{"item":2,"status":"completed","output":"whole","error":null}`+"\n")
}
