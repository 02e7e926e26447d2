package machine

import (
	"slices"
)

// A load counts what is going on in a call, a task or a tree.
type load struct {
	busy   int32 // things that can advance by themselves
	work   int32 // things that need a slot
	parked int32
}

func loadOf(busy, work, parked bool) load {
	return load{int32(count(busy)), int32(count(work)), int32(count(parked))}
}

func (l *load) add(sign int32, d load) {
	l.busy += sign * d.busy
	l.work += sign * d.work
	l.parked += sign * d.parked
}

// shift replaces a part of t's load, held in *part, with now.
func (s *State) shift(t *Task, part *load, now load) {
	d := now
	d.add(-1, *part)
	if *part = now; d == (load{}) {
		return
	}
	worked := t.own.work > 0
	t.own.add(1, d)
	if works := t.own.work > 0; works != worked {
		for up := t.parent; up != nil; up = up.parent {
			if up.share != nil {
				up.share.working += count(works) - count(worked)
			}
		}
	}
	for ; t != nil; t = t.parent {
		if t.tree.add(1, d); t.host != nil {
			d.busy = 0 // what is nested advances only while its tool runs, which is counted itself
		}
	}
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (s *State) setPhase(t *Task, p phase) {
	t.phase = p
	works := p == requesting || p == backingOff
	s.shift(t, &t.self, loadOf(works || p == ready, works, false))
}

func (c *call) isActive() bool { return c.outer == nil && (c.state == running || c.state == retrying) }

func (s *State) setState(c *call, state callState) {
	c.task.active -= count(c.isActive())
	c.state = state
	c.task.active += count(c.isActive())
	s.reload(c)
}

// hosting reports whether the call's tool is running an agent by hand. Like any waiting
// parent, it then holds no slot.
func (c *call) hosting() bool {
	return slices.ContainsFunc(c.runs, func(t *Task) bool { return t.phase != ended })
}

func (s *State) reload(c *call) {
	s.shift(c.task, &c.load, loadOf(c.state == fresh && c.outer == nil && !c.now.held || c.isActive(), c.isActive() && !c.hosting(), c.state == parked))
}
