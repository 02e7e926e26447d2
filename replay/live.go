package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// LiveOptions tune [Live].
type LiveOptions struct {
	// RunIdempotent lets a call that the recording lacks run for real, if its tool is idempotent and it needs no
	// approval. Toolsets are then opened.
	RunIdempotent bool
	// Budget bounds the replay further than the agent's own does. Zero sets no bound.
	Budget errand.Limits
}

// A LiveReport compares a live replay with its recording.
type LiveReport struct {
	Run      string `json:"run"`
	Recorded Result `json:"recorded"`
	Live     Result `json:"live"`
	// Left is set if the replay ended at a call that the recording lacks.
	Left *Departure `json:"left"`
	// Diff is a unified diff of their calls and answers. It is empty if they are the same.
	Diff string `json:"diff"`
	// Recording is that of the replay. It is not redacted.
	Recording *Recording `json:"-"`
}

// Same reports whether the replay made the recorded calls, in any order, and ended with the recorded answer.
func (r *LiveReport) Same() bool { return r.Diff == "" }

// A Result is how a run ended.
type Result struct {
	Status  journal.Status  `json:"status"`
	Output  string          `json:"output"`
	Failure *errand.Failure `json:"failure,omitempty"`
	// Calls are those of tools, sorted, as `lead/payer: pay {"invoice":"17"}`. A delegation has only its subagent.
	Calls []string   `json:"calls"`
	Usage chat.Usage `json:"usage"`
}

// A Departure is a call that a recording lacks.
type Departure struct {
	// Step counts in the replay's own recording.
	Step  int             `json:"step"`
	Agent string          `json:"agent"`
	Tool  string          `json:"tool"`
	Args  json.RawMessage `json:"args"`
	// Runnable says that [LiveOptions.RunIdempotent] would have let it run.
	Runnable bool `json:"runnable"`
}

func (d *Departure) Error() string {
	return fmt.Sprintf("at step %d, %s called %s with %s, which the recording lacks", d.Step, d.Agent, d.Tool, d.Args)
}

// Live runs an agent on a recording's input with its real models. A call that the same agent made in the recording,
// with the same arguments, gets the recorded decision and result, and its tool does not run. At any other the replay
// ends, unless opts let it run. opts may be nil. Nothing is stored, and nobody is notified.
func Live(ctx context.Context, agent *errand.Agent, rec *Recording, opts *LiveOptions) (*LiveReport, error) {
	opts = cmp.Or(opts, new(LiveOptions))
	recorded, calls, err := resultOf(rec)
	if err != nil {
		return nil, err
	}
	st, err := newStage(ctx, agent, rec, opts)
	if err != nil {
		return nil, err
	}
	defer st.close()
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &server{stage: st, opts: opts, calls: calls, bound: map[lane]*recordedCall{}, cancel: cancel}
	run, err := s.run(running, rec)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	report := &LiveReport{Run: rec.Start().ID, Recorded: *recorded, Left: s.left}
	if report.Recording, err = Export(ctx, st.store, run); err != nil {
		return nil, err
	}
	report.Recording.masks = rec.masks
	live, _, err := resultOf(report.Recording)
	if err != nil {
		return nil, err
	}
	report.Live = *live
	for _, e := range report.Recording.Events() {
		if s.left != nil && e.Kind == journal.CallStarted && s.leftAt == (lane{task: e.Task, call: e.Call}) {
			s.left.Step = e.Seq
		}
	}
	end := live.end()
	if s.left != nil { // for which it was cancelled
		end = "left the recording"
	}
	if was, is := recorded.describe(recorded.end()), live.describe(end); was != is {
		report.Diff = diff("recorded", "live", was, is)
	}
	return report, nil
}

func (r *Result) end() string { return string(r.Status) + ":\n" + r.Output }

func (r *Result) describe(end string) string {
	return strings.Join(append(slices.Clip(r.Calls), end), "\n")
}

// tighter returns the lower of each bound.
func tighter(own, other errand.Limits) errand.Limits {
	own.Requests = lower(cmp.Or(own.Requests, machine.DefaultTreeRequests), other.Requests)
	own.ToolCalls, own.Cost = lower(own.ToolCalls, other.ToolCalls), lower(own.Cost, other.Cost)
	own.InputTokens = lower(own.InputTokens, other.InputTokens)
	own.OutputTokens = lower(own.OutputTokens, other.OutputTokens)
	own.TotalTokens = lower(own.TotalTokens, other.TotalTokens)
	return own
}

func lower[N int | float64](own, other N) N {
	if other > 0 && (own <= 0 || other < own) {
		return other
	}
	return own
}

// A server runs a live replay on the ordinary driver, and serves its calls.
type server struct {
	*stage
	opts   *LiveOptions
	cancel func()

	mu     sync.Mutex
	calls  map[callKey][]*recordedCall // that are yet to be served, but for the last of each
	bound  map[lane]*recordedCall
	left   *Departure
	leftAt lane
}

