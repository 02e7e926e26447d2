package machine

import (
	"cmp"

	"github.com/errand-go/errand/chat"
)

// usageOf returns the tokens of a request's outcome, with their cost. Requests and calls are counted
// by the machine alone.
func (s *Step) usageOf(o *Outcome) (total chat.Usage) {
	if o.Reply == nil {
		return total
	}
	shares := append([]chat.Share{{Usage: o.Reply.Usage, Tiers: s.tiers}}, o.Reply.Fallbacks...)
	for _, fallback := range o.Reply.Fallbacks {
		subtractTokens(&shares[0].Usage, fallback.Usage)
	}
	if answered := !o.FromModel && !o.FromHook; answered {
		s.estimate(&shares[len(shares)-1].Usage, o.Reply)
	}
	for _, share := range shares {
		total.Add(priced(share.Usage, share.Tiers))
	}
	total.Requests, total.ToolCalls = 0, 0
	total.Unpriced = min(total.Unpriced, 1)
	return total
}

// spending returns a reply that holds only what an outcome cost, or nil if no model was heard from.
func (s *Step) spending(o *Outcome) *chat.Reply {
	if o.Reply == nil {
		return nil
	}
	return &chat.Reply{Usage: s.usageOf(o)}
}

func subtractTokens(u *chat.Usage, v chat.Usage) {
	u.InputTokens -= v.InputTokens
	u.OutputTokens -= v.OutputTokens
	u.CacheReadTokens -= v.CacheReadTokens
	u.CacheWriteTokens -= v.CacheWriteTokens
	u.ReasoningTokens -= v.ReasoningTokens
	u.Cost -= v.Cost
}

// estimate fills in the usage of a reply for which the server reported none.
func (s *Step) estimate(u *chat.Usage, reply *chat.Reply) {
	if u.InputTokens == 0 && u.OutputTokens == 0 {
		u.InputTokens = setupTokens(s.Setup.Setup) + s.tokens
		u.OutputTokens = messageTokens(reply.Message())
		u.Estimated = 1
	}
}

// priced returns one model's usage with its cost. Without prices, a cost that the model itself gave stands.
func priced(u chat.Usage, tiers []chat.Tier) chat.Usage {
	if len(tiers) == 0 {
		u.Unpriced = oneIf(u.Cost == 0 && u.InputTokens+u.OutputTokens > 0)
		return u
	}
	p := tiers[0].Prices
	for _, tier := range tiers[1:] {
		if u.InputTokens > tier.Above {
			p = tier.Prices
		}
	}
	uncached := max(0, u.InputTokens-u.CacheReadTokens-u.CacheWriteTokens)
	u.Cost = (float64(uncached)*p.Input +
		float64(u.CacheReadTokens)*cmp.Or(p.CacheRead, p.Input) +
		float64(u.CacheWriteTokens)*cmp.Or(p.CacheWrite, p.Input) +
		float64(u.OutputTokens)*p.Output) / 1e6
	return u
}

// Priced reports whether the cost of every reply of the model can be counted.
func (m Model) Priced() bool {
	for _, fallback := range m.Fallbacks {
		if !(Model{Info: fallback}).Priced() {
			return false
		}
	}
	return len(m.Tiers) > 0
}

// unpriced reports whether t is under a cost limit that some request would not count against. Limits that
// are computed, and nested agents, are not known before the run.
func (m *Machine) unpriced(t *Task) bool {
	return !m.scope(t).priced() && (m.limitsOf(t).Cost > 0 || m.hasCostBudget(t))
}

func (s *Scope) priced() bool {
	return s.model.Priced() && (s.context.Model == nil || s.context.Model.Priced())
}
