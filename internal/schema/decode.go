package schema

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// Decode reads JSON into a zero value as package encoding/json does, except that an integer
// that a float64 would round becomes a [json.Number] in an interface.
func Decode(text []byte, into any) error {
	err := decode(text, into)
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && e.Field != "" {
		return fmt.Errorf("%s cannot be the %s", e.Field, e.Value)
	}
	return err
}

// hasLongNumber reports whether text has as many digits in a row as a float64 can fail to hold.
func hasLongNumber(text []byte) bool {
	digits := 0
	for _, b := range text {
		digits++
		if b < '0' || b > '9' {
			digits = 0
		} else if digits == 16 {
			return true
		}
	}
	return false
}

func decode(text []byte, into any) error {
	if _, raw := into.(*json.RawMessage); raw || !hasLongNumber(text) || !json.Valid(text) {
		return json.Unmarshal(text, into)
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(into); err != nil {
		return err
	}
	makeFloats(reflect.ValueOf(into))
	return nil
}

// makeFloats turns each [json.Number] in v's interfaces into a float64, unless that would round an integer.
func makeFloats(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		if !v.CanSet() {
			return
		}
		number, ok := v.Interface().(json.Number)
		f, err := number.Float64()
		if ok && err == nil &&
			(strings.ContainsAny(string(number), ".eE") || strconv.FormatFloat(f, 'f', -1, 64) == string(number)) {
			v.Set(reflect.ValueOf(f))
		}
		makeFloats(v.Elem())
	case reflect.Pointer:
		makeFloats(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			makeFloats(v.Index(i))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			settable := reflect.New(value.Type()).Elem()
			settable.Set(value)
			makeFloats(settable)
			v.SetMapIndex(key, settable)
		}
	case reflect.Struct:
		if implements[json.Unmarshaler](v.Type()) || implements[encoding.TextUnmarshaler](v.Type()) {
			return // its own code filled it
		}
		for _, f := range fieldsOf(v.Type()) {
			if field, err := v.FieldByIndexErr(f.Index); err == nil {
				makeFloats(field)
			}
		}
	}
}
