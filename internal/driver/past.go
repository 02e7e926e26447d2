package driver

import (
	"context"
	"fmt"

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

// AddPast gives a state whatever it lacks of earlier turns: the root's history, and that of the tasks which it
// continues.
func AddPast(ctx context.Context, store journal.Store, state *machine.State) error {
	if state.NeedsPast() {
		past, err := ReadPast(ctx, store, state.Run.Previous)
		if err != nil {
			return err
		}
		state.SetPast(past)
	}
	return RecallTasks(ctx, store, state, false)
}

// ReadPast reads what a turn that continues run takes over.
func ReadPast(ctx context.Context, store journal.Store, run string) (*machine.Past, error) {
	turns, err := retryRead(ctx, func() ([][]journal.Event, error) { return store.History(ctx, run) })
	if err != nil {
		return nil, err
	}
	past, err := machine.ReadPast(turns)
	if err != nil {
		return nil, fmt.Errorf("the turns up to run %s: %w", run, err)
	}
	return past, nil
}

// RecallTasks gives a state the earlier histories of its tasks. See [machine.State.InStore].
func RecallTasks(ctx context.Context, store journal.Store, state *machine.State, all bool) error {
	for task, runs := range state.UnloadedHistories(all) {
		recalled, err := recall(ctx, store, task, runs)
		if err != nil {
			return err
		}
		state.SetRecalled(task, recalled)
	}
	return nil
}

func recall(ctx context.Context, store journal.Store, task string, runs []string) (*machine.Recalled, error) {
	turns := make([]*machine.State, len(runs))
	for i, run := range runs {
		var err error
		turns[i], _, err = Load(ctx, store, run)
		if err != nil {
			return nil, err
		}
	}
	return machine.Recall(task, turns), nil
}

// execute runs a step: the session's own reading of the store, or else user code.
func (s *Session) execute(ctx context.Context, job *Job) *machine.Outcome {
	if job.Op != machine.RecallTask {
		return s.config.Execute(ctx, job)
	}
	recalled, err := recall(ctx, s.store, job.Text, job.Runs)
	if err != nil {
		return &machine.Outcome{Signal: machine.Error, Failure: StoreFailure(err)}
	}
	return &machine.Outcome{Recalled: recalled}
}
