package main

import (
	"context"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

// A partner is a model that does as its latest message says, and remembers what it has been told.
type partner struct {
	release chan struct{} // lets "wait" go on

	mu    sync.Mutex
	heard []string // the messages of its last request
}

func (m *partner) Reply(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	var heard []string
	for _, message := range req.Messages {
		if message.Role == chat.User {
			heard = append(heard, strings.Split(message.Text(), "\n\n")...) // the wire joins those that had no answer
		}
	}
	m.mu.Lock()
	m.heard = heard
	m.mu.Unlock()
	last := req.Messages[len(req.Messages)-1]
	step := errandtest.Say("Heard **" + heard[len(heard)-1] + "**.")
	switch word, rest, _ := strings.Cut(heard[len(heard)-1], " "); {
	case last.Role == chat.Tool:
		step = errandtest.Say("It says: " + last.Results()[0].Text)
	case strings.Contains(rest, "Write a summary"):
		step = errandtest.Say("Nothing much.")
	case word == "write":
		step = errandtest.Call("write", map[string]string{"path": "note.txt", "content": rest + "\n"})
	case word == "delegate":
		step = errandtest.Delegate("helper", rest)
	case word == "ramble":
		step = errandtest.Say(strings.Repeat("so ", 2000) + "enough")
	case word == "fail":
		step = errandtest.Status(401)
	case word == "wait":
		if req.OnDelta != nil {
			req.OnDelta(chat.Delta{Kind: chat.KindText, Text: "Thinking"})
		}
		select {
		case <-m.release:
			step = errandtest.Say(" done.")
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	usage := errandtest.Give(chat.Reply{Usage: chat.Usage{InputTokens: 1000, OutputTokens: 10}})
	return errandtest.Together(step, usage).Reply(ctx, req)
}

func (m *partner) hasHeard(t *testing.T, want ...string) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(m.heard, want) {
		t.Errorf("the model has heard %q, not %q", m.heard, want)
	}
}

const chatting = lone + "tools: [write]\nprices: {input: 10, output: 0}\n" +
	"subagents: [{name: helper, description: Helps}]\n"

func newChat(t *testing.T) (*project, *partner) {
	model := &partner{release: make(chan struct{})}
	return newProject(t, chatting, model), model
}

// idle waits until no turn is at work.
func (term *terminal) idle() *terminal {
	term.t.Helper()
	return term.expect(" · /help")
}

// say sends a message, and waits for a text and for the end of its turn.
func (term *terminal) say(message, then string) *terminal {
	term.t.Helper()
	return term.press(message + "\r").expect(then).idle()
}

func bold(text string) string { return "\x1b[1m" + text + "\x1b[0m" }

func TestChatThroughTurnsAnApprovalAnInterruptionAndARestart(t *testing.T) {
	t.Parallel()
	p, model := newChat(t)
	term := p.onTerminal("chat", "agents.yaml").idle()
	term.press("ello\x01h\r").expect("Heard " + bold("hello")).expect("1010 tokens, $0.0100 · /help")
	term.press("write one\r").expect("\x1b[32m+one").expect("Approve?").say("a", "It says:")
	term.say("write two", "approved by grant").say("/grants", "write(./note.txt)")
	if got := p.read("note.txt"); got != "two\n" {
		t.Errorf("the file has %q", got)
	}
	term.press("wait here\r").expect("Thinking").press("\x03").expect("The conversation is kept").idle()
	term.say("delegate dig", "helper").say("/tasks", "agent/helper  completed  dig")
	term.press("\x04").expect("errand chat agents.yaml --conversation").exits(0)
	if mode, err := unix.IoctlGetTermios(int(term.keyboard.Fd()), unix.TCGETS); err != nil || mode.Lflag&unix.ECHO == 0 {
		t.Errorf("the terminal is left raw: %v", err)
	}

	term = p.onTerminal("chat", "agents.yaml", "--latest").expect("after turn 5").expect("> delegate dig").idle()
	term.say("\x1b[A\x1b[A\x1b[A\x1b[A\x1b[Aagain", "helloagain"+"\x1b[0m.").say("/cost", "Turns: 6.")
	model.hasHeard(t, "hello", "write one", "write two", "wait here", "delegate dig", "helloagain")
	term.say("/new", "new conversation").say("afresh", "Heard")
	model.hasHeard(t, "afresh")
	term.press("write three\r").expect("Approve?").say("n not now", "Reason: not now").press("/exit\r").exits(0)
}

func TestWhatIsTypedDuringATurnSteersIt(t *testing.T) {
	t.Parallel()
	p, model := newChat(t)
	term := p.onTerminal("chat", "agents.yaml").idle().press("wait here\r").expect("Thinking")
	term.press("shorter\r").expect("next: ")
	model.release <- struct{}{}
	term.expect("Heard " + bold("shorter")).idle()
	model.hasHeard(t, "wait here", "shorter")
	if n := len(p.runs()); n != 1 {
		t.Errorf("%d turns", n)
	}
	// A message that the model never got comes back to be sent again.
	term.press("wait again\r").expect("Thinking").press("unheard\r").expect("next: ").press("\x03").expect("is kept")
	term.idle().say("", "Heard "+bold("unheard")).press("\x03").expect("again").press("\x03").exits(0)
}

func TestPastedLinesAreOneMessage(t *testing.T) {
	t.Parallel()
	p, model := newChat(t)
	long := strings.Repeat("é\tx ", 3000)
	term := p.onTerminal("chat", "agents.yaml").idle()
	term.say("see \x1b[200~/new\r\n"+long+"\x03\rend\x1b[201~\x1b\rmore\\\rlast", "Heard").press("\x04").exits(0)
	model.hasHeard(t, "see /new\n"+long+"\x03\nend\nmore\nlast")
}

func TestAChatThatIsKilledAtAnApprovalAsksAgain(t *testing.T) {
	t.Parallel()
	p, _ := newChat(t)
	term := p.onTerminal("chat", "agents.yaml", "--conversation", "c").idle().press("write one\r").expect("Approve?")
	term.say("l", "Calls that wait: 1").say("hello", "Calls that wait: 1").press("/resume\r").expect("Approve?")
	term.signal(syscall.SIGKILL).status()
	term = p.onTerminal("chat", "agents.yaml", "--conversation", "c").expect("+one").expect("Approve?")
	term.say("y", "ended.").signal(syscall.SIGTERM).exits(143)
	if got := p.read("note.txt"); got != "one\n" {
		t.Errorf("the file has %q", got)
	}
}

func TestAMessageThatIsBeingTypedAnswersNoQuestion(t *testing.T) {
	t.Parallel()
	p, _ := newChat(t)
	term := p.onTerminal("chat", "agents.yaml").idle().press("write one\ry").expect("Approve?")
	term.press("\r").expect("Approve?")
	term.press("n\r").expect("denied").expect("> y").idle().press("\x03\x04").exits(0)
	if p.read("note.txt") != "" {
		t.Error("the call ran")
	}
}

func TestAChatOutlivesAFailedTurnAndCompacts(t *testing.T) {
	t.Parallel()
	p, _ := newChat(t)
	term := p.onTerminal("chat", "agents.yaml").idle().say("fail", "/resume tries again").say("/nonesuch", "see /help")
	term.say("ramble", "enough").say("/compact", "will be compacted").say("hello", "The history was compacted")
	term.press("wait here\r").expect("Thinking").press("\x04").exits(0)
	if last := p.runs()[0]; !last.Resumable {
		t.Errorf("Ctrl-D left the turn %s", last.Status)
	}
}

func TestWithoutATerminalEachLineIsATurn(t *testing.T) {
	t.Parallel()
	p, model := newChat(t)
	talk := func(status int, input string, flags ...string) *process {
		c := p.command(append([]string{"chat", "agents.yaml"}, flags...)...)
		c.Stdin = strings.NewReader(input)
		return c.start().exits(status)
	}
	talk(2, "one", "--latest").says("no earlier chat")
	first := talk(0, "\uFEFFone\r\n\r\n/cost\r\n/etc/hosts?").says("Turns: 1.")
	if got := first.stdout.String(); got != "Heard **one**.\nHeard **/etc/hosts?**.\n" {
		t.Errorf("got %q", got)
	}
	_, id, _ := strings.Cut(first.stderr.String(), "--conversation ")
	if r := talk(0, "three\n", "--conversation", id[:6], "--json").report(); r.Output != "Heard **three**." {
		t.Errorf("got %q", r.Output)
	}
	model.hasHeard(t, "one", "/etc/hosts?", "three")
	contains(t, talk(2, "fail\nfour\n").says("401").stdout.String(), "four")
	contains(t, talk(3, "write one\nfive\n").says("errand resume").stdout.String(), "five")
	talk(2, "caf\xe9\n").says("not UTF-8")
}
