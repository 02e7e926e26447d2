// Package stats adds up the failures and the cost of stored runs, by agent and by tool.
package stats

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A Report covers the runs that match a filter. It holds real errors, so it is for operators.
type Report struct {
	Table
	// Periods divide the same figures by when each thing happened, oldest first. Idle ones are left out.
	Periods []Period `json:"periods,omitempty"`
	// Unread are the runs whose journals are damaged or too new, and which no figure includes.
	Unread []string `json:"unread,omitempty"`
}

// A Period is the figures from Start to the next period. A run counts in that of its first event.
type Period struct {
	Start time.Time `json:"start"`
	Table
}

// A Table has its agents and tools with the most failures first.
type Table struct {
	Runs     int                    `json:"runs"`
	Statuses map[journal.Status]int `json:"statuses"` // of those runs
	Usage    chat.Usage             `json:"usage"`
	Agents   []Agent                `json:"agents"`
	Tools    []Tool                 `json:"tools"`
}

// An Agent is the figures of one place in a tree of agents.
type Agent struct {
	Agent string `json:"agent"` // a path, as "lead/payer"
	Tasks int    `json:"tasks"`
	// Failed counts the tasks that failed, and the times that one met an error which stopped its run.
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
	// FailedRequests counts the attempts at requests that failed, whether or not a retry then succeeded.
	FailedRequests int        `json:"failed_requests"`
	Compactions    int        `json:"compactions"`
	Usage          chat.Usage `json:"usage"` // its own, without its subagents'
	LastError      string     `json:"last_error,omitempty"`

	errorAt time.Time
}

// A Tool is the figures of one agent's calls of a tool.
type Tool struct {
	Agent string `json:"agent"`
	Tool  string `json:"tool"`
	// Calls counts those that have their outcome.
	Calls       int `json:"calls"`
	Failed      int `json:"failed"`
	Denied      int `json:"denied"`
	Interrupted int `json:"interrupted"`
	Retries     int `json:"retries"` // after transient failures
	// Seconds adds up how long the last attempt of each call took, if it ran.
	Seconds   float64 `json:"seconds"`
	LastError string  `json:"last_error,omitempty"`

	errorAt time.Time
}

// Read reads the journal of each run that matches the filter. If period is positive, the report is also divided
// into periods of that length, as by [time.Time.Truncate], so that days are those of UTC.
//
// What a fork or a later turn has copied counts only in the run where it happened.
func Read(ctx context.Context, store journal.Store, filter journal.Filter, period time.Duration) (*Report, error) {
	runs, err := store.List(ctx, filter)
	if err != nil {
		return nil, err
	}
	report, c := new(Report), counter{period: period, total: newTally(), periods: map[time.Time]*tally{}}
	for i := range runs {
		events, err := store.Events(ctx, runs[i].Run, 0)
		if err == nil {
			err = c.addRun(&runs[i], events)
		}
		switch {
		case errors.Is(err, journal.ErrDamaged), errors.Is(err, journal.ErrNewer):
			report.Unread = append(report.Unread, runs[i].Run)
		case err != nil && !errors.Is(err, journal.ErrNotFound): // or else it has been removed since
			return nil, err
		}
	}
	report.Table = c.total.table()
	for _, start := range slices.SortedFunc(maps.Keys(c.periods), time.Time.Compare) {
		report.Periods = append(report.Periods, Period{start, c.periods[start].table()})
	}
	return report, nil
}

// table puts the rows in order.
func (t *tally) table() Table {
	table := Table{Runs: t.runs, Statuses: t.statuses, Agents: []Agent{}, Tools: []Tool{}}
	for _, a := range t.agents {
		table.Agents = append(table.Agents, *a)
	}
	for _, tool := range t.tools {
		table.Tools = append(table.Tools, *tool)
	}
	slices.SortFunc(table.Agents, func(a, b Agent) int {
		return cmp.Or(b.Failed-a.Failed, cmp.Compare(b.Usage.Cost, a.Usage.Cost), cmp.Compare(a.Agent, b.Agent))
	})
	slices.SortFunc(table.Tools, func(a, b Tool) int {
		return cmp.Or(b.Failed+b.Interrupted-a.Failed-a.Interrupted, b.Calls-a.Calls,
			cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Tool, b.Tool))
	})
	for _, a := range table.Agents {
		table.Usage.Add(a.Usage)
	}
	return table
}
