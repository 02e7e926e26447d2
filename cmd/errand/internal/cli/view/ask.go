package view

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// CanAsk reports whether there is a person to answer [Progress.Ask].
func (p *Progress) CanAsk() bool { return IsTerminal(p.in) && IsTerminal(p.out) }

// Ask asks for the approval of a call or the answer to its question, after any that came before it. It returns no
// verdict if ctx ends, if the input does, or if the person puts it off, as canWait allows.
func (p *Progress) Ask(ctx context.Context, call journal.Pending, canWait bool) journal.Decision {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return journal.Decision{}
	}
	if !p.discardTyped(ctx) {
		return journal.Decision{}
	}
	defer p.takeScreen()()
	fmt.Fprint(p.out, "\n", Pending(call, p.out))
	return dialog{p.out, p.readLine}.decide(ctx, call, canWait)
}

// A dialog asks a person about a call that they have been shown.
type dialog struct {
	out io.Writer
	// readLine prompts for a line. It reports false if ctx or the input ends first.
	readLine func(ctx context.Context, prompt string) (line string, ok bool)
}

func (q dialog) decide(ctx context.Context, call journal.Pending, canWait bool) journal.Decision {
	if call.Question != nil {
		return q.answer(ctx, call, canWait && !call.Live)
	}
	return q.approve(ctx, call, canWait)
}

func (q dialog) approve(ctx context.Context, call journal.Pending, canWait bool) journal.Decision {
	choices := "y(es)"
	if call.Rule != "" {
		choices += ", a(lways) [wider rule]"
	}
	if canWait {
		choices += ", n(o) [reason] or l(ater)"
	} else {
		choices += " or n(o) [reason]"
	}
	if call.Repeat {
		choices += "; or, if it did happen, d(one) [its result]"
	}
	for {
		line, ok := q.readLine(ctx, "Approve? "+choices+": ")
		word, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch word = strings.ToLower(strings.TrimRight(word, ",.:")); {
		case !ok, (word == "l" || word == "later") && canWait:
			return journal.Decision{}
		case (word == "y" || word == "yes") && reason == "":
			return journal.Decision{ID: call.ID, Verdict: journal.Approve}
		case (word == "a" || word == "always") && call.Rule != "":
			d := journal.Decision{ID: call.ID, Verdict: journal.Approve, Always: true, Rule: strings.TrimSpace(reason)}
			err := machine.CheckGrant(d, &call)
			if err == nil {
				return d
			}
			fmt.Fprintln(q.out, Line("The call "+err.Error()+"."))
		case word == "n" || word == "no":
			return journal.Decision{ID: call.ID, Verdict: journal.Deny, Text: strings.TrimSpace(reason)}
		case (word == "d" || word == "done") && call.Repeat:
			return journal.Decision{ID: call.ID, Verdict: journal.Supply, Text: strings.TrimSpace(reason)}
		}
	}
}

// ReadLine returns the next line of the input that no question has taken, or [io.EOF].
func (p *Progress) ReadLine(ctx context.Context) (string, error) {
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case line, ok := <-p.typed():
		if !ok {
			return "", cmp.Or(p.inputErr, io.EOF)
		}
		return line, nil
	}
}

func (p *Progress) readLine(ctx context.Context, prompt string) (line string, ok bool) {
	fmt.Fprint(p.out, prompt)
	select {
	case <-ctx.Done():
		fmt.Fprint(p.out, "\nThe call no longer waits for an answer here.")
	case line, ok = <-p.typed():
	}
	if !ok {
		fmt.Fprintln(p.out)
	}
	return line, ok
}

// discardTyped drops the lines that were typed before a question, which cannot be its answer.
// It reports whether the question is still worth asking.
func (p *Progress) discardTyped(ctx context.Context) bool {
	for {
		select {
		case _, ok := <-p.typed():
			if !ok {
				return false
			}
		case <-ctx.Done():
			return false
		case <-time.After(frameTime):
			return true
		}
	}
}

func (p *Progress) readLines() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		var in io.Reader = p.in
		if !IsTerminal(p.in) {
			in = transform.NewReader(in, unicode.BOMOverride(transform.Nop))
		}
		scanner := bufio.NewScanner(in)
		scanner.Buffer(nil, MaxMessage)
		for scanner.Scan() {
			lines <- scanner.Text()
		}
		p.inputErr = scanner.Err()
	}()
	return lines
}

// takeScreen leaves the tree as it stands, and holds back all other output until release is called.
func (p *Progress) takeScreen() (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asking = true
	if p.live {
		p.redraw(time.Time{})
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.asking = false
		p.write(append([]byte("\n"), p.held...))
		p.held = nil
	}
}
