package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
)

// A terminalSession is a session with a person at the keyboard.
type terminalSession struct {
	*session
	screen *view.Chat
}

func (s *session) onTerminal() error {
	screen, err := view.NewChat(os.Stdin, os.Stdout)
	if err != nil {
		return fmt.Errorf("taking over the terminal: %w", err)
	}
	s.out, s.runner.Logger = screen, view.Warnings(screen)
	slog.SetDefault(s.runner.Logger)
	setScreen(screen)
	defer func() {
		screen.Close()
		setScreen(os.Stderr)
		slog.SetDefault(view.Logger(os.Stderr))
	}()
	if err := (terminalSession{s, screen}).talk(); !errors.Is(err, errExit) {
		return err
	}
	return nil
}

// talk goes from turn to turn until the person leaves.
func (s terminalSession) talk() error {
	next, err := s.recap()
	for interrupted := false; ; {
		switch {
		case errors.Is(err, errExit):
			return err
		case s.signals.any.Err() != nil:
			return context.Cause(s.signals.any)
		case err != nil:
			complain(err)
		case next != nil:
			next, err = s.work(next)
			continue
		}
		next, err = nil, nil
		s.showStatus(nil)
		select {
		case <-s.signals.any.Done():
		case in := <-s.screen.Inputs:
			switch {
			case in.End, in.Interrupt && interrupted:
				return errExit
			case in.Interrupt:
				notef("Nothing is at work. To leave, press Ctrl-C again, or Ctrl-D.")
			default:
				s.screen.Said(in.Message)
				next, err = s.take(in.Message, nil)
			}
			interrupted = in.Interrupt
		}
	}
}

// showStatus shows what the conversation has spent, but for a turn that is about to be shown.
func (s terminalSession) showStatus(without *journal.Summary) {
	turns, _ := s.turns(0) // the next turn reports a store that fails
	turns = slices.DeleteFunc(turns, func(t journal.Summary) bool { return without != nil && t.Run == without.Run })
	s.screen.SetStatus(view.Brief(s.id, 16), spentBy(turns))
}

// recap shows where an earlier conversation stands. It returns its last turn, if that waits for the person.
func (s terminalSession) recap() (*turn, error) {
	latest, err := s.turns(1)
	if err != nil || len(latest) == 0 {
		return nil, err
	}
	var said []string // newest first
	answer := ""
	for turn, err := range s.runner.Transcript(s.signals.any, latest[0].Run) {
		if err != nil {
			return nil, err
		}
		for _, m := range slices.Backward(turn.Messages) {
			if m.Role == chat.User && !m.Injected {
				said = append(said, m.Text())
			} else if m.Role == chat.Assistant && said == nil && answer == "" {
				answer = m.Text()
			}
		}
		if len(said) >= recentTurns {
			break
		}
	}
	notef("Going on with conversation %s, after turn %d.", s.id, latest[0].Turn)
	for _, message := range slices.Backward(said) {
		s.screen.Remember(message)
	}
	if said != nil {
		s.screen.Recap(said[0], answer)
	}
	if slices.ContainsFunc(latest[0].Pending, isForPerson) {
		return s.resumedTurn()
	}
	if latest[0].Resumable {
		notef("\nThat turn has not ended. /resume goes on with it, and a message begins the next.")
	}
	return nil, nil
}

func isForPerson(p errand.Pending) bool { return p.Kind != journal.NeedsResult }

// A working turn is one that is under way, with what the person has done meanwhile.
type working struct {
	*turn
	signals  *signals
	leave    context.CancelCauseFunc
	run      atomic.Pointer[errand.Run]
	messages chan string // to steer it with
	sending  sync.WaitGroup
	unsent   []string
	leaving  bool
}

// work sees a turn through, and passes on to it what the person does. It returns the turn that follows at once, if any.
func (s terminalSession) work(t *turn) (*turn, error) {
	w := &working{turn: t, messages: make(chan string, 1000)}
	w.signals, w.leave = s.signals.forTurn()
	defer w.signals.interrupt()
	s.showStatus(t.resumes)
	s.screen.SetBusy("Enter steers, Ctrl-C stops")

	var res *errand.Result
	var err error
	var decision errand.Decision
	done := make(chan struct{})
	go func() {
		defer close(done)
		res, err = s.drive(s.driver(w), t, w.started)
		if kindOf(err) == kindSuspended && s.engine.chosen() { // whose workers can ask nobody
			decision = s.askFirst(w, res.Pending)
		}
	}()
	for over := false; !over; {
		select {
		case <-done:
			over = true
		case in := <-s.screen.Inputs:
			s.meanwhile(w, in)
		}
	}
	s.screen.SetBusy("")
	undelivered := strings.Join(append(s.screen.TakeUnread(), w.undelivered()...), "\n\n")
	if w.leaving {
		return nil, errExit
	}
	if undelivered != "" && err == nil { // it came too late to steer
		s.screen.Said(undelivered)
		return s.nextTurn(undelivered)
	}
	if res == nil {
		undelivered = strings.TrimSpace(t.message + "\n\n" + undelivered)
	}
	if undelivered != "" {
		s.screen.GiveBack(undelivered)
	}
	if decision.Verdict != "" {
		next, err := s.resumedTurn(decision)
		if err == nil {
			next.kept = t.kept
		}
		return next, err
	}
	s.report(res, err)
	return nil, nil
}

