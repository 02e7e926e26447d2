package machine

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// An unknownEffect is a call that may have taken effect, though its result does not say so.
// It was interrupted in flight, or it failed after its tool had done its work.
type unknownEffect struct {
	task  *Task
	call  string
	seq   int  // when it got that result, or zero if that was in an earlier turn
	keyed bool // by a plan
	ran   bool // its own outcome is on record, so no late result can add to that
	// result is set once the call turns out to have succeeded. It answers a repeat that
	// the model makes before it has been told so.
	result *chat.Result
	told   bool // its task hears of result with its next request
}

// isOf reports whether u, which may be nil, is the effect of an earlier attempt at c.
func (u *unknownEffect) isOf(c *call) bool { return u != nil && u.task == c.task && u.call == c.ID }

// answers reports whether u has a result for c, which repeats it. That of a plan's step is for its own key alone.
func (u *unknownEffect) answers(c *call) bool { return u.result != nil && (!u.keyed || u.isOf(c)) }

// Repeats says what becomes of a call that would repeat one whose effect is unknown.
type Repeats string

// The values of [Repeats]. Zero inherits, and at the root asks if there is anybody to ask.
const (
	AskRepeats  Repeats = "ask"
	DenyRepeats Repeats = "deny"
)

// repeatedBy returns the unknown effect that c would repeat, or nil. The same call is a repeat
// in the task that made it, in any above that, and in any that began later, as when the work is
// delegated again. In a task that was already working beside it, it is that task's own call.
func (s *State) repeatedBy(c *call) *unknownEffect {
	if len(s.unknownEffects) == 0 {
		return nil
	}
	effects := s.unknownEffects[s.unknownIdentity(c.Name, c.Args)]
	i := slices.IndexFunc(effects, func(u *unknownEffect) bool { return u.isOf(c) })
	if i < 0 {
		i = slices.IndexFunc(effects, func(u *unknownEffect) bool { return u.task == c.task })
	}
	if i < 0 {
		i = slices.IndexFunc(effects, func(u *unknownEffect) bool {
			return u.task.isUnder(c.task) || c.task.startSeq > u.seq
		})
	}
	if i < 0 {
		return nil
	}
	return effects[i]
}

// unknownIdentity returns the identity under which any unknown effects of a call are kept.
// Of an earlier turn's call there is only the identity, which format 1 may have made.
func (s *State) unknownIdentity(tool string, args json.RawMessage) string {
	if exact := identity(tool, args); len(s.unknownEffects[exact]) > 0 {
		return exact
	}
	return roundedIdentity(tool, args)
}

// unknownOf returns the unknown effect of one of t's calls, or nil.
func (s *State) unknownOf(t *Task, call string) *unknownEffect {
	for _, effects := range s.unknownEffects {
		for _, u := range effects {
			if u.task == t && u.call == call {
				return u
			}
		}
	}
	return nil
}

// isUnsure reports whether a settled call may have taken effect, though its result is no success.
func (c *call) isUnsure() bool { return c.ran || c.effect.Unknown != "" }

// addUnknownOf notes the effect of a settled call, both as it was made and as it ran.
func (s *State) addUnknownOf(c *call) {
	u := &unknownEffect{task: c.task, call: c.ID, seq: s.Seq, keyed: strings.HasPrefix(c.key, KeyPrefix), ran: c.ran}
	s.addUnknown(c.identity(), u) // which format 1 recorded with long integers rounded
	ranAs := c.effect.RanAs
	if c.ran {
		ranAs = cmp.Or(c.effect.Hooked, c.unknownEffect(nil).RanAs)
	}
	if ranAs != "" {
		s.addUnknown(ranAs, u)
	}
}

func (s *State) addUnknown(identity string, u *unknownEffect) {
	setKey(&s.unknownEffects, identity, append(s.unknownEffects[identity], u))
}

// forgetUnknown drops the unknown effects that have become known.
func (s *State) forgetUnknown(known func(*unknownEffect) bool) {
	for identity, effects := range s.unknownEffects {
		s.unknownEffects[identity] = slices.DeleteFunc(effects, known)
		if len(s.unknownEffects[identity]) == 0 {
			delete(s.unknownEffects, identity)
		}
	}
}

// interruptUnknown interrupts a call that may have taken effect, so that it is not repeated unasked.
// ran is the arguments that its body got, if they are known.
func (m *Machine) interruptUnknown(c *call, text string, ran json.RawMessage) {
	m.settle(c, chat.Result{Outcome: chat.Interrupted, Text: text}, c.unknownEffect(ran), nil)
}

// unknownEffect returns the record that c may have taken effect. ran is as for [Machine.interruptUnknown].
func (c *call) unknownEffect(ran json.RawMessage) journal.Effect {
	effect := journal.Effect{Unknown: c.identity(), Cancelled: c.task.ending != nil}
	if ran == nil && c.approved {
		ran = c.agreed
	}
	if as := identity(c.Name, ran); ran != nil && as != effect.Unknown {
		effect.RanAs = as
	}
	return effect
}

// deferredAfterEffect reports whether c is parked by a body that deferred its result, and that must not be repeated.
func (c *call) deferredAfterEffect() bool { return c.state == parked && c.ran }

// withdrawPending takes back the question of a parked call.
func (m *Machine) withdrawPending(c *call) {
	m.emit(c.task, c, journal.Event{
		Kind: journal.CallDecided, Decision: &journal.Decision{ID: c.pending.ID, Verdict: journal.Withdraw},
	})
}

// isRepeat reports whether running c with the given tool could do something a second time.
func (c *call) isRepeat(tool *Tool) bool { return c.repeats && tool != nil && !tool.Idempotent }

// settleRepeat settles a repeat that nobody is to be asked about, and reports whether it did.
func (m *Machine) settleRepeat(c *call, tool *Tool) bool {
	if !c.isRepeat(tool) {
		return false
	}
	switch earlier := m.repeatedBy(c); {
	case earlier.answers(c):
		m.succeedCall(c, earlier.result.Text, earlier.result.Files)
	case !c.approved && !m.asksAboutRepeat(c):
		m.settle(c, chat.Result{Outcome: chat.Denied, Text: textRepeatDenied}, journal.Effect{}, nil)
	default:
		return false
	}
	return true
}

func (m *Machine) asksAboutRepeat(c *call) bool {
	setting := m.scope(c.task).repeats
	attended := m.config.Durable || m.config.Approver
	return c.unrestartableHost() == nil && (setting == AskRepeats || setting == "" && attended)
}
