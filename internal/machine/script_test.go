package machine

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

var rewrite = flag.Bool("rewrite", false, "write what the machine does into the scripts in testdata")

// TestScripts plays each file in testdata. A line is a comment, an input (see [player.input]), or,
// indented, an event or step that follows from the input above it.
func TestScripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := (&player{t: t, now: time.Unix(1e9, 0).UTC()}).play(string(want))
			if *rewrite {
				err = os.WriteFile(path, []byte(got), 0o644)
			} else if got != string(want) {
				t.Errorf("the script now reads:\n%s", got)
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

// A player plays the driver for the agent "lead" and its subagent "sub".
type player struct {
	t       *testing.T
	m       *Machine
	config  Config
	now     time.Time
	journal []journal.Event
	steps   []*Step // all that have been started, in any process
	calls   int
	out     strings.Builder
}

func (p *player) play(script string) string {
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		p.out.WriteString(line)
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			if err := p.input(words[0], words[1:]); err != nil {
				p.print("refused:", err.Error())
			}
			p.flush()
		}
	}
	return p.out.String()
}

func (p *player) input(verb string, args []string) (err error) {
	switch verb {
	case "start":
		p.start()
	case "reply": // AGENT, and the tools that it calls; with none it answers
		p.m.Done(p.now, p.step(args[0]), p.reply(args[1:]))
	case "reject": // AGENT: its provider rejects the key
		f := &journal.Failure{Kind: journal.ConfigFailure, Message: "bad key", Public: "bad key"}
		p.m.Done(p.now, p.step(args[0]), &Outcome{Signal: Error, FromModel: true, Failure: f})
	case "succeed": // CALL passes its checks, and if the gate allows, its body succeeds
		s := p.step(args[0])
		p.m.Done(p.now, s, &Outcome{Signal: s.Gate(Checks{Args: s.Args}).Signal, Stage: Checked, Args: s.Args, Text: "ok"})
	case "break": // CALL returns a plain error
		f := &journal.Failure{Kind: journal.ToolFailure, Message: "broken", Public: "a tool failed"}
		p.m.Done(p.now, p.step(args[0]), &Outcome{Signal: Error, Stage: InBody, Failure: f})
	case "timeout": // CALL
		p.m.TimedOut(p.now, p.step(args[0]))
	case "late": // CALL succeeds in a process that no longer owns the run
		letter, _ := p.step(args[0]).LateLetter(&Outcome{Text: "ok"})
		p.m.Read(p.now, letter)
	case "sleep": // DURATION
		var d time.Duration
		d, err = time.ParseDuration(args[0])
		p.now = p.now.Add(d)
	case "cancel":
		err = p.m.Order(p.now, journal.Order{Task: journal.Root, Cancel: journal.Hard})
	case "leave":
		p.m.Leave(p.now)
	case "resume": // in a new process, which is a crash if the last was at work; then any verdict on the last parked call
		err = p.resume(args)
	default:
		p.t.Fatalf("unknown input %q", verb)
	}
	return err
}

func (p *player) start() {
	tools := []Tool{
		{Name: "read", Idempotent: true}, {Name: "send", Timeout: time.Minute},
		{Name: "pay", Approval: true}, {Name: "write", Alone: true, Approval: true}, {Name: "build", Alone: true},
	}
	sub := &Agent{Name: "sub", Tools: tools, Specs: specsOf(tools)}
	lead := &Agent{Name: "lead", Tools: tools, Specs: specsOf(tools), Subagents: []Subagent{{Agent: sub}}}
	p.config = Config{Agent: lead, Durable: true}
	p.m = New(nil, p.config)
	p.m.Start(p.now, Opening{Run: journal.RunStart{ID: "run"}, Prompt: chat.UserMessage("go")})
}

func (p *player) resume(verdicts []string) error {
	state, err := Fold(p.journal)
	if err != nil {
		p.t.Fatal(err)
	}
	var decisions []journal.Decision
	for _, verdict := range verdicts {
		last := state.everParked[len(state.everParked)-1]
		decisions = append(decisions, journal.Decision{ID: last.ID, Verdict: journal.Verdict(verdict)})
	}
	m := New(state, p.config)
	if err := m.Resume(p.now, decisions); err != nil {
		return err
	}
	p.m = m
	return nil
}

func (p *player) reply(tools []string) *Outcome {
	reply := new(chat.Reply)
	for _, name := range tools {
		p.calls++
		call := &chat.Call{ID: fmt.Sprint("c", p.calls), Name: name, Args: []byte("{}")}
		if name == string(Sync) || name == string(Async) {
			call.Name, call.Args = toolTask, fmt.Appendf(nil, `{"subagent_type":"sub","description":"work","mode":%q}`, name)
		}
		reply.Parts = append(reply.Parts, chat.Part{Kind: chat.KindCall, Call: call})
	}
	if len(tools) == 0 {
		reply.Parts = []chat.Part{chat.TextPart("done")}
	}
	return &Outcome{Reply: reply}
}

// nameOf names a step by its call, or else by its agent.
func nameOf(s *Step) string { return cmp.Or(s.Call(), s.task.Agent) }

func (p *player) step(name string) *Step {
	for _, s := range slices.Backward(p.steps) {
		if nameOf(s) == name {
			return s
		}
	}
	p.t.Fatalf("no step %q has started:\n%s", name, &p.out)
	return nil
}

func (p *player) print(words ...string) {
	fmt.Fprintln(&p.out, " ", strings.Join(strings.Fields(strings.Join(words, " ")), " "))
}

func (p *player) flush() {
	out := p.m.Flush(p.now)
	p.journal = append(p.journal, out.Events...)
	for i := range out.Events {
		p.printEvent(&out.Events[i])
	}
	p.steps = append(p.steps, out.Start...)
	for _, s := range out.Start {
		p.print("-> start", nameOf(s))
	}
	for _, s := range out.Cancel {
		p.print("-> cancel", nameOf(s))
	}
}

func (p *player) printEvent(e *journal.Event) {
	words := []string{string(e.Kind), e.Call, string(e.Status)}
	if t := p.m.tasks[e.Task]; t != nil {
		words = slices.Insert(words, 0, t.Agent+":")
	}
	switch {
	case e.Kind == journal.PieceStored:
		return
	case e.Result != nil && e.Effect != nil && e.Effect.Unknown != "":
		words = append(words, string(e.Result.Outcome), "(effect unknown)")
	case e.Result != nil:
		words = append(words, string(e.Result.Outcome))
	case e.Pending != nil && e.Pending.Repeat:
		words = append(words, "(a repeat)")
	case e.Decision != nil:
		words = append(words, string(e.Decision.Verdict))
	case e.Failure != nil:
		words = append(words, "("+string(e.Failure.Kind)+")")
	}
	p.print(words...)
}