func (s terminalSession) driver(w *working) *driver {
	runner := s.runner
	runner.Approver = func(ctx context.Context, p errand.Pending) errand.Decision { return s.ask(ctx, w, p) }
	runner.Answerer = runner.Approver
	return &driver{signals: w.signals, runner: &runner, progress: s.screen}
}

func (s terminalSession) ask(ctx context.Context, w *working, p errand.Pending) errand.Decision {
	if w.keeps(p) {
		return errand.Decision{}
	}
	decision := s.screen.Ask(ctx, p)
	decision.By = userName()
	return decision
}

// askFirst asks about the calls of a suspended turn until one is decided.
func (s terminalSession) askFirst(w *working, pending []errand.Pending) errand.Decision {
	for _, p := range pending {
		if !isForPerson(p) {
			continue
		}
		if decision := s.ask(w.signals.any, w, p); decision.Verdict != "" {
			return decision
		}
		w.kept = append(w.kept, p)
	}
	return errand.Decision{}
}

// started begins to pass messages on to the run, in order.
func (w *working) started(run *errand.Run) {
	w.run.Store(run)
	w.sending.Go(func() {
		for message := range w.messages {
			if w.unsent != nil || run.Send(w.signals.any, journal.Root, message) != nil {
				w.unsent = append(w.unsent, message)
			}
		}
	})
}

// undelivered returns the messages that the run did not take.
func (w *working) undelivered() []string {
	close(w.messages)
	w.sending.Wait()
	for message := range w.messages { // if it never started
		w.unsent = append(w.unsent, message)
	}
	return w.unsent
}

// meanwhile acts on what the person does during a turn.
func (s terminalSession) meanwhile(w *working, in view.Input) {
	switch command := strings.TrimSpace(in.Message); {
	case in.Interrupt:
		s.screen.SetBusy("stopping")
		w.signals.interrupt()
	case in.End, command == "/exit", command == "/quit":
		s.screen.SetBusy("leaving")
		w.leaving = true
		w.leave(errTerminated)
	case command == "/new", command == "/clear", command == "/resume":
		notef("A turn is at work. Wait for it, or stop it with Ctrl-C.")
	case isCommand(command):
		s.screen.Said(command)
		if _, err := s.take(command, w.run.Load()); err != nil {
			complain(err)
		}
	case len(w.messages) == cap(w.messages):
		s.screen.GiveBack(in.Message)
	default:
		w.messages <- in.Message
	}
}

// report says how a turn ended, unless it simply answered. res is nil if there was no run.
func (s terminalSession) report(res *errand.Result, err error) {
	switch kind := kindOf(err); {
	case err == nil && res.Partial:
		notef("The answer is partial: the agent was told to wrap up at its limit.")
	case err == nil, kind == journal.Departure:
	case kind == journal.Cancellation:
		notef("Stopped. The conversation is kept.")
	case kind == kindSuspended && !slices.ContainsFunc(res.Pending, isForPerson):
		fmt.Fprint(s.screen, s.advice(res, os.Stdout))
	case kind == kindSuspended:
		notef("Calls that wait: %d. /resume asks again, and a message leaves them waiting.", len(res.Pending))
	default:
		complain(err)
		if res != nil && res.Resumable {
			notef("/resume tries again, and a message begins the next turn.")
		}
	}
}

// forTurn returns signals that also end with s, and a function that ends them as SIGTERM does.
func (s *signals) forTurn() (_ *signals, terminate context.CancelCauseFunc) {
	turn := new(signals)
	turn.interrupted, turn.interrupt = context.WithCancel(s.interrupted)
	turn.any, terminate = context.WithCancelCause(turn.interrupted)
	stop := context.AfterFunc(s.any, func() { terminate(context.Cause(s.any)) })
	context.AfterFunc(turn.any, func() { stop() })
	return turn, terminate
}
