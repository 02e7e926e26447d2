package driver

import (
	"context"
	"fmt"
	"time"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// LoadWhole is [Load], with what the run takes from the turns before it.
func LoadWhole(ctx context.Context, store journal.Store, run string) (*machine.State, []journal.Event, error) {
	state, events, err := Load(ctx, store, run)
	if err == nil {
		err = AddPast(ctx, store, state)
	}
	return state, events, err
}

// AddPast gives a state whatever it lacks of earlier turns: the root's history since its last compaction,
// and the histories of the tasks that it continues.
func AddPast(ctx context.Context, store journal.Store, state *machine.State) error {
	if err := AddTurns(ctx, store, state, false); err != nil {
		return err
	}
	return AddHistories(ctx, store, state, false)
}

// AddTurns gives a state the root's part of the earlier turns that it needs, or with whole of all.
func AddTurns(ctx context.Context, store journal.Store, state *machine.State, whole bool) error {
	turns, needs := state.NeedsPast(whole)
	if !needs {
		return nil
	}
	past, err := ReadPast(ctx, store, state.Run.Previous, turns)
	if err == nil {
		state.SetPast(past)
	}
	return err
}

// ReadPast reads what a turn that continues run takes over, from so many turns; zero means all.
func ReadPast(ctx context.Context, store journal.Store, run string, limit int) (*machine.Past, error) {
	turns, err := retryRead(ctx, func() ([][]journal.Event, error) { return store.History(ctx, run, limit) })
	if err != nil {
		return nil, err
	}
	past, err := machine.ReadPast(turns)
	if err != nil {
		return nil, fmt.Errorf("the turns up to run %s: %w", run, err)
	}
	return past, nil
}

// AddHistories gives a state the earlier histories of its tasks. See [machine.State.UnloadedHistories].
func AddHistories(ctx context.Context, store journal.Store, state *machine.State, all bool) error {
	for task, runs := range state.UnloadedHistories(all) {
		history, err := readHistory(ctx, store, task, runs)
		if err != nil {
			return err
		}
		state.SetEarlier(task, history)
	}
	return nil
}

func readHistory(ctx context.Context, store journal.Store, task string, runs []string) (*machine.History, error) {
	turns := make([]*machine.State, len(runs))
	for i, run := range runs {
		var err error
		turns[i], _, err = Load(ctx, store, run)
		if err != nil {
			return nil, err
		}
	}
	return machine.HistoryOf(task, turns), nil
}

// execute runs a step: the session's own reading of the store, or else user code.
func (s *Session) execute(ctx context.Context, job *Job) *machine.Outcome {
	if job.Op != machine.ReadHistory && job.Op != machine.ReadWholePast {
		return s.config.Execute(ctx, job)
	}
	// A read leaves no event, so a journal could not tell whether it had been cut short. It has the grace period to finish.
	cancelled := ctx
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(cancelled, func() { time.AfterFunc(machine.Grace, cancel) })()
	var o machine.Outcome
	var err error
	if job.Op == machine.ReadHistory {
		o.History, err = readHistory(ctx, s.store, job.Text, job.Runs)
	} else {
		o.Past, err = ReadPast(ctx, s.store, job.Text, 0)
	}
	if err != nil {
		return &machine.Outcome{Signal: machine.Error, Failure: StoreFailure(err)}
	}
	return &o
}
