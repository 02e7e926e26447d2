package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// maxReasons is how many of a value's faults are told at once.
const maxReasons = 8

// explain puts the validator's error into a few lines.
func explain(err error) string {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	return strings.Join(explainer{}.explain(invalid).reasons, "; ") + "."
}

// An explainer remembers each error's explanation, since references make errors share their causes.
type explainer map[*jsonschema.ValidationError]explanation

type explanation struct {
	reasons []string
	depth   int // of the deepest value that they are about
}

func (known explainer) explain(e *jsonschema.ValidationError) explanation {
	x, ok := known[e]
	if ok {
		return x
	}
	var causes []explanation
	for _, cause := range e.Causes {
		causes = append(causes, known.explain(cause))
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
		x = explanation{[]string{reason(e)}, len(e.InstanceLocation)}
	}
	slices.Sort(x.reasons)
	x.reasons = slices.Compact(x.reasons)
	x.reasons = x.reasons[:min(len(x.reasons), maxReasons)]
	if joiner != "" {
		x.reasons = []string{fmt.Sprintf("%.1000s", strings.Join(x.reasons, joiner))}
	}
	known[e] = x
	return x
}

func reason(e *jsonschema.ValidationError) string {
	text := "it is not allowed here"
	if _, forbidden := e.ErrorKind.(*kind.FalseSchema); e.ErrorKind != nil && !forbidden {
		text = fmt.Sprintf("%.500s", e.ErrorKind.LocalizedString(message.NewPrinter(language.English)))
	}
	// The validator goes on writing to the location of a wrong name.
	if _, name := e.ErrorKind.(*kind.PropertyNames); name || len(e.InstanceLocation) == 0 {
		return text
	}
	return fmt.Sprintf("%.300s: %s", strings.Join(e.InstanceLocation, "."), text)
}
