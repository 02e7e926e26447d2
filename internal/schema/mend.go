package schema

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// maxRounds is how often a text is mended and checked again. One fault can hide another,
// as in a quoted array of quoted numbers.
const maxRounds = 6

// Mend returns a JSON text that matches the schema: the given one, or else its one clear reading.
// Only the values that the schema refuses are changed, and integers such as 5.0.
// If there is no such text, it returns the given one and false.
func (s *Schema) Mend(text []byte) (mended []byte, matches bool) {
	if v := s.mend(s.judge(text)); v.err == nil {
		return v.text, true
	}
	return text, false
}

// mend returns the verdict on what is left when all that can be mended has been.
func (s *Schema) mend(v verdict) verdict {
	for range maxRounds {
		edits := s.planFor(v).edits
		if len(edits) == 0 {
			break
		}
		v = s.judge(apply(edits, v.text, ""))
	}
	return v
}

// planFor returns the edits that bring a text nearer to the schema, if there are any.
func (s *Schema) planFor(v verdict) plan {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](v.err)
	if !ok {
		return plan{}
	}
	m := mender{Schema: s, value: v.value, plans: map[*jsonschema.ValidationError]plan{}}
	if m.isEnvelope() {
		return plan{map[string]edit{"": {op: unwrap}}, true}
	}
	return m.plan(invalid)
}

// An edit changes one value.
type edit struct {
	op   op
	text string
}

type op int

const (
	replace op = iota + 1 // it by text
	plainer               // replace it by text, which is the same integer
	rename                // its member to text
	drop                  // its member
	wrap                  // it in an array
	unwrap                // the one value that it holds
)

// A plan is the edits for an error, by the keys of their paths.
type plan struct {
	edits map[string]edit
	whole bool // they deal with all of the error
}

// keyOf joins a path with a byte that no name holds.
func keyOf(path ...string) string {
	if len(path) == 0 {
		return ""
	}
	return "\xff" + strings.Join(path, "\xff")
}

// countBesides counts the edits other than those of the given kinds.
func (p plan) countBesides(ops ...op) (n int) {
	for _, e := range p.edits {
		if !slices.Contains(ops, e.op) {
			n++
		}
	}
	return n
}

// liberties counts the edits that change the shape of the value, and not only its spelling.
func (p plan) liberties() int { return p.countBesides(replace, plainer) }

// A mender plans the edits of one value. It remembers each plan, since references make errors share their causes.
type mender struct {
	*Schema
	value any
	plans map[*jsonschema.ValidationError]plan
}

func (m *mender) plan(e *jsonschema.ValidationError) plan {
	p, known := m.plans[e]
	if known {
		return p
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		p = m.planAll(e.Causes)
	case *kind.AnyOf, *kind.OneOf:
		p = m.planChoice(e.Causes)
	case *kind.Required:
		p = m.planMissing(e, k.Missing)
	case *kind.AdditionalProperties:
		p = m.planUnknown(e, k.Properties)
	case *kind.PropertyNames: // its location is not to be trusted
	default:
		if change, ok := m.reading(e); ok {
			p = plan{map[string]edit{keyOf(e.InstanceLocation...): change}, true}
		}
	}
	m.plans[e] = p
	return p
}

func (m *mender) planAll(faults []*jsonschema.ValidationError) plan {
	all := plan{map[string]edit{}, true}
	for _, fault := range faults {
		p := m.plan(fault)
		maps.Copy(all.edits, p.edits)
		all.whole = all.whole && p.whole
	}
	return all
}

// planChoice returns the plan of the choice that is nearest to the value. If two are as near
// and would read it differently, it is ambiguous, and there is no plan.
func (m *mender) planChoice(choices []*jsonschema.ValidationError) (best plan) {
	ambiguous := false
	for _, choice := range choices {
		switch p := m.plan(choice); {
		case !p.whole:
		case !best.whole || p.liberties() < best.liberties():
			best, ambiguous = p, false
		case p.liberties() == best.liberties() && !maps.Equal(p.edits, best.edits):
			ambiguous = true
		}
	}
	if ambiguous {
		return plan{}
	}
	return best
}

// planMissing renames the members that are missing ones in another style, such as filePath for file_path.
func (m *mender) planMissing(e *jsonschema.ValidationError, missing []string) plan {
	p := plan{edits: map[string]edit{}}
	members, _ := valueAt(m.value, e.InstanceLocation).(map[string]any)
	for _, name := range missing {
		if given, ok := only(maps.Keys(members), name, sameName); ok && !m.names[given] {
			p.edits[keyOf(e.InstanceLocation...)+keyOf(given)] = edit{rename, name}
		}
	}
	p.whole = len(p.edits) == len(missing)
	return p
}

// planUnknown renames the unknown members that are known ones in another style, and drops those that are null.
func (m *mender) planUnknown(e *jsonschema.ValidationError, unknown []string) plan {
	p := plan{edits: map[string]edit{}}
	members, _ := valueAt(m.value, e.InstanceLocation).(map[string]any)
	taken, properties := maps.Clone(members), propertiesOf(m.parts[e.SchemaURL])
	for _, given := range slices.Sorted(slices.Values(unknown)) {
		key := keyOf(e.InstanceLocation...) + keyOf(given)
		name, known := only(slices.Values(properties), given, sameName)
		if _, twice := taken[name]; known && !twice {
			p.edits[key], taken[name] = edit{rename, name}, nil
		} else if members[given] == nil {
			p.edits[key] = edit{op: drop}
		}
	}
	p.whole = len(p.edits) == len(unknown)
	return p
}

// envelopes are the names under which models nest all their arguments, after the formats of calls and schemas.
var envelopes = []string{"arguments", "args", "parameters", "params", "input", "properties"}

// isEnvelope reports whether the value is an object that only holds the real one.
func (m *mender) isEnvelope() bool {
	members, _ := m.value.(map[string]any)
	return len(members) == 1 && m.compiled.Properties != nil && slices.ContainsFunc(envelopes, func(name string) bool {
		_, isObject := members[name].(map[string]any)
		return isObject && !m.names[name]
	})
}

// apply returns a value, whose path has the given key, with the edits made.
func apply(edits map[string]edit, value jsontext.Value, key string) jsontext.Value {
	switch e := edits[key]; {
	case e.op == replace, e.op == plainer:
		return jsontext.Value(e.text)
	case e.op == wrap:
		return joinArray([]jsontext.Value{value})
	case e.op == unwrap:
		parts := split(value)
		return parts[len(parts)-1]
	case value.Kind() == '[':
		items := split(value)
		for i, item := range items {
			items[i] = apply(edits, item, key+keyOf(strconv.Itoa(i)))
		}
		return joinArray(items)
	case value.Kind() == '{':
		return applyToMembers(edits, splitObject(value), key).join()
	}
	return value
}

func applyToMembers(edits map[string]edit, members object, key string) (kept object) {
	for _, member := range members {
		inner := key + keyOf(member.name)
		if edits[inner].op == rename {
			member.quoted = quote(edits[inner].text)
		}
		if edits[inner].op != drop {
			member.value = apply(edits, member.value, inner)
			kept = append(kept, member)
		}
	}
	return kept
}
