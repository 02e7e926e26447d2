package driver

import (
	"errors"

	"github.com/errand-go/errand/journal"
)

// postLate leaves the outcomes that a broken session could not record in the run's inbox, for its next owner.
func (s *Session) postLate(batch []input) {
	for i := range batch {
		if in := &batch[i]; in.step != nil {
			if letter, ok := in.step.LateLetter(in.outcome); ok {
				s.late = append(s.late, letter)
			}
		}
	}
	for len(s.late) > 0 && s.postOne(s.late[0]) == nil {
		s.late = s.late[1:]
	}
}

// postOne is patient only after a takeover. Any other store has had its time to come back.
func (s *Session) postOne(letter journal.Letter) error {
	if errors.Is(s.storeErr, journal.ErrLost) {
		return post(s.ctx, s.store, s.RunID(), letter)
	}
	return s.store.Post(s.ctx, s.RunID(), letter)
}

// logLate names the finished calls that the store never heard of, so that an operator can say that they did happen.
func (s *Session) logLate() {
	for _, letter := range s.late {
		late := letter.Late
		s.config.Logger.ErrorContext(s.ctx, "a call finished, but the store could not take its result",
			"run", s.RunID(), "task", late.Task, "call", late.Call, "tool", late.Result.Name, "outcome", late.Result.Outcome)
	}
}
