package machine

import (
	"encoding/json"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// State is a run as its events leave it. [State.Apply] changes it, apart from what it is given of earlier
// turns (past.go) and what the machine keeps beside it without recording it (memory.go).
type State struct {
	Run         *journal.RunStart
	Seq         int
	Status      journal.Status
	Root        *Task
	Stop        *journal.Failure // why the run stops, until it is resumed
	stoppedBy   *Task            // the task that met Stop
	lastEventAt time.Time
	timeStopped time.Duration // spent with no process working on the run

	Created time.Time
	pastState
	handingOver bool                      // to the next turn
	tookOver    bool                      // calls or tasks from the last
	windows     map[string]int            // that overflows have shown, by [Task.windowKey]
	pieces      map[string]*journal.Piece // the setups and messages of requests that the conversation has stored

	added []journal.AddedTool // by toolsets, oldest first

	tasks          map[string]*Task
	subagentTasks  []*Task // of this run, oldest first, without the root
	calls          map[callKey]*call
	byPendingID    map[string]*call  // nil once it is decided
	grants         []grant           // in force
	keyed          map[callKey]*call // those that plans made with a key, by the outermost plan
	everParked     []*journal.Pending
	unknownEffects map[string][]*unknownEffect // by a digest of the call's tool and arguments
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
	assignment   // what starts afresh when the task is continued

	parent   *Task
	children []*Task
	depth    int     // how many models and tools it is below
	awaiter  *call   // the parent's call that its end settles
	host     *call   // the call whose tool runs it, if it is nested
	key      string  // identifies its input, if it is nested
	detached []*call // the root's, whose placeholders are in its history
	unheard  []*call // those of them that have ended since its last request
	share    *share  // of the budget, if it has one

	function      *call // if it is a plan
	hostAttempt   int   // in which it began, if it is nested
	carried       bool  // its events so far are a copy of the last turn's
	listed        bool  // it is in State.subagentTasks
	retryable     bool  // it has ended, and is reopened when its host asks for it again
	reopened      bool  // it has been, at some time
	counted       bool  // it has failed, and that counts among the run's failures
	unsentFailure bool  // its last message has the result of a call that failed or was cut short

	madeAgents    []*Task // the first task of each subagent that its model made
	disabledTools map[string]bool
	unsureCalls   map[string]bool // by id: an attempt at each may have taken effect without succeeding
	nestedTools   map[string]bool // those that its own tools have called, with an effect
	addedOffered  int             // how many of State.added there were at its last request
	callCount     int             // in its history
	notes         Notes

	liveChildren int     // that have not ended
	unawaited    int     // live children that no call waits for
	unread       int     // ended children of which it has not been told
	asking       []*Task // children with a question

	historyUnloaded bool     // the history that it has from earlier turns has not been read
	earlierRuns     []string // that hold that history
	earlierCount    int      // how many of its messages are from there
	copiedCount     int      // how many are a copy of a run in another store

	view         journal.View
	inherited    journal.View // as earlier turns left it
	firstSetup   string       // of its requests in this run
	firstSetupAt int          // the position at which that was sent

	phaseLoad load // what its phase adds to ownLoad
	ownLoad   load // of the task with its calls
	treeLoad  load // of the task and all below it

	mem taskMemory // not journaled
}

// An assignment is a task's work from its start, or from when it is continued, to its end.
type assignment struct {
	startSeq int // the Seq before its TaskStarted
	phase    phase
	ending   *journal.Event // its first TaskEnding
	force    journal.Force  // the greatest with which it is being ended
	untaken  string         // a whole answer that it had given when it was ended, which stands if it is reopened
	reported bool           // the parent knows of its end, or of its question

	prepared       bool // its instructions and limits have been computed
	instructions   string
	limits         *journal.Limits
	limitsOutdated bool
	spent          chat.Usage
	elapsed        time.Duration // towards its timeout, before clockStarted
	clockStarted   time.Time     // zero while its clock stands still

	openedAt   int           // the position after the messages with which it began
	due        journal.Cause // of a compaction that its next request must wait for
	summary    *summary
	overflows  int  // of its next request
	maxRequest int  // in tokens, for that request, once it has overflowed
	compacted  bool // since its last reply

	pendingTexts   []string // for its next request
	pendingWords   bool     // a user or its parent wrote one of them
	requestCounted bool     // the next attempt is of a request that is already counted
	failedAttempts int      // at this request
	retryAt        time.Time
	corrections    int // answers that were refused in a row

	replyCalls  []*call // of its last reply, until all have results
	openCalls   int     // of those, that have no result
	activeCalls int     // of those, whose tool is running or about to be retried

	retriesSpent   map[string]int // by the key of each retry budget
	lastRetried    []*call        // the calls of its last reply that spent one
	failureStreaks map[string]int // failures in a row, by tool
	sameFailures   map[string]int // how often each call has failed with the same arguments and text
	looping        string         // a tool that keeps failing in the same way

	questions int   // that it has asked its parent
	question  *call // that waits for an answer
}

// A callState is where a call is on its way to a result.
type callState uint8

const (
	unstarted callState = iota // to be started, or started again after a decision
	running                    // or it was when its process ended
	retrying                   // at retryAt
	waiting                    // for what wait says
	parked
	settled
)

// A call is the state of one use of a tool, or of a plan's function.
type call struct {
	*chat.Call
	task             *Task
	place            int // among the calls of its reply
	attempt          int // starts so far
	transientRetries int
	retryAt          time.Time
	waitDeadline     time.Time // of a timed wait, once State.timeStopped is added to it
	wait             *journal.Wait
	child            *Task // the task that it waits for

	pending  *journal.Pending  // its last
	decision *journal.Decision // on pending, until it is acted on
	agreed   json.RawMessage   // the arguments that were approved
	preview  *journal.Preview  // on which they were, until its body has begun
	subject  *journal.Subject  // likewise, or that a grant covered
	answer   *Answer           // to its last question

	origin   *journal.Origin // if it was made in an earlier turn
	detached bool            // it is one of [Task.detached]

	outer *call   // whose tool made it, if it is nested
	key   string  // by which its host finds a nested call again
	inner []*call // that its tool has made
	runs  []*Task // the nested agents that its tool runs
	live  int32   // how many of those have not ended

	retryable bool // it has failed, and is reopened when its host asks for it again
	reopened  bool // it has been, at some time
	counted   bool // it has failed, and that counts among the run's failures
	woken     bool // it is a function, and something in it has changed since its last attempt began

	result  *chat.Result
	effect  *journal.Effect
	failure *journal.Failure

	state    callState
	approved bool
	granted  bool // by a grant, which is no approval
	waived   bool // see [journal.Event.Waived]
	ran      bool // see [journal.Event.Ran]
	notified bool // of pending
	toNotify bool // there was a host to tell when it parked
	changed  bool // a person has edited its arguments at some time
	edited   bool // the last decision did so
	repeats  bool // when its last attempt began, the same call had been interrupted with its effect unknown
	load     load
	mem      callMemory // not journaled
}
