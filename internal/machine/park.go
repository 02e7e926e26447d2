package machine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// unrestartableHost returns a call that c is nested in and whose tool is not idempotent, or nil.
func (c *call) unrestartableHost() *call {
	for host := c.host(); host != nil; host = host.host() {
		if tool := host.mem.tool; tool != nil && !tool.Idempotent {
			return host
		}
	}
	return nil
}

// park has a call wait for the decision that an outcome asks for. note says why it does so again.
func (m *Machine) park(c *call, tool *Tool, o *Outcome, note string) {
	t := c.task
	p := m.newPending(c, tool)
	p.Metadata, p.Note = o.Details, note
	if !bytes.Equal(o.Args, c.Args) {
		p.Args, _ = object(o.Args)
	}
	switch o.Signal {
	case NeedApproval:
		p.Kind, p.Repeat = journal.NeedsApproval, c.isRepeat(tool)
		explainPending(p, o)
	case NeedAnswer:
		p.Kind, p.Question = journal.NeedsAnswer, storableQuestion(*o.Question)
	}
	if p.Repeat {
		p.Note = strings.TrimSpace(textRepeat + " " + note)
	}
	if host := c.unrestartableHost(); host != nil && m.GrantFor(p, m.now) == nil {
		c.mem.ran = p.Kind != journal.NeedsApproval && o.Stage >= InBody && !tool.Idempotent
		m.failCallAndTask(c, configFailure(t,
			"tool '%s' cannot wait for a decision inside tool '%s', which would have to start again and is not idempotent",
			c.Name, host.Name))
		return
	}
	ran := p.Kind == journal.NeedsResult && !tool.Idempotent && !tool.Deferred
	m.emit(t, c, journal.Event{Kind: journal.CallParked, Pending: p, Untold: m.notifier(c) != nil, Ran: ran})
	m.applyGrants(p)
	m.touchHosts(c)
}

func (m *Machine) newPending(c *call, tool *Tool) *journal.Pending {
	p := &journal.Pending{
		ID: m.idFor(c), Kind: journal.NeedsResult, Agent: c.task.Path, Task: c.task.ID, Call: c.ID, Tool: c.Name, Args: c.Args,
		AddedLabels: m.addedLabels(c.task),
	}
	if tool.Expiry > 0 {
		p.Expires = m.now.Add(tool.Expiry)
	}
	return p
}

func (m *Machine) advanceParked(c *call) {
	p := c.pending
	if m.holdsUpEnd(c) {
		m.closeCall(c)
		return
	}
	if !p.Expires.IsZero() && m.dueOrSetTimer(timer{at: p.Expires, call: c}, &c.mem.timer) {
		m.expireParked(c)
		return
	}
	m.notify(c)
	attended := m.config.Approver && p.Kind == journal.NeedsApproval || m.config.Answerer && p.Kind == journal.NeedsAnswer
	if attended && c.mem.asked != p && m.Stop == nil {
		c.mem.asked = p
		m.launch(c.task, c, &Step{Op: AskApprover, Pending: p, Attempt: 1})
	}
	if !p.Live {
		m.returnCall(c)
	}
}

func (m *Machine) expireParked(c *call) {
	switch p := c.pending; {
	case c.deferredAfterEffect():
		m.withdrawPending(c)
		m.touchHosts(c)
		m.interruptUnknown(c, textNoResultInTime, p.Args)
	case p.Kind != journal.NeedsApproval:
		m.decide([]journal.Decision{{ID: p.ID, Verdict: journal.Fail, Text: textNoResultInTime}})
	default:
		m.decide([]journal.Decision{{ID: p.ID, Verdict: journal.Deny, Text: textExpired}})
	}
}

// checkDecisions reports why decisions cannot all be applied.
func (m *Machine) checkDecisions(decisions []journal.Decision) error {
	var seen map[string]bool
	for _, d := range decisions {
		c, known := m.byPendingID[d.ID]
		switch {
		case !known:
			return fmt.Errorf("run %s has no pending call %q", m.Run.ID, d.ID)
		case c == nil:
			return fmt.Errorf("call %s has already been decided or closed", d.ID)
		case seen[d.ID]:
			return fmt.Errorf("call %s is decided twice", d.ID)
		}
		setKey(&seen, d.ID, true)
		if err := m.checkDecision(d, c); err != nil {
			return fmt.Errorf("call %s to '%s' %w", d.ID, c.Name, err)
		}
	}
	return nil
}

