package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/errand-go/errand/errandtest"
)

// A terminal is the command on a pseudo-terminal.
type terminal struct {
	*process
	keyboard *os.File

	mu     sync.Mutex
	screen string // what has been written since the last thing that was expected
	all    string
}

func (p *project) onTerminal(args ...string) *terminal {
	t := p.t
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Skip("no pseudo-terminals:", err)
	}
	t.Cleanup(func() { master.Close() })
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer slave.Close()
	term := &terminal{process: p.command(args...), keyboard: master}
	term.Stdin, term.Stdout, term.Stderr, term.SysProcAttr = slave, slave, slave, &syscall.SysProcAttr{Setsid: true,
		Setctty: true}
	term.start()
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := master.Read(buffer)
			if err != nil {
				return
			}
			term.mu.Lock()
			term.screen, term.all = term.screen+string(buffer[:n]), term.all+string(buffer[:n])
			term.mu.Unlock()
		}
	}()
	return term
}

func (term *terminal) expect(text string) *terminal {
	term.t.Helper()
	eventually(term.t, "the screen has "+text, func() bool {
		term.mu.Lock()
		defer term.mu.Unlock()
		_, rest, found := strings.Cut(term.screen, text)
		if found {
			term.screen = rest
		}
		return found
	})
	return term
}

func (term *terminal) press(keys string) *terminal {
	if _, err := term.keyboard.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
	return term
}

func TestInlineApproval(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, keys, then string
		status, payments int
	}{
		{"yes", "y\n", "approved by", 0, 1},
		{"no", "no, too much\n", "Reason: too much", 0, 0},
		{"only a plain yes approves", "\nyes but less\nyellow\nn\n", "denied", 0, 0},
		{"later", "l\n", "errand resume", 3, 0},
		{"Ctrl-D", "\x04", "errand resume", 3, 0},
		{"Ctrl-C", "\x03", "was cancelled", 130, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			long := strings.Repeat("x", 300)
			p := newProject(t, payments, paying(pay(long+"\u202e")))
			term := p.onTerminal("run", "agents.yaml", "go").press("y\n") // typed before the question, so no answer to it
			term.expect("└─").expect(long + `\u202e`).expect("Approve?").press(test.keys).expect(test.then).exits(test.status)
			if p.payments() != test.payments {
				t.Errorf("%d payments", p.payments())
			}
		})
	}
}

func TestQuestionsComeOneAtATimeAndGiveWayToADecisionFromElsewhere(t *testing.T) {
	t.Parallel()
	p := newProject(t, payments, paying(pay("mill"), pay("mine"), pay("farm")))
	term := p.onTerminal("run", "agents.yaml", "go").expect("Approve?").press("n\n").expect("Approve?").press(
		"y\n").expect("Approve?")
	eventually(t, "one call is left", func() bool { return len(p.runs()[0].Pending) == 1 })
	p.run(0, "resume", p.runs()[0].Run, "--approve", "all")
	term.expect("no longer waits").exits(0)
	if p.payments() != 2 {
		t.Errorf("%d payments", p.payments())
	}
}

func TestAnAnswerIsEscapedOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	const answer = "one\x1b]0;title\a\ttwo"
	p := newProject(t, lone, errandtest.Say(answer))
	term := p.onTerminal("run", "agents.yaml", "go").expect(`one\u001b]0;title\u0007` + "\ttwo")
	term.exits(0)
	term.mu.Lock()
	defer term.mu.Unlock()
	if piped := p.run(0, "run", "agents.yaml", "go").stdout.String(); piped != answer+"\n" ||
		strings.Contains(term.all, "\x1b]") {
		t.Errorf("a pipe got %q, and a terminal %q", piped, term.all)
	}
}

func TestServersQuestionIsAnsweredInline(t *testing.T) {
	t.Parallel()
	for _, older := range []bool{true, false} {
		_, p := railway(t, older)
		p.onTerminal("run", "agents.yaml", "go").expect("Which day?").expect("Answer it?").press("y\n").
			expect("day (integer):").press("soon\n").expect("will not do").expect("day (integer):").press("3\n").
			expect("class (1: first, 2: second").press("1\n").expect("booked day 3 in first class").exits(0)
	}
}

func TestAlwaysAnswersTheLikeQuestionsToo(t *testing.T) {
	t.Parallel()
	p := newProject(t, payments, paying(pay("mill"), pay("mine"), pay("farm")))
	p.onTerminal("run", "agents.yaml", "go").expect("Always would grant: pay(").expect("a(lways)").press("a other\n").
		expect("not covered").expect("Approve?").press("a pay\n").expect("approved by grant").exits(0)
	if p.payments() != 3 {
		t.Errorf("%d payments", p.payments())
	}
}

func TestACallThatIsKeptWaitingIsNotAskedAbout(t *testing.T) {
	t.Parallel()
	p := newProject(t, payments, refunding(pay("mill")))
	p.turn(3, "pay")
	p.onTerminal("run", "agents.yaml", "news?", "--conversation", "c", "--keep-waiting").expect("errand resume").exits(3)
}

func TestAWriteIsAskedAboutAsADiffInColour(t *testing.T) {
	t.Parallel()
	write := errandtest.Call("write", map[string]string{"path": "new.txt", "content": "hello\x1b[2J\n"})
	p := newProject(t, lone+"tools: [write]\n", errandtest.Script(write, echo))
	p.onTerminal("run", "agents.yaml", "go").expect("\x1b[32m+hello" + `\u001b[2J`).expect("grant: write(").expect("new.txt)").
		expect("Approve?").press("a\n").exits(0)
}

func TestABatchHasAProgressBar(t *testing.T) {
	p := newProject(t, clerk, new(desk).model())
	p.write("items.txt", "a\nbad\npay\n")
	term := p.onTerminal("run", "agents.yaml", "--each", "items.txt").expect("Approve?").press("y\n")
	term.expect("2 of 3 done, 1 failed, 0 waiting").expect("████").exits(1)
}
