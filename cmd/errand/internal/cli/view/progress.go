package view

import (
	"fmt"
	"iter"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/errand-go/errand/journal"
)

const (
	frameTime = 80 * time.Millisecond
	// finalHeight is how many lines of the tree stay on the screen when the run is over.
	finalHeight = 60
	// MaxMessage is the size of the longest line of input, in bytes.
	MaxMessage = 16 << 20
)

// Progress shows a run as it goes: on a terminal as a live tree, and otherwise as plain lines.
// As a writer it takes log lines. It is safe for concurrent use.
type Progress struct {
	// ResumeCommand returns the command that takes a run's decisions. It is nil if questions come to [Progress.Ask].
	ResumeCommand func(run string) string

	in, out *os.File
	live    bool
	turn    chan struct{} // held by whoever is asking a question
	typed   func() <-chan string
	// inputErr is why typed was closed, unless the input had ended.
	inputErr error

	mu     sync.Mutex
	run    string
	tree   Tree
	batch  *batch // in its place, for a run with --each
	drawn  int    // lines of the tree that the next frame replaces
	asking bool   // the screen belongs to a question
	held   []byte // what was written meanwhile
}

// NewProgress returns a progress that writes to out, and reads answers from in.
func NewProgress(in, out *os.File) *Progress {
	p := &Progress{in: in, out: out, live: canDraw(out), turn: make(chan struct{}, 1)}
	p.typed = sync.OnceValue(p.readLines)
	return p
}

// Show shows a run's events, from its first, until they end. Those up to seen are no news.
func (p *Progress) Show(run string, events iter.Seq2[journal.Event, error], seen int) {
	p.mu.Lock()
	p.run, p.tree = Line(run), Tree{}
	p.mu.Unlock()
	if p.live {
		defer p.animate()()
	} else {
		fmt.Fprintf(p, "run %s\n", p.run)
	}
	for e, err := range events {
		if err != nil {
			break // whoever waits for the run reports it
		}
		p.mu.Lock()
		if p.apply(&e) && e.Seq > seen {
			if lines := p.news(run, &e); lines != "" {
				p.write([]byte(lines + "\n"))
			}
		}
		p.mu.Unlock()
	}
	p.turn <- struct{}{} // a question that the end cut short has yet to finish its line
	<-p.turn
}

// apply takes in an event, and reports whether it fits.
func (p *Progress) apply(e *journal.Event) bool {
	if e.Kind == journal.RunStarted && e.Run.Labels[journal.EachLabel] != "" {
		p.batch = newBatch()
	}
	if p.batch != nil {
		p.batch.apply(e)
		return true
	}
	return p.tree.Apply(e) == nil
}

// news returns the lines to write about an event that has just been applied, or "" if none are due.
func (p *Progress) news(run string, e *journal.Event) string {
	switch {
	case e.Kind == journal.CallParked && e.Pending.Live && p.ResumeCommand != nil:
		// The run does not suspend, so nothing else will say this.
		return Pending(*e.Pending, p.out) + "  The run waits for it. To answer, from another shell: " +
			Line(p.ResumeCommand(run)+" "+AnswerFlag(*e.Pending))
	case p.batch != nil && p.batch.hasFailed(e):
		return p.batch.failureLine(e)
	case p.live:
		return ""
	case p.batch != nil:
		return p.batch.logLine(e)
	}
	return p.tree.logLine(e)
}

// animate redraws the tree until stop is called, which draws it for the last time.
func (p *Progress) animate() (stop func()) {
	ticker, over := time.NewTicker(frameTime), make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for {
			select {
			case <-over:
				return
			case now := <-ticker.C:
				p.mu.Lock()
				if !p.asking {
					p.redraw(now)
				}
				p.mu.Unlock()
			}
		}
	})
	return func() {
		ticker.Stop()
		close(over)
		drawing.Wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.redraw(time.Time{})
	}
}

// redraw replaces the last frame. With no time it draws a still picture, which stays.
func (p *Progress) redraw(now time.Time) {
	width, height := size(p.out)
	c := canvas{width: width - 1, height: height - 2, colour: wantsColour(p.out), now: now}
	if now.IsZero() {
		c.height = max(c.height, finalHeight)
	}
	var lines []string
	if p.batch != nil {
		bar := c.paint(span{text: p.batch.bar()}, span{" run " + p.run, faint})
		lines = []string{c.paint(span{text: p.batch.line(now)}), bar}
	} else {
		lines = append(p.tree.draw(c), c.paint(span{"run " + p.run + ": " + Usage(p.tree.run.Usage()), faint}))
	}
	frame := p.rewind() + strings.Join(lines, "\x1b[K\n") + "\x1b[K\n\x1b[J"
	if !now.IsZero() {
		p.drawn = len(lines)
	}
	fmt.Fprint(p.out, frame)
}

// rewind returns what moves the cursor to the top of the last frame.
func (p *Progress) rewind() string {
	lines := p.drawn
	p.drawn = 0
	if lines == 0 {
		return "\r"
	}
	return fmt.Sprintf("\r\x1b[%dA", lines)
}

// Write writes whole lines above the tree.
func (p *Progress) Write(lines []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.write(lines)
	return len(lines), nil
}

func (p *Progress) write(lines []byte) {
	switch {
	case p.asking:
		p.held = append(p.held, lines...)
	case p.drawn > 0:
		fmt.Fprintf(p.out, "%s\x1b[J%s", p.rewind(), lines)
	default:
		_, _ = p.out.Write(lines) // a run does not depend on being watched
	}
}