// run starts the recording's input anew, and makes the recorded decisions until it goes no further.
func (s *server) run(ctx context.Context, rec *Recording) (id string, err error) {
	opening, err := s.opening(ctx, rec)
	if err != nil {
		return "", err
	}
	config := s.config
	config.Execute, config.OnOver = s.execute, func() {}
	m := machine.New(nil, s.rules)
	m.Start(driver.Now(), *opening)
	session, err := driver.Create(ctx, s.store, m, config)
	if err != nil {
		return "", err
	}
	for {
		state, err := session.Wait()
		if err != nil {
			return "", err
		}
		decisions := s.decide(state.Pending())
		if len(decisions) == 0 || state.Status != journal.Suspended || ctx.Err() != nil {
			return opening.Run.ID, nil
		}
		lease, state, past, err := driver.Claim(ctx, s.store, opening.Run.ID)
		if err != nil {
			return "", err
		}
		m = machine.New(state, s.rules)
		if err := errors.Join(driver.AddPast(ctx, s.store, state), m.Resume(driver.Now(), decisions)); err != nil {
			return "", errors.Join(err, lease.Release())
		}
		session = driver.Resume(ctx, s.store, lease, past, m, config)
	}
}

// opening returns what the recorded run was started with. It keeps its id, so that a new recording has the same.
func (s *server) opening(ctx context.Context, rec *Recording) (o *machine.Opening, err error) {
	events := rec.Events()
	o = &machine.Opening{Run: *rec.Start(), History: events[1].Start.Messages}
	o.Run.Fork, o.Run.Guarded = nil, nil
	if n := len(o.History); n > 0 && o.History[n-1].Role == chat.User {
		o.History, o.Prompt = o.History[:n-1], o.History[n-1]
	}
	rest := events[2:]
	for len(rest) > 0 && rest[0].Origin != nil {
		o.Carried, rest = append(o.Carried, rest[0]), rest[1:]
	}
	o.Compact = len(rest) > 0 && rest[0].Kind == journal.CompactionAsked
	if o.Run.Previous != "" {
		o.Past, err = driver.ReadPast(ctx, s.store, o.Run.Previous, 0)
	}
	return o, err
}

func (s *server) execute(ctx context.Context, job *driver.Job) *machine.Outcome {
	var served *recordedCall
	job.Replay = s.replay(job.Step, func(step *machine.Step, _ json.RawMessage) error {
		if step == job.Step { // or else it is a call of an agent that a hook runs
			served = s.find(step.Path(), laneOfStep(step), step.Tool.Name, step.Args)
		}
		switch runnable := step.Tool.Idempotent && !step.Approved; {
		case served != nil && served.settled != nil:
		case runnable && s.opts.RunIdempotent:
			return nil
		default:
			d := &Departure{Agent: step.Path(), Tool: step.Tool.Name, Args: step.Args, Runnable: runnable}
			s.leave(laneOfStep(job.Step), d)
		}
		return errServed
	})
	job.Replay.Live = true
	o := s.config.Execute(ctx, job)
	switch {
	case !errors.Is(o.Err, errServed):
		return o
	case served == nil || served.settled == nil:
		<-ctx.Done() // the run is being cancelled
		return &machine.Outcome{Signal: machine.Lost}
	}
	recorded := job.Recorded(served.settled, false).Live(served.settled)
	recorded.Args, recorded.Added = o.Args, slices.Concat(o.Added, served.added)
	return recorded
}

// leave ends the replay at the first call that the recording lacks.
func (s *server) leave(at lane, d *Departure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.left == nil {
		s.left, s.leftAt = d, at
	}
	s.cancel()
}

// find returns the recorded call that stands for a live one, or nil. One that is made more often than
// it was recorded gets the last result again.
func (s *server) find(agent string, at lane, tool string, args json.RawMessage) *recordedCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := callKey{agent, machine.Identity(tool, args)}
	if calls := s.calls[key]; s.bound[at] == nil && len(calls) > 0 {
		s.bound[at] = calls[0]
		s.calls[key] = calls[min(1, len(calls)-1):]
	}
	return s.bound[at]
}

// decide returns the decisions that the recording has for parked calls. One that it lacks ends the replay.
func (s *server) decide(pending []journal.Pending) (decisions []journal.Decision) {
	for _, p := range pending {
		at := lane{task: p.Task, call: p.Call}
		call := s.find(p.Agent, at, p.Tool, p.Args)
		if call == nil {
			s.leave(at, &Departure{Agent: p.Agent, Tool: p.Tool, Args: p.Args})
			return nil
		}
		if d := call.decision(&p); d.Verdict != "" {
			decisions = append(decisions, d)
		}
	}
	return decisions
}
