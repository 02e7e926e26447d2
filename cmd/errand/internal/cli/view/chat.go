package view

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A Chat is the screen of a conversation. What is finished scrolls up as ordinary lines. Below them it redraws
// the reply that is being written, the turn's tree, the message that is being typed, and the cost so far.
// As a writer it takes whole lines. It is safe for concurrent use.
type Chat struct {
	// Inputs has what the person does.
	Inputs <-chan Input

	out     *os.File
	restore func()
	asking  chan struct{} // held by whoever is asking a question

	mu       sync.Mutex
	closed   bool
	title    string
	spent    chat.Usage // by other turns than the one that is shown
	busy     string     // what is going on, if a turn is
	turn     turnView
	draft    *editor
	lastKey  time.Time
	question *prompt

	finished []string // lines that have yet to be written
	above    []string // the lines of the last frame that are above the cursor's
	column   int      // of the cursor
	last     string   // the last frame
}

// An Input is a message, or one of the two keys that are none.
type Input struct {
	Message   string
	Interrupt bool // Ctrl-C, when it has no text to clear
	End       bool // Ctrl-D, or the terminal has gone
}

// A prompt is a question that has the keyboard.
type prompt struct {
	text   string
	editor *editor
	answer chan string
}

// CanChat reports whether two files are a terminal that a [Chat] can use.
func CanChat(in, out *os.File) bool { return IsTerminal(in) && canDraw(out) }

// NewChat takes over a terminal until [Chat.Close].
func NewChat(in, out *os.File) (*Chat, error) {
	state, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return nil, err
	}
	inputs, ticker, over := make(chan Input, 64), time.NewTicker(frameTime), make(chan struct{})
	c := &Chat{Inputs: inputs, out: out, asking: make(chan struct{}, 1), draft: newEditor()}
	fmt.Fprint(out, "\x1b[?2004h") // pasted text is to be marked as such
	c.restore = func() {
		ticker.Stop()
		close(over)
		fmt.Fprint(out, "\x1b[?2004l")
		_ = term.Restore(int(in.Fd()), state) // the terminal may have gone
	}
	go c.readKeys(bufio.NewReader(in), inputs)
	go func() {
		for {
			select {
			case <-ticker.C:
				c.update(func() {})
			case <-over:
				return
			}
		}
	}()
	return c, nil
}

// Close leaves the finished lines on the screen, and gives the terminal back.
func (c *Chat) Close() {
	c.update(func() { c.closed = true })
	c.restore()
}

// update makes a change, and shows it.
func (c *Chat) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		change()
		c.redraw()
	}
}

// Write writes whole lines, which are already escaped.
func (c *Chat) Write(lines []byte) (int, error) {
	c.update(func() { c.print(strings.Split(strings.TrimSuffix(string(lines), "\n"), "\n")...) })
	return len(lines), nil
}

func (c *Chat) print(lines ...string) { c.finished = append(c.finished, lines...) }

// SetStatus says which conversation this is, and what its turns have spent, but for one that is about to be shown.
func (c *Chat) SetStatus(title string, spent chat.Usage) {
	c.update(func() { c.title, c.spent, c.turn = Line(title), spent, turnView{} })
}

// SetBusy says what is going on, as "working", or that nothing is.
func (c *Chat) SetBusy(doing string) { c.update(func() { c.busy = doing }) }

// Remember adds an earlier message to those that the Up key brings back.
func (c *Chat) Remember(message string) { c.update(func() { c.draft.terminal.History.Add(message) }) }

// Recap shows a message of an earlier turn, and its answer.
func (c *Chat) Recap(message, answer string) {
	c.update(func() {
		c.echo(message)
		lines, _ := c.canvas().markdown(answer)
		c.print(lines...)
	})
}

// GiveBack puts a message that was not delivered before whatever is being typed.
func (c *Chat) GiveBack(message string) {
	c.update(func() { c.draft.set(strings.TrimSpace(message + "\n" + c.draft.text)) })
}

// echo shows a message of the person's, or the beginning of a long one.
func (c *Chat) echo(message string) {
	const most = 12
	screen, lines := c.canvas(), strings.Split(message, "\n")
	m := markup{colour: screen.colour}
	c.print("")
	for _, line := range lines[:min(len(lines), most)] {
		c.print(m.wrap([]span{{"> " + clip(Text(line), most*screen.width), bold}}, screen.width)...)
	}
	if len(lines) > most {
		c.print(m.paint(fmt.Sprintf("> … and %s", counted(len(lines)-most, "more line")), faint))
	}
	c.print("")
}

func (c *Chat) readKeys(in *bufio.Reader, inputs chan<- Input) {
	for {
		k, err := readKey(in)
		if err != nil {
			inputs <- Input{End: true}
			return
		}
		var input Input
		c.update(func() { input = c.press(k) })
		if input != (Input{}) {
			inputs <- input
		}
	}
}

// press acts on a key, and returns what the conversation has to hear of it, if anything.
func (c *Chat) press(k key) Input {
	e := c.draft
	if c.question != nil {
		e = c.question.editor
	} else if k.control != enter {
		c.lastKey = time.Now()
	}
	switch {
	case k.control == ctrlC && (c.busy != "" || e.text == ""):
		return Input{Interrupt: true}
	case k.control == ctrlC:
		e.set("")
	case k.control == ctrlD && e.text == "":
		return Input{End: true}
	case k.control == ctrlL:
		fmt.Fprint(c.out, "\x1b[H\x1b[2J")
		c.above, c.column, c.last = nil, 0, ""
	case len(e.text)+len(k.text) > MaxMessage:
		c.print(fmt.Sprintf("That was left out: a message can have up to %d MiB.", MaxMessage>>20))
	case k.control != enter:
		e.press(k)
	case c.question != nil:
		c.print(c.question.text + Line(e.text))
		c.question.answer <- e.take()
		c.question = nil
	case strings.HasSuffix(e.text, `\`) && e.cursor == len(e.text):
		e.set(strings.TrimSuffix(e.text, `\`) + "\n")
	case strings.TrimSpace(e.text) != "":
		return Input{Message: e.take()}
	}
	return Input{}
}

// typingPause is how long the keyboard must rest before a question takes it, so that no word of a message answers it.
const typingPause = 700 * time.Millisecond

// Ask is like [Progress.Ask].
func (c *Chat) Ask(ctx context.Context, call journal.Pending) journal.Decision {
	select {
	case c.asking <- struct{}{}:
		defer func() { <-c.asking }()
	case <-ctx.Done():
		return journal.Decision{}
	}
	// The first wait lets the events that led to the call be shown, and a grant that was just given settle it.
	for ready := false; !ready; {
		select {
		case <-time.After(frameTime):
			c.update(func() { ready = time.Since(c.lastKey) > typingPause })
		case <-ctx.Done():
			return journal.Decision{}
		}
	}
	fmt.Fprint(c, "\n", Pending(call, c.out))
	return dialog{c, c.readLine}.decide(ctx, call, true)
}

func (c *Chat) readLine(ctx context.Context, text string) (line string, ok bool) {
	q := &prompt{text: text, editor: newEditor(), answer: make(chan string, 1)}
	c.update(func() { c.question = q })
	select {
	case line = <-q.answer:
		return line, true
	case <-ctx.Done():
		c.update(func() {
			c.question = nil
			c.print("The call no longer waits for an answer here.")
		})
		return "", false
	}
}
