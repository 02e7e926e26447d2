package schema

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// reason says in a clause which value is at fault, and what would be right.
func (ex explainer) reason(e *jsonschema.ValidationError) string {
	path := e.InstanceLocation
	switch k := e.ErrorKind.(type) {
	case *kind.PropertyNames: // the validator goes on writing to its location
		return fmt.Sprintf("the name %s is not allowed", shown(k.Property))
	case *kind.Required:
		return needed(path, k.Missing)
	case *kind.Dependency:
		return needed(path, k.Missing) + ", since " + k.Prop + " has one"
	case *kind.DependentRequired:
		return needed(path, k.Missing) + ", since " + k.Prop + " has one"
	case *kind.AdditionalProperties:
		text := "there is no field " + series(inside(path, slices.Sorted(slices.Values(k.Properties))), "or")
		if known := propertiesOf(ex.parts[e.SchemaURL]); len(known) > 0 {
			text += " (use only " + series(known, "and") + ")"
		}
		return text
	}
	subject := subjectOf(path)
	if want, ok := wanted(e.ErrorKind); ok {
		return fmt.Sprintf("%s must %s, not %s", subject, want, shown(valueAt(ex.value, path)))
	}
	return subject + " " + demand(e.ErrorKind)
}

// subjectOf names a value by its path, of which the end says most.
func subjectOf(path []string) string {
	const kept = 8
	switch {
	case len(path) == 0:
		return "the value"
	case len(path) > kept:
		return "…" + subjectOf(path[len(path)-kept:])
	}
	return fmt.Sprintf("%.300s", strings.Join(path, "."))
}

// wanted says what a value must be or do, for the faults that are clearest beside the value itself.
func wanted(fault jsonschema.ErrorKind) (string, bool) {
	switch k := fault.(type) {
	case *kind.Type:
		return "be " + series(each(k.Want, func(name string) string { return typeNouns[name] }), "or"), true
	case *kind.Enum:
		return "be " + series(each(k.Want, shown), "or"), len(k.Want) > 0
	case *kind.Const:
		return "be " + shown(k.Want), true
	case *notPlain:
		return "be written as " + k.want, true
	case *kind.Minimum:
		return "be at least " + decimal(k.Want), true
	case *kind.Maximum:
		return "be at most " + decimal(k.Want), true
	case *kind.ExclusiveMinimum:
		return "be more than " + decimal(k.Want), true
	case *kind.ExclusiveMaximum:
		return "be less than " + decimal(k.Want), true
	case *kind.MultipleOf:
		return "be a multiple of " + decimal(k.Want), true
	case *kind.Pattern:
		return fmt.Sprintf("be text that matches %.300s", k.Want), true
	}
	return "", false
}

// demand words the other faults.
func demand(fault jsonschema.ErrorKind) string {
	switch k := fault.(type) {
	case *kind.MinLength:
		return count("at least", k.Want, "character", k.Got)
	case *kind.MaxLength:
		return count("at most", k.Want, "character", k.Got)
	case *kind.MinItems:
		return count("at least", k.Want, "item", k.Got)
	case *kind.MaxItems:
		return count("at most", k.Want, "item", k.Got)
	case *kind.MinProperties:
		return count("at least", k.Want, "field", k.Got)
	case *kind.MaxProperties:
		return count("at most", k.Want, "field", k.Got)
	case *kind.Contains:
		return count("at least", 1, "matching item", 0)
	case *kind.MinContains:
		return count("at least", k.Want, "matching item", len(k.Got))
	case *kind.MaxContains:
		return count("at most", k.Want, "matching item", len(k.Got))
	case *kind.UniqueItems:
		return fmt.Sprintf("must not repeat an item, but items %d and %d are equal", k.Duplicates[0], k.Duplicates[1])
	case *kind.OneOf:
		return "must fit only one of its alternatives, but fits several"
	case *kind.Not:
		return `must not match the schema under "not"`
	case *kind.FalseSchema, *kind.Enum, nil:
		return "must be left out"
	}
	return fmt.Sprintf("is wrong: %.500s", fault.LocalizedString(message.NewPrinter(language.English)))
}

var typeNouns = map[string]string{
	"null": "null", "boolean": "a boolean", "integer": "an integer", "number": "a number", "string": "a string",
	"array": "an array", "object": "an object",
}

func needed(path, missing []string) string {
	return "a value is required for " + series(inside(path, missing), "and")
}

func count(bound string, want int, noun string, got int) string {
	if want != 1 {
		noun += "s"
	}
	return fmt.Sprintf("must have %s %d %s, not %d", bound, want, noun, got)
}

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}

// shown returns a value as a message quotes it: short, and only by its type if it holds others.
func shown(value any) string {
	if isContainer(value) && len(spell(value)) > maxShown {
		return typeNouns[typeOf(value)]
	}
	text := spell(value)
	if short := fmt.Sprintf("%.*s", maxShown, text); short != text {
		return short + "…"
	}
	return text
}

// How much a message shows of one value, in characters, and of a list.
const maxShown, maxListed = 80, 30

// series lists words as a sentence does.
func series(words []string, conjunction string) string {
	if len(words) > maxListed {
		words = append(words[:maxListed:maxListed], fmt.Sprintf("%d more", len(words)-maxListed))
	}
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " " + conjunction + " " + words[len(words)-1]
}

// inside returns the quoted paths of an object's members.
func inside(path, names []string) []string {
	return each(names, func(name string) string { return shown(strings.Join(append(slices.Clip(path), name), ".")) })
}

func each[T any](values []T, word func(T) string) []string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = word(value)
	}
	return words
}

// propertiesOf returns the sorted names of the properties of a schema, which may be nil.
func propertiesOf(s *jsonschema.Schema) []string {
	if s == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(s.Properties))
}
