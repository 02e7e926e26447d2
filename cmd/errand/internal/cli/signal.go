package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// signals turns Ctrl-C and SIGTERM into contexts. A Ctrl-C after either ends the process at once,
// which a run takes as it does any crash.
type signals struct {
	interrupted context.Context // ends at Ctrl-C
	any         context.Context // also ends at SIGTERM or a hang-up, with errTerminated
	interrupt   context.CancelFunc
}

// watchSignals takes over the signals for the rest of the process's life.
func watchSignals(ctx context.Context) *signals {
	s := new(signals)
	s.interrupted, s.interrupt = context.WithCancel(ctx)
	var terminate context.CancelCauseFunc
	s.any, terminate = context.WithCancelCause(s.interrupted)

	received := make(chan os.Signal, 2)
	signal.Notify(received, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(received, syscall.SIGHUP)
	}
	go func() {
		if <-received == os.Interrupt {
			s.interrupt()
		} else {
			terminate(errTerminated)
		}
		for next := range received {
			if next == os.Interrupt {
				os.Exit(exitCancelled)
			}
		}
	}()
	return s
}

// terminated reports whether the process was told to stop without cancelling its work.
func (s *signals) terminated() bool { return context.Cause(s.any) == errTerminated } //nolint:errorlint // never wrapped
