package machine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/errand-go/errand/internal/rule"
	"github.com/errand-go/errand/journal"
)

// A grant answers calls as they park, so it needs no tool, and works in any process that has the journal.

type grant struct {
	journal.Grant
	rule rule.Rule
}

func (s *State) addGrant(g journal.Grant) {
	r, _ := rule.Parse(g.Rule) // one that does not parse names no tool
	s.grants = append(s.grants, grant{g, r})
}

// Grants returns those in force, oldest first.
func (s *State) Grants() (grants []journal.Grant) {
	for _, g := range s.grants {
		grants = append(grants, g.Grant)
	}
	return grants
}

// grant returns the grant with an id, or nil.
func (s *State) grant(id string) *journal.Grant {
	for _, g := range s.grants {
		if g.ID == id {
			return &g.Grant
		}
	}
	return nil
}

// maxPreview is the most of a preview that is recorded.
const maxPreview = 1 << 20

// explainPending adds to a request for approval why it is made, what the call would do, and what could be granted.
func explainPending(p *journal.Pending, o *Outcome) {
	grantable := len(o.Reasons) > 0 && !p.Repeat
	for _, r := range o.Reasons {
		r.Text, r.Metadata = toValidUTF8(r.Text), storable(r.Metadata)
		p.Reasons = append(p.Reasons, r)
		grantable = grantable && (r.From == journal.AskedByRule || r.From == journal.AskedByTool)
		if p.Metadata == nil {
			p.Metadata = r.Metadata
		}
	}
	p.Preview = o.shown
	if o.Preview != nil {
		p.Preview = clone(o.Preview)
		p.Preview.Basis = digest(p.Preview.Basis) // which is short, and reads the same from the journal
		p.Preview.Text = shorten(toValidUTF8(p.Preview.Text), maxPreview)
	}
	subject := subjectOf(p.Tool, p.Args, o.Subject)
	if text := rule.Narrowest(p.Tool, subject); grantable && toValidUTF8(text) == text && covers(text, p.Tool, subject) {
		p.Rule = text
	}
	p.Subject = o.Subject
}

func mergeReasons(old, fresh []journal.Reason) []journal.Reason {
	merged := slices.Clone(old)
	for _, r := range fresh {
		if !slices.ContainsFunc(merged, func(known journal.Reason) bool { return known.From == r.From && known.Text == r.Text }) {
			merged = append(merged, r)
		}
	}
	return merged
}

// addedLabels returns the labels that t has from the agents that tools run, beyond those of the run.
func (m *Machine) addedLabels(t *Task) (added map[string]string) {
	for s := m.scope(t); s != nil; s = s.Parent {
		for key, value := range s.Labels {
			if _, has := m.Run.Labels[key]; !has {
				setKey(&added, key, value)
			}
		}
	}
	return added
}

func covers(text, tool string, subject *journal.Subject) bool {
	r, err := rule.Parse(text)
	return err == nil && rule.List{r}.For(tool).Cover(subject)
}

// CheckGrant reports why a decision cannot grant the calls like a parked one.
func CheckGrant(d journal.Decision, p *journal.Pending) error {
	_, err := rule.Parse(d.Rule)
	switch {
	case d.Grant != "", !d.Always, d.Verdict != journal.Approve, d.Args != nil, d.Details != nil, d.Text != "":
		return errors.New("can be granted only by a plain approval with Always")
	case p.Rule == "":
		return errors.New("cannot be granted, since more than a rule or its tool's setting asks about it")
	case d.Rule == "":
		return nil
	case err != nil:
		return fmt.Errorf("cannot be granted: %w", err)
	case !covers(d.Rule, p.Tool, subjectOf(p.Tool, p.Args, p.Subject)):
		return fmt.Errorf("is not covered by the rule %s", brief(d.Rule))
	}
	return nil
}

// recordGrants records grants, and settles the parked calls that they cover.
func (m *Machine) recordGrants(grants []journal.Grant) {
	for _, g := range grants {
		same := func(held grant) bool { return held.Rule == g.Rule && maps.Equal(held.Labels, g.Labels) }
		if !slices.ContainsFunc(m.grants, same) {
			m.emit(nil, nil, journal.Event{Kind: journal.Granted, Grant: &g})
		}
	}
	if len(grants) > 0 {
		for _, p := range m.Pending() {
			m.applyGrants(&p)
		}
	}
}

// applyGrants approves a parked call if a grant covers it.
func (m *Machine) applyGrants(p *journal.Pending) {
	if g := m.GrantFor(p, m.now); g != nil {
		m.decide([]journal.Decision{{ID: p.ID, Verdict: journal.Approve, By: g.By, Grant: g.ID}})
	}
}

// GrantFor returns the grant that covers a parked call, or nil. Grants do not add up, as rules do: a person
// who let two commands run has not let one feed the other.
func (s *State) GrantFor(p *journal.Pending, now time.Time) *journal.Grant {
	if p.Rule == "" || len(s.grants) == 0 || p.Expired(now) {
		return nil
	}
	subject := subjectOf(p.Tool, p.Args, p.Subject)
	for _, g := range s.grants {
		if g.rule.Names(p.Tool) && maps.Equal(g.Labels, p.AddedLabels) && (rule.List{g.rule}).Cover(subject) {
			return &g.Grant
		}
	}
	return nil
}
