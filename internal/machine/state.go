package machine

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// State is a run as its events leave it. Only [State.Apply] changes it.
type State struct {
	Run     *journal.RunStart
	Seq     int
	Status  journal.Status
	Usage   chat.Usage
	Root    *Task
	Stop    *journal.Failure // why the run stops, until it is resumed
	stopper *Task            // the task that met Stop
	last    time.Time        // of the last event
	paused  time.Duration    // spent with no process working on the run

	tasks   map[string]*Task
	listing []*Task // of this run, oldest first, without the root
	calls   map[callKey]*call
	tickets map[string]*call // by pending id; nil once decided
	parks   []*journal.Pending
	doubts  map[string][]doubt // by the identity of the call
	working int                // tasks that hold a slot
}

type callKey struct {
	task *Task
	id   string
}

// A phase is where a task is in its loop.
type phase uint8

const (
	ready      phase = iota // to make a request
	requesting              // a request is in flight, or was when its process ended
	backingOff              // until retryAt
	calling                 // its turn has open calls
	answered                // it gave an answer, which stands unless there is more to tell it
	ended
)

// A Task is the state of one agent's work.
type Task struct {
	journal.Task // without Pending and Question, which are derived
	parent       *Task
	children     []*Task
	depth        int
	awaiter      *call  // the parent's call that its end settles
	host         *call  // the call whose tool runs it by hand
	key          string // of its input, if it is run by hand

	stint                  // what starts afresh when the task is continued
	made   []*Task         // the first task of each subagent that it made
	off    map[string]bool // disabled tools
	ids    int             // calls in its history
	unread int             // ended children of which it has not been told
	live   int             // children that have not ended
	loose  int             // live children that no call waits for
	asking []*Task         // children with a question

	own, tree load // of the task with its calls; of it and all below it
	self      load // what its phase adds to own
	listed    bool // in State.listing

	now taskNow
}

// A stint is one run of a task, from its start or continuation to its end.
type stint struct {
	began        int            // the Seq before its TaskStarted
	ending       *journal.Event // TaskEnding
	force        journal.Force
	instructions string
	limits       *journal.Limits
	spent        chat.Usage
	attempt      int // failed attempts at this request
	retryAt      time.Time
	inbox        []string
	turn         []*call
	open         int // calls of the turn without a result
	active       int // calls of the turn whose tool is running or about to be retried
	corrections  int // answers refused in a row
	retries      map[string]int
	charged      []*call        // the calls of its last turn that spent a retry
	streaks      map[string]int // failures in a row, by tool
	repeats      map[string]int
	looping      string // a tool that keeps failing in the same way
	questions    int
	question     *call
	elapsed      time.Duration
	since        time.Time // when its clock last started; zero while it stands still

	phase    phase
	prepared bool
	reserved bool // the next attempt is of a request that is already counted
	told     bool // the parent knows of its end, or of its question
}

// A callState is where a call is on its way to a result.
type callState uint8

const (
	fresh    callState = iota // to be started, or started again after a decision
	running                   // or it was when its process ended
	retrying                  // at until
	waiting                   // for what wait says
	parked
	settled
)

type call struct {
	*chat.Call
	task    *Task
	place   int       // in its turn
	attempt int       // starts so far
	retries int       // transient failures so far
	until   time.Time // its next attempt, or the end of a timed wait on the clock that State.paused corrects
	wait    *journal.Wait
	child   *Task // the task that it waits for

	pending  *journal.Pending  // its last
	decision *journal.Decision // on pending, until it is acted on
	agreed   json.RawMessage   // the arguments that were approved

	outer *call
	key   string // of a nested call
	inner []*call
	runs  []*Task // run by hand in its tool

	result  *chat.Result
	effect  *journal.Effect
	failure *journal.Failure

	state    callState
	approved bool
	edited   bool
	doubted  bool // when its last attempt began, the same call had been lost with its effect unknown
	load     load
	now      callNow
}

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
	if works := t.own.work > 0; works != worked && t.parent != nil {
		s.working += count(works) - count(worked)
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
	s.shift(c.task, &c.load, loadOf(c.state == fresh && c.outer == nil || c.isActive(), c.isActive() && !c.hosting(), c.state == parked))
}

// Resumable reports whether the run has yet to end for good.
func (s *State) Resumable() bool { return s.Root != nil && s.Root.phase != ended }

// Pending returns the parked calls, by task and then in call order, whichever parked first.
func (s *State) Pending() []journal.Pending { return s.pendingIn(func(*call) bool { return true }) }

func (s *State) pendingIn(within func(*call) bool) (pending []journal.Pending) {
	var calls []*call
	for _, p := range s.parks {
		if c := s.tickets[p.ID]; c != nil && within(c) {
			calls = append(calls, c)
		}
	}
	slices.SortStableFunc(calls, func(a, b *call) int {
		return cmp.Or(a.task.began-b.task.began, a.outermost().place-b.outermost().place)
	})
	pending = slices.Grow(pending, len(calls))
	for _, c := range calls {
		pending = append(pending, *c.pending)
	}
	return pending
}

// Tasks describes the tasks under the root, oldest first.
func (s *State) Tasks() []journal.Task {
	failed := map[*Task]bool{}
	for t := s.stopper; t != nil; t = t.parent {
		failed[t] = true
	}
	tasks := make([]journal.Task, len(s.listing))
	for i, t := range s.listing {
		if tasks[i] = t.Describe(); failed[t] {
			tasks[i].Status, tasks[i].Failure = journal.Failed, s.Stop
		}
	}
	return tasks
}

// Describe returns the task as it stands. Its history has the results of an open turn so far.
func (t *Task) Describe() journal.Task {
	d := t.Task
	d.Messages = slices.Clip(d.Messages)
	if m := t.results(); len(m.Parts) > 0 {
		d.Messages = append(d.Messages, m)
	}
	if t.question != nil {
		d.Question = t.question.wait.Question
	}
	if t.own.parked > 0 {
		t.eachOpen(func(c *call) {
			if c.state == parked {
				d.Pending = append(d.Pending, *c.pending)
			}
		})
	}
	return d
}

// results returns the results of the open turn so far, in call order.
func (t *Task) results() chat.Message {
	m := chat.Message{Role: chat.Tool, Parts: make([]chat.Part, 0, len(t.turn))}
	for _, c := range t.turn {
		if c.result != nil {
			m.Parts = append(m.Parts, chat.Part{Kind: chat.KindResult, Result: c.result})
		}
	}
	return m
}

// eachOpen visits the calls that have no result, nested ones before the call they are in.
func (t *Task) eachOpen(visit func(*call)) { eachOpen(t.turn, visit) }

func eachOpen(calls []*call, visit func(*call)) {
	for _, c := range calls {
		if c.state != settled {
			eachOpen(c.inner, visit)
		}
		if c.state != settled {
			visit(c)
		}
	}
}

// Earlier returns what a run that continues this one takes over.
func (s *State) Earlier() *journal.Earlier {
	e := &journal.Earlier{Run: s.Run.ID}
	for _, t := range s.Root.children {
		if t.host == nil {
			e.Tasks = append(e.Tasks, t.Describe())
		}
	}
	for identity, doubts := range s.doubts {
		e.Doubts = append(e.Doubts, slices.Repeat([]string{identity}, len(doubts))...)
	}
	slices.Sort(e.Doubts)
	return e
}

// Failure returns why the run failed, was cancelled or stopped, or nil.
func (s *State) Failure() *journal.Failure { return cmp.Or(s.Root.Failure, s.Stop) }
