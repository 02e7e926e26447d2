package machine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/journal"
)

// A host that starts again finds its earlier work by input or by key, and never by order.
// This file has that matching, and the rules for a plan whose code no longer fits its journal.

const (
	textNeedsKey   = "tool '%s' is not idempotent, so a plan must give each call of it a key"
	textKeyChanged = "step %q no longer fits the run: it was made as %s %s, and would now be %s %s"
	textKeyTaken   = "step %q has been made already, by %s: a key names one step of the whole run"
	textNamesakes  = "two agents named '%s' were given the same input, but differ in their instructions, model or " +
		"output: give each a name of its own, so that the plan can tell their answers apart when it starts again"
	textSameMaps = "two maps named '%s' work on the same items at once: give each a name of its own, " +
		"so that the plan can tell their results apart when it starts again"
)

// KeyPrefix begins the [journal.Nested.Key] of a call whose key a plan gave.
const KeyPrefix = "key:"

// nesting is what one attempt of a host has asked for so far.
type nesting struct {
	counts map[string]int    // how often it has asked with each input
	agents map[string]string // a digest of the settings of the agent that it gave each input
	// These are the work of earlier attempts that this one has not asked for, by key.
	calls map[string]*call
	runs  map[string]*Task
	// These are the work of earlier attempts whose input had been asked for before, by that input, oldest first.
	repeatedCalls map[string][]*call
	repeatedRuns  map[string][]*Task
}

func (s *Step) nested() *nesting {
	if s.nesting != nil {
		return s.nesting
	}
	n := &nesting{counts: map[string]int{}}
	for _, c := range s.call.inner { // format 1 gave a failed call's key to the next try, so the last counts
		if !c.wentUnanswered() {
			setKey(&n.calls, c.key, c)
		}
		noteRepeated(&n.repeatedCalls, c.key, c)
	}
	for _, t := range s.call.runs {
		setKey(&n.runs, t.key, t)
		noteRepeated(&n.repeatedRuns, t.key, t)
	}
	s.nesting, s.call.mem.nesting = n, n
	return n
}

// occurrence returns a key for the next nested call or run with this input.
func (s *Step) occurrence(input ...string) string {
	key, counts := digest(input...), s.nested().counts
	counts[key]++
	return fmt.Sprint(key, "#", counts[key])
}

// inputOf returns a key without the number that [Step.occurrence] gave it.
func inputOf(key string) string {
	input, _, _ := strings.Cut(key, "#")
	return input
}

// noteRepeated lists work under its input, unless it was the first with that.
func noteRepeated[V any](byInput *map[string][]V, key string, work V) {
	if input, n, numbered := strings.Cut(key, "#"); numbered && n != "1" {
		setKey(byInput, input, append((*byInput)[input], work))
	}
}

// claimCall returns the call that an earlier attempt made with a key, or nil.
func (s *Step) claimCall(key string) *call { return take(s.nested().calls, key) }

// claimRun does the same for an agent.
func (s *Step) claimRun(key string) *Task { return take(s.nested().runs, key) }

// isFinished reports whether c, which may be nil, has a result that a host which asks again is simply given.
func (c *call) isFinished() bool { return c != nil && c.state == settled && !c.retryable }

// isFinished is the same for an agent.
func (t *Task) isFinished() bool { return t != nil && t.phase == ended && !t.retryable }

func take[V any](from map[string]V, key string) V {
	defer delete(from, key)
	return from[key]
}

// keyOfCall returns the key of a nested call, or why a plan may not make it.
func (m *Machine) keyOfCall(s *Step, e *NestedRequest, args json.RawMessage) (string, *journal.Failure) {
	t := s.task
	switch {
	case !s.IsFunction(), e.Key == "" && (e.Tool.Idempotent || e.Question != nil):
		return e.keyOr(0, s.occurrence(e.Tool.Name, string(args))), nil
	case e.Key == "":
		return "", configFailure(t, textNeedsKey, e.Tool.Name)
	}
	key := e.keyOr(0, e.RecordedKey())
	switch c := m.keyed[callKey{t.outermostPlan(), key}]; {
	case c == nil:
	case c.Name != e.Tool.Name || !sameJSON(c.Args, args) && !m.config.Replay.masksExplain(c.Args, args):
		return "", configFailure(t, textKeyChanged, e.Key, c.Name, brief(string(c.Args)), e.Tool.Name, brief(string(args)))
	case s.nested().calls[key] != c:
		return "", configFailure(t, textKeyTaken, e.Key, fmt.Sprintf("%s on %s", c.task.Path, brief(c.task.Description)))
	}
	return key, nil
}

// keyOr returns one of the request's Keys, or else the key that today's input has.
func (e *NestedRequest) keyOr(i int, today string) string {
	if e.Keys == nil {
		return today
	}
	return cmp.Or(e.Keys[i], today)
}

// RecordedKey returns the [journal.Nested.Key] of a call whose key a plan gave, or else "".
func (e *NestedRequest) RecordedKey() string {
	if e.Key == "" {
		return ""
	}
	return KeyPrefix + digest(e.Key)
}

// checkNamesake refuses a plan's agent that only its order would tell from one that it has asked for already.
func (s *Step) checkNamesake(a *Agent, input string) *journal.Failure {
	if !s.IsFunction() {
		return nil
	}
	model := ""
	if a.Model != nil {
		model = a.Model.Name
	}
	key, settings := digest(a.Name, input), digest(a.Instructions, model, string(a.Output))
	if earlier, asked := s.nested().agents[key]; asked && earlier != settings {
		return configFailure(s.task, textNamesakes, a.Name)
	}
	setKey(&s.nested().agents, key, settings)
	return nil
}

// checkOverlap refuses a batch while one with the same name and items is open. Their functions cannot be compared,
// so only their order would tell them apart.
func (m *Machine) checkOverlap(e *NestedRequest) *journal.Failure {
	for _, b := range m.batches {
		if r := b.request; r.From == e.From && r.Agent.Name == e.Agent.Name && len(e.Items) > 0 &&
			slices.Equal(r.Items, e.Items) {
			return configFailure(e.From.task, textSameMaps, e.Agent.Name)
		}
	}
	return nil
}

// noteKey remembers a nested call by its key, if a plan gave that.
func (s *State) noteKey(c *call) {
	if strings.HasPrefix(c.key, KeyPrefix) {
		setKey(&s.keyed, callKey{c.task.outermostPlan(), c.key}, c)
	}
}

// outermostPlan returns the plan that t is part of, which is t itself if no function runs it.
func (t *Task) outermostPlan() *Task {
	for t.host.isFunction() {
		t = t.parent
	}
	return t
}

// stopAtMisfit stops the run at a step that a plan may not make, so that it can go on with mended code.
func (m *Machine) stopAtMisfit(e *NestedRequest, f *journal.Failure) {
	m.causes.noteRequest(Asked, e)
	if t := e.From.task; m.config.Durable {
		m.stopRun(t, f)
	} else {
		m.endWithFailure(t, journal.Soft, f)
	}
	m.answer(NestedResult{Request: e, Failure: f})
}