func (m *Machine) checkDecision(d journal.Decision, c *call) error {
	p := c.pending
	repeat := p.Repeat || c.repeats // format 1 does not say so
	approval := d.Verdict == journal.Approve || d.Verdict == journal.Deny || d.Verdict == journal.Supply && repeat
	result := d.Verdict == journal.Supply || d.Verdict == journal.Fail || d.Verdict == journal.Correct
	_, isObject := object(d.Args)
	switch {
	case p.Kind == journal.NeedsApproval && !approval:
		return errors.New("waits for approval, so it must be approved or denied")
	case p.Kind == journal.NeedsResult && !result:
		return errors.New("is deferred, so it needs a result or a failure")
	case p.Expired(m.now):
		return fmt.Errorf("expired at %s", p.Expires.UTC().Format("2006-01-02 15:04:05 MST"))
	case d.Args != nil && (d.Verdict != journal.Approve || !isObject || !bytes.Contains(d.Args, []byte("{"))):
		return fmt.Errorf("can only be edited by an approval with a JSON object, not by %q with %s", d.Verdict,
			brief(string(d.Args)))
	case d.Always || d.Rule != "" || d.Grant != "":
		return CheckGrant(d, p)
	case d.Details != nil && storable(d.Details) == nil:
		return fmt.Errorf("was given details that are not JSON, or are nested too deeply: %s", brief(string(d.Details)))
	case len(d.Text)+len(d.Args)+len(d.Details) > maxResult:
		return fmt.Errorf("was given more than the limit of %d bytes", maxResult)
	case p.Kind == journal.NeedsAnswer:
		return checkAnswer(d, p.Question)
	}
	return nil
}

// decide records decisions, and then the grants among them, which may settle other calls.
func (m *Machine) decide(decisions []journal.Decision) {
	var grants []journal.Grant
	for _, d := range decisions {
		c := m.byPendingID[d.ID]
		if d.Args != nil {
			d.Args, _ = object(d.Args)
		}
		m.abandonStep(c.mem.step)
		m.emit(c.task, c, journal.Event{Kind: journal.CallDecided, Decision: &d})
		m.touchHosts(c)
		if d.Always {
			p := c.pending
			grants = append(grants, journal.Grant{ID: d.ID, Rule: cmp.Or(d.Rule, p.Rule), Labels: p.AddedLabels, By: d.By, Time: m.now})
		}
	}
	m.recordGrants(grants)
}

// applyDecision settles a call by a decision that leaves nothing to run, and reports whether it had one.
func (m *Machine) applyDecision(c *call) bool {
	if c.decision == nil {
		return false
	}
	c.mem.err = nil
	switch d := c.decision; d.Verdict {
	case journal.Deny:
		if c.ran { // only the next turn denies such a call
			m.settle(c, chat.Result{Outcome: chat.Denied, Text: textPassedOver}, c.unknownEffect(c.pending.Args), nil)
			break
		}
		text := textDenied
		if d.Text != "" {
			text += " Reason: " + d.Text
		}
		m.settle(c, chat.Result{Outcome: chat.Denied, Text: text}, journal.Effect{}, nil)
	case journal.Supply:
		if c.pending.Kind == journal.NeedsApproval && d.Text == "" && d.Files == nil && !c.outer.isFunction() {
			m.succeedCall(c, textDidHappen, nil)
			break
		}
		m.succeedCall(c, d.Text, d.Files)
	case journal.Fail:
		m.failCall(c, chat.Result{Text: d.Text, Details: d.Details}, journal.Effect{}, nil)
	case journal.Correct:
		m.askForRetry(c, withDetails(d.Text, d.Details), "", nil)
	default:
		return false
	}
	return true
}
