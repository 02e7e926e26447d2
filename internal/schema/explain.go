package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// maxReasons is how many of a value's faults are told at once.
const maxReasons = 8

// explain puts an error about a value into a few lines. parts are those of its schema, if they are known.
func explain(err error, value any, parts map[string]*jsonschema.Schema) string {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	ex := explainer{value, parts, map[*jsonschema.ValidationError]explanation{}}
	return strings.Join(ex.explain(invalid).reasons, "; ") + "."
}

// An explainer remembers each error's explanation, since references make errors share their causes.
type explainer struct {
	value any
	parts map[string]*jsonschema.Schema
	known map[*jsonschema.ValidationError]explanation
}

type explanation struct {
	reasons []string
	depth   int // of the deepest value that they are about
}

func (ex explainer) explain(e *jsonschema.ValidationError) explanation {
	x, ok := ex.known[e]
	if ok {
		return x
	}
	var causes []explanation
	for _, cause := range meant(e) {
		causes = append(causes, ex.explain(cause))
		x.depth = max(x.depth, causes[len(causes)-1].depth)
	}
	joiner := ""
	switch e.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf: // the choices that got furthest are those that the model meant
		causes = slices.DeleteFunc(causes, func(c explanation) bool { return c.depth < x.depth })
		joiner = ", or "
	case *kind.Contains, *kind.MinContains, *kind.PropertyNames:
		causes = nil
	}
	for _, cause := range causes {
		x.reasons = append(x.reasons, cause.reasons...)
	}
	if len(x.reasons) == 0 {
		x = explanation{[]string{ex.reason(e)}, len(e.InstanceLocation)}
	}
	slices.Sort(x.reasons)
	x.reasons = slices.Compact(x.reasons)
	x.reasons = x.reasons[:min(len(x.reasons), maxReasons)]
	if joiner != "" {
		x.reasons = []string{fmt.Sprintf("%.1000s", strings.Join(x.reasons, joiner))}
	}
	ex.known[e] = x
	return x
}

// meant returns an error's causes. Of choices that a type or a constant member tells apart,
// it returns those that the value names.
func meant(e *jsonschema.ValidationError) []*jsonschema.ValidationError {
	switch e.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		named := slices.DeleteFunc(slices.Clone(e.Causes), func(choice *jsonschema.ValidationError) bool {
			return isOtherChoice(choice, len(e.InstanceLocation))
		})
		if len(named) > 0 {
			return named
		}
	}
	return e.Causes
}

// isOtherChoice reports whether a choice for a value at the given depth wants another type, or another constant member.
func isOtherChoice(e *jsonschema.ValidationError, depth int) bool {
	switch e.ErrorKind.(type) {
	case *kind.Type:
		return len(e.InstanceLocation) == depth
	case *kind.Const:
		return len(e.InstanceLocation) == depth+1
	case *kind.Group:
		return len(e.InstanceLocation) == depth &&
			slices.ContainsFunc(e.Causes, func(cause *jsonschema.ValidationError) bool { return isOtherChoice(cause, depth) })
	}
	return false
}
