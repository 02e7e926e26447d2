package driver

import (
	"time"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// RemoteJob returns a job for a process that does not hold the step's machine. Whatever its tool
// tries to nest in itself fails with refusal.
func RemoteJob(step *machine.Step, refusal *journal.Failure) *Job {
	return &Job{Step: step, Session: &Session{nestedRefusal: refusal}}
}

// Report gives the machine an outcome that came in a letter, and records with its effects that
// the letter was read. step is nil if the run no longer waits for it.
func (s *Session) Report(letter string, step *machine.Step, o *machine.Outcome) {
	s.submit(&input{apply: func(now time.Time) {
		if step != nil {
			s.machine.Done(now, step, o)
		}
		s.machine.Acknowledge(now, letter)
	}}, false)
}

// LeaveIf is [Session.Leave], if every step in flight is idle.
func (s *Session) LeaveIf(idle func(*machine.Step) bool) {
	s.submit(&input{apply: func(now time.Time) {
		for _, step := range s.machine.InFlight() {
			if !idle(step) {
				return
			}
		}
		s.machine.Leave(now)
	}}, false)
}
