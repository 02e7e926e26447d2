package machine

import (
	"encoding/json"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// State is a run as its events leave it. Only [State.Apply] changes it.
type State struct {
	Run     *journal.RunStart
	Seq     int
	Status  journal.Status
	Root    *Task
	Stop    *journal.Failure // why the run stops, until it is resumed
	stopper *Task            // the task that met Stop
	last    time.Time        // of the last event
	paused  time.Duration    // spent with no process working on the run

	Created time.Time
	hasPast bool
	pieces  map[string]*journal.Piece // that the conversation has stored

	tasks   map[string]*Task
	listing []*Task // of this run, oldest first, without the root
	calls   map[callKey]*call
	tickets map[string]*call // by pending id; nil once decided
	parks   []*journal.Pending
	unknown map[string][]*unknownEffect // by the identity of the call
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

	notes Notes

	inStore     bool     // the history that it has from earlier turns has not been read
	earlierRuns []string // that hold that history
	recalled    int      // how many of its messages are from there

	own, tree load   // of the task with its calls; of it and all below it
	self      load   // what its phase adds to own
	listed    bool   // in State.listing
	share     *share // of the budget, if it has one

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
	outdated bool // its limits are to be computed again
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
	repeats  bool // when its last attempt began, the same call had been interrupted with its effect unknown
	load     load
	now      callNow
}
