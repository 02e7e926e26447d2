package replay

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A flight is a step whose code has run, and that waits for the point at which the recording has it end.
type flight struct {
	move
	// change is what hooks made of its request, if they are taken as recorded.
	change     *journal.Event
	difference error
}

// launch runs a step's code as far as its model or its tool's body, and takes the rest from the recording.
func (p *player) launch(ctx context.Context, s *machine.Step) *flight {
	l := laneOfStep(s)
	f := &flight{move: move{kind: done, lane: l, op: s.Op, outcome: lost}}
	end := p.head(l)
	if s.IsFunction() {
		p.startFunction(ctx, s)
	}
	switch {
	case reads(s.Op):
		f.outcome = nil
		return f
	case s.Op == machine.Prepare:
		f.outcome = p.prepare(ctx, s)
		return f
	case s.Op == machine.BeforeTask && (end < 0 || p.events[end].Kind == journal.CallStarted):
		f.outcome = p.checkDelegation(ctx, s)
		return f
	case end < 0:
		return f
	}
	f.step = p.stepOf(p.lanes[l][max(p.heads[l]-1, 0)])
	f.outcome = s.Recorded(&p.events[end], p.stops[end])
	switch {
	case f.outcome.Signal == machine.Lost, s.Op == machine.AfterTask, s.IsFunction():
		p.takeChange(f, end)
	case s.Op == machine.Request:
		p.request(ctx, s, f, end)
	default:
		p.call(ctx, s, f, end)
	}
	return f
}

// land ends the step that is in flight in a lane, if there is one.
func (p *player) land(ctx context.Context, l lane) error {
	s, f := p.step(l), p.flights[l]
	switch {
	case s == nil:
		return nil
	case s.IsFunction():
		return p.finish(ctx, f)
	case f.difference != nil:
		return f.difference
	case f.change != nil:
		if err := p.make(ctx, move{kind: give, at: p.now, event: f.change}); err != nil {
			return err
		}
	}
	return p.endStep(ctx, f.move)
}

// lose ends it with no outcome.
func (p *player) lose(ctx context.Context, l lane) error {
	s := p.step(l)
	if s == nil {
		return nil
	}
	return p.endStep(ctx, move{kind: done, lane: l, op: s.Op, outcome: lost})
}

func (p *player) endStep(ctx context.Context, mv move) error {
	delete(p.flights, mv.lane)
	if mv.lane.call == journal.Function {
		p.functions.stop(mv.lane.task)
	}
	mv.at = p.now
	return p.make(ctx, mv)
}

func (p *player) prepare(ctx context.Context, s *machine.Step) *machine.Recorded {
	if today := p.stage.execute(ctx, s, new(cue)); today != nil {
		return &machine.Recorded{Outcome: *today}
	}
	recorded, events := new(machine.Recorded), p.prepared[s.Task()]
	if next, _ := slices.BinarySearch(events, p.cursor); next < len(events) {
		recorded.Text, recorded.Limits = p.events[events[next]].Text, p.events[events[next]].Limits
	}
	return recorded
}

// checkDelegation runs the hooks of a delegation whose process ended before its task began. They may have passed.
func (p *player) checkDelegation(ctx context.Context, s *machine.Step) *machine.Recorded {
	if today := p.stage.execute(ctx, s, new(cue)); today != nil {
		return &machine.Recorded{Outcome: *today}
	}
	return &machine.Recorded{Outcome: machine.Outcome{Stage: machine.Checked}}
}

// takeChange has a request's hooks taken as recorded.
func (p *player) takeChange(f *flight, end int) {
	if change, ok := p.changes[end]; ok {
		f.change = &p.events[change]
	}
}

func (p *player) request(ctx context.Context, s *machine.Step, f *flight, end int) {
	e, c := &p.events[end], new(cue)
	if e.Kind == journal.Replied {
		c.reply = e.Reply
	}
	today := p.stage.execute(ctx, s, c)
	f.reached = c.reached || today == nil
	if today == nil {
		p.takeChange(f, end)
		return
	}
	if c.reached || today.Reply != nil {
		f.difference = p.compareChange(s, today.Change, end)
	}
	// Only a hook's reply costs nothing, and only a hook's failure is not the model's.
	byHook := isFree(c.reply) || e.Kind == journal.RequestFailed && e.Failure.Kind == journal.ToolFailure
	hookReplacesModel := !c.reached && isFree(today.Reply) && !isFree(e.Reply)
	// Today's reply and its validator would have had no say in what an after-hook overruled.
	overruled := e.Overruled && c.afterHook && !hookReplacesModel
	switch {
	case !c.reached && !overruled:
		f.outcome.Outcome, f.outcome.Fresh = *today, true
	case c.reached && byHook && f.difference == nil:
		f.difference = p.differ(end, "no hook answers the request", describe(e), "the model is asked")
	case overruled, c.reply == nil, c.afterHook && today.Signal == machine.OK, p.masks.in(c.reply.Message().Text()):
		f.outcome.Change = today.Change
	default: // today's output validator has had its say
		f.outcome.Outcome = *today
		f.outcome.FromHook = true
	}
}

// isFree reports whether there is a reply, and it used no tokens.
func isFree(r *chat.Reply) bool { return r != nil && r.Usage.InputTokens+r.Usage.OutputTokens == 0 }

// maskExplains reports whether any difference between two outcomes of a call may only be what its checks
// make of a mask in its arguments.
func maskExplains(today, recorded *machine.Outcome) bool {
	passed := today.Stage == machine.InBody || today.Signal == machine.NeedApproval
	return today.Signal != machine.Denied && (!passed || asksAlways(today) == asksAlways(recorded))
}

// asksAlways reports whether an outcome asks for approval for a reason that has nothing to do with the arguments.
func asksAlways(o *machine.Outcome) bool {
	return slices.ContainsFunc(o.Reasons, func(r journal.Reason) bool {
		return r.From == journal.AskedByTool || r.From == journal.AskedByRule && !strings.Contains(r.Text, "(")
	})
}

func (p *player) call(ctx context.Context, s *machine.Step, f *flight, end int) {
	e, c := &p.events[end], new(cue)
	today, recorded := p.stage.execute(ctx, s, c), f.outcome
	effect := cmp.Or(e.Effect, new(journal.Effect))
	early := effect.Early || e.Kind == journal.CallParked && recorded.Stage == machine.Checked
	cutShort := !early && recorded.Stage < machine.InBody && e.Kind == journal.CallSettled
	f.reached = !early && s.Op == machine.RunTool && !s.Tool.Deferred
	switch {
	case today == nil, cutShort:
	case p.masks.in(string(s.Args)) && maskExplains(today, &recorded.Outcome):
	case c.previewed && (today.Stale || recorded.Stale || effect.Early): // the preview decided
	case !c.reached:
		f.outcome, f.reached = &machine.Recorded{Outcome: *today}, false
	case early:
		f.difference = p.differ(end, "the tool would run", describe(e), "the body of "+s.Tool.Name+" runs")
	case e.Kind == journal.CallSettled && s.Hooked(today) != effect.Hooked:
		was := "other arguments, which are not recorded"
		if effect.Hooked == "" {
			was = indented(s.Args)
		}
		f.difference = p.differ(end, "hooks give the tool other arguments", was, indented(today.Args))
	case recorded.Args == nil:
		recorded.Args = today.Args
	}
}
