package errand

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/errand-go/errand/internal/machine"
)

// The values of a plan pass through the journal as text. This file sees to it that none is lost on the way.

// encodeValue is the reverse of [decode].
func encodeValue[T any](value T) (string, error) {
	if text, isText := any(&value).(*string); isText {
		return *text, nil
	}
	data, err := marshal(value)
	return string(data), err
}

// encodeResult encodes what a function returned, unless the journal cannot take it.
func encodeResult[T any](value T) (string, error) {
	text, err := encodeValue(value)
	switch {
	case err != nil:
		return "", fmt.Errorf("its result cannot be recorded: %w", err)
	case len(text) > machine.MaxResult:
		return "", fmt.Errorf("its result of %d bytes is over the limit of %d", len(text), machine.MaxResult)
	}
	return text, nil
}

// decodeResult reads a result, which may have been recorded for other code. what names its step.
func decodeResult[T any](text, what string) (T, error) {
	if text == "" {
		return *new(T), nil
	}
	value, err := decode[T](text)
	if err != nil {
		return value, misfit[T](what, err)
	}
	return value, nil
}

// decodeWhole is decodeResult for what [encodeResult] wrote. T must have a place for each of its fields,
// so that one which was renamed does not come back as zero.
func decodeWhole[T any](text, what string) (T, error) {
	value, err := decodeResult[T](text, what)
	if err != nil || text == "" {
		return value, err
	}
	if again, _ := encodeValue(value); again == text { // even if T writes fields that it does not read
		return value, nil
	}
	strict := json.NewDecoder(strings.NewReader(text))
	strict.DisallowUnknownFields()
	if err := strict.Decode(new(T)); err != nil {
		return value, misfit[T](what, err)
	}
	return value, nil
}

func misfit[T any](what string, err error) error {
	return &ConfigError{fmt.Errorf("the result of %s does not fit %v: %w", what, reflect.TypeFor[T](), err)}
}

// checkExported refuses a type of which JSON would keep nothing: a struct whose fields are all unexported,
// or a pointer to it, or a collection of it. what names the value.
func checkExported(t reflect.Type, what string) error {
	for seen := map[reflect.Type]bool{}; t != nil && !seen[t] && !encodesItself(t); t = t.Elem() {
		seen[t] = true
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			continue
		case reflect.Struct:
			if t.NumField() > 0 && !hasExportedField(t) {
				return &ConfigError{fmt.Errorf("%s passes through JSON, but %v has no exported fields", what, t)}
			}
		}
		break
	}
	return nil
}

func encodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func hasExportedField(t reflect.Type) bool {
	for field := range t.Fields() {
		if field.IsExported() || field.Anonymous {
			return true
		}
	}
	return false
}
