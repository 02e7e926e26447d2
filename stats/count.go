package stats

import (
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// A counter adds each run to the total, and each of its events to a period.
type counter struct {
	period  time.Duration
	total   *tally
	periods map[time.Time]*tally
}

// A tally is a [Table] in the making.
type tally struct {
	runs     int
	statuses map[journal.Status]int
	agents   map[string]*Agent
	tools    map[[2]string]*Tool // by agent and name
}

func newTally() *tally {
	return &tally{statuses: map[journal.Status]int{}, agents: map[string]*Agent{}, tools: map[[2]string]*Tool{}}
}

// A fact is an event, with what the run's tree knew of it.
type fact struct {
	*journal.Event
	agent, tool string
	usage       chat.Usage // that it added
	took        time.Duration
}

// addRun counts a run, or nothing if its journal does not fold.
func (c *counter) addRun(run *journal.Summary, events []journal.Event) error {
	facts, err := factsOf(events)
	if err != nil || len(facts) == 0 && events[0].Run.Fork != nil {
		return err
	}
	c.each(run.Created, func(t *tally) {
		t.runs++
		t.statuses[run.Status]++
	})
	for i := range facts {
		c.each(facts[i].Time, func(t *tally) { t.add(&facts[i]) })
	}
	return nil
}

// each calls count with the tallies that cover a time.
func (c *counter) each(at time.Time, count func(*tally)) {
	count(c.total)
	if c.period <= 0 {
		return
	}
	start := at.UTC().Truncate(c.period)
	if c.periods[start] == nil {
		c.periods[start] = newTally()
	}
	count(c.periods[start])
}

// factsOf returns what is new in a journal.
func factsOf(events []journal.Event) (facts []fact, err error) {
	var run tree.Tree
	for i := range events {
		f := fact{Event: &events[i]}
		before := run.Usage()
		if call := run.Call(f.Task, f.Call); call != nil {
			f.tool = call.Name
			if call.Status == journal.Running {
				f.took = f.Time.Sub(call.Began)
			}
		}
		if _, err := run.Apply(f.Event); err != nil {
			return nil, err
		}
		task, fork := run.Task(f.Task), run.Run.Fork
		if task == nil || task.Plan && f.Call == journal.Function || f.Origin != nil || fork != nil && f.Seq <= fork.Copied {
			continue
		}
		f.agent, f.usage = task.Path, f.Tokens()
		f.usage.Requests = run.Usage().Requests - before.Requests
		f.usage.ToolCalls = run.Usage().ToolCalls - before.ToolCalls
		facts = append(facts, f)
	}
	if run.Root == nil {
		return nil, journal.ErrDamaged
	}
	return facts, nil
}

func (t *tally) add(f *fact) {
	a := t.agents[f.agent]
	if a == nil {
		a = &Agent{Agent: f.agent}
		t.agents[f.agent] = a
	}
	a.add(f)
	if f.Kind != journal.CallSettled && f.Kind != journal.CallRetrying {
		return
	}
	key := [2]string{f.agent, f.tool}
	if t.tools[key] == nil {
		t.tools[key] = &Tool{Agent: f.agent, Tool: f.tool}
	}
	t.tools[key].add(f)
}

func (a *Agent) add(f *fact) {
	a.Usage.Add(f.usage)
	failed := f.Failure != nil && f.Failure.Kind != journal.Cancellation
	switch {
	case f.Kind == journal.TaskStarted:
		a.Tasks++
	case f.Kind == journal.Compacted:
		a.Compactions++
	case f.Kind == journal.TaskEnded && f.Status == journal.Cancelled:
		a.Cancelled++
	case failed && (f.Kind == journal.TaskEnded || f.Kind == journal.RunStopping):
		a.Failed++
		keepLatest(&a.LastError, &a.errorAt, f.Failure.Message, f.Time)
	case failed && f.Call == "" && f.Kind != journal.TaskEnding:
		a.FailedRequests++
		keepLatest(&a.LastError, &a.errorAt, f.Failure.Message, f.Time)
	}
}

func (t *Tool) add(f *fact) {
	if f.Kind == journal.CallRetrying {
		t.Retries++
		return
	}
	t.Calls++
	t.Seconds += f.took.Seconds()
	switch f.Result.Outcome {
	case chat.Denied:
		t.Denied++
		return
	case chat.Failed:
		t.Failed++
	case chat.Interrupted:
		t.Interrupted++
	default:
		return
	}
	text := f.Result.Text
	if f.Failure != nil {
		text = f.Failure.Message
	}
	keepLatest(&t.LastError, &t.errorAt, text, f.Time)
}

// maxError is the most bytes of an error that a row keeps.
const maxError = 1000

func keepLatest(kept *string, keptAt *time.Time, text string, at time.Time) {
	if at.Before(*keptAt) {
		return
	}
	if len(text) > maxError {
		text = strings.ToValidUTF8(text[:maxError], "") + "…"
	}
	*kept, *keptAt = text, at
}
