package replay

import (
	"cmp"
	"context"
	"slices"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

// A Party is who hears of a fault.
type Party string

// The parties.
const (
	Nobody   Party = "nobody"   // errand deals with it, or nothing does
	Model    Party = "model"    // that of the step's agent
	Parent   Party = "parent"   // the model of an agent above
	Function Party = "function" // that of a plan, as an error
	Person   Party = "person"   // who is asked for a decision
	Caller   Party = "caller"   // the program that started the run
	Unheard  Party = "unknown"
)

// A Fate is what a fault does to its run.
type Fate string

// The fates, from worst to best.
const (
	Ends     Fate = "ends"     // for good, with an error
	Hangs    Fate = "hangs"    // until it is cancelled
	Stops    Fate = "stops"    // with an error, and can be resumed once that is mended
	Unknown  Fate = "unknown"  // the recording cannot say
	Suspends Fate = "suspends" // for a decision
	GoesOn   Fate = "goes on"
)

var fates = []Fate{Ends, Hangs, Stops, Unknown, Suspends, GoesOn}

// A Finding says what would happen if one step failed in one way.
type Finding struct {
	Step  int    `json:"step"`
	Agent string `json:"agent"` // a path, as "lead/payer"
	Tool  string `json:"tool"`  // empty for a request
	Fault Fault  `json:"fault"`

	HeardBy Party `json:"heard_by"`
	// Listener is the agent whose model or function hears of it, and Told the words in which that or the caller does.
	Listener string `json:"listener"`
	Told     string `json:"told"`
	Run      Fate   `json:"run"`
	// Repeated are the calls whose tools may have done their work, and run again, as "lead/payer: pay".
	Repeated []string `json:"repeated"`
	// Lost are the calls and tasks that were at work, and end with no result.
	Lost []string `json:"lost"`
	// Note says what else happens, or where the recording can say no more.
	Note string `json:"note"`
	// Setting is what would change the finding.
	Setting string `json:"setting"`
}

// Drill replays a recording once for each step and each [Fault] that the step can have, until somebody hears of
// that or it has passed. It calls no model and no tool's body. Besides what runs in a replay, OnToolError hooks
// are given its errors. The run is taken to have a store. Work that is nested in a tool is not drilled.
//
// The findings are in order of their steps. If the recording no longer replays, the error is a [*Difference].
func Drill(ctx context.Context, agent *errand.Agent, rec *Recording) ([]Finding, error) {
	p, err := newPlayer(ctx, agent, rec)
	if err != nil {
		return nil, err
	}
	defer p.close()
	if err := p.playAll(ctx); err != nil {
		return nil, err
	}
	d := newDrill(p)
	findings := []Finding{}
	for at := range p.tape {
		for _, t := range d.trialsAt(at) {
			if err := t.run(ctx); err != nil {
				return nil, err
			}
			t.Setting = t.setting()
			findings = append(findings, t.Finding)
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Step - b.Step })
	return findings, nil
}

// A drill is what the trials of one recording share.
type drill struct {
	*player
	heard  map[heard]bool            // all that the recorded models were told
	tools  map[lane]string           // of each call
	parked map[string]*journal.Event // the step that led to each request for approval, by its id
}

// heard is a result in a call's lane, or a message in a task's.
type heard struct {
	lane
	text string
}

func heardIn(e *journal.Event) (_ heard, ok bool) {
	switch l := (lane{task: e.Task, call: e.Call}); e.Kind {
	case journal.CallSettled:
		return heard{l, e.Result.Text}, true
	case journal.TaskTold:
		return heard{l, e.Text}, true
	case journal.Compacted:
		return heard{l, e.Compaction.Summary}, true
	}
	return heard{}, false
}

func newDrill(p *player) *drill {
	d := &drill{player: p, heard: map[heard]bool{}, tools: map[lane]string{}, parked: map[string]*journal.Event{}}
	started := map[lane]*journal.Event{}
	for i := range p.events {
		e := &p.events[i]
		if h, ok := heardIn(e); ok {
			d.heard[h] = true
		}
		switch l := (lane{task: e.Task, call: e.Call}); {
		case e.Kind == journal.Replied:
			for _, c := range e.Reply.Message().Calls() {
				d.tools[lane{task: e.Task, call: c.ID}] = c.Name
			}
		case e.Nested != nil:
			d.tools[l] = e.Nested.Tool
		case e.Kind == journal.CallStarted:
			started[l] = e
		case e.Kind == journal.CallParked && !p.isNested(e) && started[l] != nil:
			d.parked[e.Pending.ID] = started[l]
		}
	}
	return d
}

// trialsAt returns the trials that leave the tape at one of its moves.
func (d *drill) trialsAt(at int) (trials []*trial) {
	mv := &d.tape[at]
	for _, fault := range faultsOf(mv, mv.lane.task != journal.Root) {
		trials = append(trials, d.newTrial(at, &d.events[mv.step-1], fault))
	}
	for _, decision := range mv.order.Decisions {
		if step := d.parked[decision.ID]; step != nil && decision.Verdict == journal.Approve {
			t := d.newTrial(at, step, Denial)
			t.denied = decision.ID
			trials = append(trials, t)
		}
	}
	return trials
}

// A Group is findings that are alike but for their steps and faults.
type Group struct {
	Finding         // the first
	Faults  []Fault `json:"faults"`
	Steps   []int   `json:"steps"`
}

// Grouped returns findings in groups, the worst first.
func Grouped(findings []Finding) []Group {
	type likeness struct {
		agent, tool, listener, setting, note string
		heardBy                              Party
		run                                  Fate
		repeats, loses                       bool
	}
	var groups []Group
	places := map[likeness]int{}
	for _, f := range findings {
		like := likeness{
			f.Agent, f.Tool, f.Listener, f.Setting, f.Note, f.HeardBy, f.Run, len(f.Repeated) > 0, len(f.Lost) > 0,
		}
		if _, ok := places[like]; !ok {
			places[like] = len(groups)
			groups = append(groups, Group{Finding: f})
		}
		g := &groups[places[like]]
		if !slices.Contains(g.Faults, f.Fault) {
			g.Faults = append(g.Faults, f.Fault)
		}
		if n := len(g.Steps); n == 0 || g.Steps[n-1] != f.Step {
			g.Steps = append(g.Steps, f.Step)
		}
	}
	parties := []Party{Caller, Function, Unheard, Person, Parent, Model, Nobody}
	slices.SortStableFunc(groups, func(a, b Group) int {
		return cmp.Or(slices.Index(fates, a.Run)-slices.Index(fates, b.Run),
			min(len(b.Lost), 1)-min(len(a.Lost), 1), min(len(b.Repeated), 1)-min(len(a.Repeated), 1),
			slices.Index(parties, a.HeardBy)-slices.Index(parties, b.HeardBy))
	})
	return groups
}
