package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"os/user"
	"slices"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
)

// A driver sees one run through in this process: progress, approvals, telemetry and signals.
type driver struct {
	*signals
	runner   *errand.Runner
	progress interface {
		Show(run string, events iter.Seq2[journal.Event, error], seen int)
	}
	// seen is the last event from before this process took part.
	seen int
	// kept are the calls that are to go on waiting, and are not asked about.
	kept []errand.Pending
}

// newDriver completes a runner for the terminal or the log that the command has.
func (o *options) newDriver(s *signals, runner *errand.Runner) *driver {
	progress := view.NewProgress(os.Stdin, os.Stderr)
	d := &driver{signals: s, runner: runner, progress: progress}
	runner.Logger = view.Warnings(progress)
	slog.SetDefault(runner.Logger)
	setScreen(progress)
	if !progress.CanAsk() || o.engine.chosen() { // whose workers can ask nobody
		progress.ResumeCommand = o.resumeCommand
	}
	if progress.CanAsk() {
		runner.Approver = func(ctx context.Context, p errand.Pending) errand.Decision {
			if slices.ContainsFunc(d.kept, func(kept errand.Pending) bool { return kept.ID == p.ID }) {
				return errand.Decision{}
			}
			decision := progress.Ask(ctx, p, runner.Store != nil)
			decision.By = userName()
			return decision
		}
		runner.Answerer = runner.Approver
	}
	return d
}

// drive calls begin, which starts or reopens a run, and shows that run until it is over.
// The result is nil if there was no run to show.
func (d *driver) drive(begin func(context.Context) (*errand.Run, error)) (*errand.Result, error) {
	defer addTelemetry(d.interrupted, d.runner)()
	run, err := d.begin(begin)
	if err != nil {
		return nil, err
	}
	following, stopFollowing := context.WithCancel(context.WithoutCancel(d.interrupted))
	defer stopFollowing()
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		d.progress.Show(run.ID, run.Events(following, 0), d.seen)
	}()
	defer context.AfterFunc(d.any, func() {
		if d.terminated() && !run.Leave() {
			d.interrupt() // which only ends the wait for another process's run
		}
	})()

	res, err := run.Wait()
	unread := res.Seq == 0
	if unread && d.any.Err() != nil { // a signal cut the wait short while it read the run
		res, _ = run.Snapshot(following)
		err = context.Cause(d.any)
	}
	if unread || res.Status == journal.Running { // in another process
		stopFollowing()
	}
	<-shown
	if d.terminated() && (errors.Is(err, errand.ErrLeft) || errors.Is(err, context.Canceled)) {
		err = errTerminated
	}
	return res, err
}

// begin gives up on a slow start, such as an MCP server's, soon after SIGTERM. It cannot
// cancel the context to that end, since that would cancel the run.
func (d *driver) begin(begin func(context.Context) (*errand.Run, error)) (*errand.Run, error) {
	var run *errand.Run
	done := make(chan error, 1)
	go func() {
		var err error
		run, err = begin(withCallersTrace(d.interrupted))
		done <- err
	}()
	var patience <-chan time.Time
	for signalled := d.any.Done(); ; {
		select {
		case err := <-done:
			if err != nil && d.any.Err() != nil {
				return nil, context.Cause(d.any)
			}
			return run, err
		case <-signalled:
			signalled = nil
			if d.terminated() {
				patience = time.After(2 * time.Second)
			}
		case <-patience:
			return nil, errTerminated
		}
	}
}

// userName says who is deciding, for the journal.
func userName() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return fmt.Sprint("uid ", os.Getuid())
}
