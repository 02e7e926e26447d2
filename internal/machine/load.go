package machine

// A load counts what is going on in a call, a task or a tree. It is kept up to date with each event,
// so that whether a task is stalled, or holds a slot, is known without walking its tree.
type load struct {
	busy   int32 // requests and calls that can advance without a decision
	work   int32 // those of them that need a slot
	parked int32
}

func loadOf(busy, work, parked bool) load {
	return load{int32(oneIf(busy)), int32(oneIf(work)), int32(oneIf(parked))}
}

func (l *load) add(sign int32, d load) {
	l.busy += sign * d.busy
	l.work += sign * d.work
	l.parked += sign * d.parked
}

// replaceLoad replaces a part of t's load, held in *part, with now.
func (s *State) replaceLoad(t *Task, part *load, now load) {
	d := now
	d.add(-1, *part)
	*part = now
	if d == (load{}) {
		return
	}
	worked := t.ownLoad.work > 0
	t.ownLoad.add(1, d)
	if works := t.ownLoad.work > 0; works != worked {
		for up := t.parent; up != nil; up = up.parent {
			if up.share != nil {
				up.share.working += oneIf(works) - oneIf(worked)
			}
		}
	}
	for ; t != nil; t = t.parent {
		t.treeLoad.add(1, d)
		if t.host != nil {
			d.busy = 0 // what is nested advances only while its tool runs, which is counted itself
		}
	}
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (s *State) setPhase(t *Task, p phase) {
	if p == requesting && t.phase != requesting { // a request that was lost is sent again as it was
		t.addedOffered, t.unsentFailure = len(s.added), false
	}
	t.phase = p
	works := p == requesting || p == backingOff
	s.replaceLoad(t, &t.phaseLoad, loadOf(works || p == ready, works, false))
}

func (c *call) isActive() bool { return c.outer == nil && (c.state == running || c.state == retrying) }

func (s *State) setState(c *call, state callState) {
	c.task.activeCalls -= oneIf(c.isActive())
	c.state = state
	c.task.activeCalls += oneIf(c.isActive())
	s.updateLoad(c)
}

// runsAgent reports whether the call's tool is running a nested agent. Like any waiting
// parent, it then holds no slot.
func (c *call) runsAgent() bool { return c.live > 0 }

func (s *State) updateLoad(c *call) {
	aboutToStart := c.state == unstarted && c.outer == nil && !c.mem.held
	needsSlot := c.isActive() && !c.runsAgent() && !c.isFunction()
	s.replaceLoad(c.task, &c.load, loadOf(aboutToStart || c.isActive(), needsSlot, c.state == parked))
}
