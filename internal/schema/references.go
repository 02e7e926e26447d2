package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxRepeats is how often one check may do again what it has done already.
const maxRepeats = 50_000

var errTooComplex = errors.New("it is too complex to be checked: make it smaller, or less deeply nested")

// references follows a schema's references in the validator's place. The validator alone would
// check a value again for each choice that leads to it, which takes exponential time.
type references struct {
	// remember is false if a schema needs more than the verdict of those that it refers to.
	remember bool

	mu       sync.Mutex // held for a whole check
	verdicts map[visit]error
	repeats  int
}

// A visit is the check of one value against one schema.
type visit struct {
	schema *jsonschema.Schema
	depth  int
	path   string
	text   string // of a string, since the names in an object have no path of their own
}

func (r *references) validate(root *jsonschema.Schema, value any) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.verdicts, r.repeats = map[visit]error{}, 0
	defer func() {
		r.verdicts = nil
		if r.repeats > maxRepeats {
			_ = recover() // the validator has no other way out
			err = errTooComplex
		}
	}()
	return root.Validate(value)
}

// A reference is one of a schema's, as an extension of the validator.
type reference struct {
	*references
	target *jsonschema.Schema
}

func (r reference) Validate(ctx *jsonschema.ValidatorContext, value any) {
	text, _ := value.(string)
	path := ctx.ValueLocation()
	v := visit{r.target, len(path), strings.Join(path, "\xff"), text} // no name holds that byte
	err, known := r.verdicts[v]
	if known && !r.remember {
		r.repeats++
		if r.repeats > maxRepeats {
			panic(errTooComplex)
		}
	}
	if !known || !r.remember {
		err = ctx.Validate(r.target, value, nil)
		r.verdicts[v] = err
	}
	if err != nil {
		ctx.AddErr(err)
	}
}

// prepare turns off a schema's formats and takes over its references, unless they go in a circle.
// It is given all the schema's parts, and returns nil if they have no references.
func prepare(all []*jsonschema.Schema) (*references, error) {
	finished := map[*jsonschema.Schema]bool{}
	for _, s := range all {
		if circle := findCircle(s, finished); circle != nil {
			return nil, fmt.Errorf("%s refers to itself", strings.TrimPrefix(circle.Location, location))
		}
	}
	refs, found := &references{remember: true}, false
	for _, s := range all {
		for _, target := range targets(s) {
			s.Extensions = append(s.Extensions, reference{refs, target})
			found = true
		}
		s.Ref, s.RecursiveRef, s.DynamicRef, s.Format = nil, nil, nil, nil
		refs.remember = refs.remember && s.UnevaluatedProperties == nil && s.UnevaluatedItems == nil
	}
	if !found {
		return nil, nil
	}
	return refs, nil
}

func reachable(root *jsonschema.Schema) []*jsonschema.Schema {
	all, seen := []*jsonschema.Schema{root}, map[*jsonschema.Schema]bool{root: true}
	for i := 0; i < len(all); i++ {
		for _, next := range append(onSameValue(all[i]), onParts(all[i])...) {
			if !seen[next] {
				seen[next] = true
				all = append(all, next)
			}
		}
	}
	return all
}

// findCircle returns a schema that s leads to, and that applies itself to the same value again.
// finished is false for the schemas on the way to s, and true for those that lead to no circle.
func findCircle(s *jsonschema.Schema, finished map[*jsonschema.Schema]bool) *jsonschema.Schema {
	switch clean, begun := finished[s]; {
	case clean:
		return nil
	case begun:
		return s
	}
	finished[s] = false
	for _, next := range onSameValue(s) {
		if circle := findCircle(next, finished); circle != nil {
			return circle
		}
	}
	finished[s] = true
	return nil
}

// targets returns what s refers to. Within one document, a dynamic reference is a plain one.
func targets(s *jsonschema.Schema) []*jsonschema.Schema {
	if s.DynamicRef != nil {
		return schemas(s.Ref, s.DynamicRef.Ref)
	}
	return schemas(s.Ref, s.RecursiveRef)
}

// onSameValue returns the schemas that s applies to its own value.
func onSameValue(s *jsonschema.Schema) []*jsonschema.Schema {
	return slices.Concat(targets(s), s.AllOf, s.AnyOf, s.OneOf, schemas(s.Not, s.If, s.Then, s.Else),
		slices.Collect(maps.Values(s.DependentSchemas)), schemas(slices.Collect(maps.Values(s.Dependencies))...))
}

// onParts returns the schemas that s applies to the parts of its value.
func onParts(s *jsonschema.Schema) []*jsonschema.Schema {
	return slices.Concat(slices.Collect(maps.Values(s.Properties)), slices.Collect(maps.Values(s.PatternProperties)),
		s.PrefixItems,
		schemas(s.AdditionalProperties, s.PropertyNames, s.UnevaluatedProperties),
		schemas(s.Items, s.Items2020, s.AdditionalItems, s.Contains, s.UnevaluatedItems))
}

// schemas returns those in keywords, whose values the validator keeps in various types.
func schemas(keywords ...any) (all []*jsonschema.Schema) {
	for _, keyword := range keywords {
		switch k := keyword.(type) {
		case *jsonschema.Schema:
			if k != nil {
				all = append(all, k)
			}
		case []*jsonschema.Schema:
			all = append(all, k...)
		}
	}
	return all
}
