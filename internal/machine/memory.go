package machine

import (
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// taskMemory is what the machine knows of a task beyond its events. A restart loses it.
type taskMemory struct {
	scope  *Scope
	step   *Step          // in flight
	caller *NestedRequest // of the tool that waits for it, if it is nested
	item   *NestedRequest // of its batch, if that is open
	view   *view          // of its history, as its model is sent it
	memo   *chat.Memo

	dirty       bool // it is in Machine.dirtyTasks
	staleStatus bool // it is in Machine.staleStatus
	queued      bool // it is in Machine.slotQueue

	ready   []*call // to be started, in order
	alone   *call   // the last that was started of those that run alone
	held    []*call // behind an earlier call that runs alone
	waiters []*call // its calls of wait_tasks

	retryTimer, deadline alarm
}

// callMemory is what the machine knows of a call beyond its events. A restart loses it.
type callMemory struct {
	step   *Step // in flight
	tool   *Tool
	caller *NestedRequest   // of the tool that waits for it, if it is nested
	err    error            // what its tool returned, if it is nested
	asked  *journal.Pending // what the approver was asked about
	timer  alarm
	notice notice

	nesting *nesting // of its last attempt, whose work may outlast it

	// These are recorded with its result.
	public string            // the result's text for end users, if that differs
	notes  map[string]string // what its tool noted
	ran    bool              // its body has done its work, and is not idempotent

	dirty bool // it is in Machine.dirtyCalls
	ready bool // it is in taskMemory.ready
	held  bool // it is in taskMemory.held
	again bool // it starts again although it is stalled, to bring the settings of an agent that it runs
	valid bool // its arguments are known to match its tool's schema
}
