package machine

import "slices"

// A doubt is a call that was lost in flight, and so may have taken effect.
type doubt struct {
	task *Task
	seq  int // when it was found to be lost
}

// doubtAbout returns the index of a doubt that c would repeat, or -1. The same call is a repeat
// in the task that made it, in any above that, and in any that began later, as when the work is
// delegated again. In a task that was already working beside it, it is that task's own.
func (s *State) doubtAbout(c *call) int {
	if len(s.doubts) == 0 {
		return -1
	}
	doubts := s.doubts[c.identity()]
	if own := slices.IndexFunc(doubts, func(d doubt) bool { return d.task == c.task }); own >= 0 {
		return own
	}
	return slices.IndexFunc(doubts, func(d doubt) bool { return d.task.under(c.task) || c.task.began > d.seq })
}

// resolve forgets the doubt that an approved call has put to rest.
func (s *State) resolve(c *call) {
	if i := s.doubtAbout(c); i >= 0 {
		identity := c.identity()
		s.doubts[identity] = slices.Delete(s.doubts[identity], i, i+1)
	}
}
