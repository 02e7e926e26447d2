package schema

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// An object is the members of a JSON object, in order and as they are spelt, so that
// changing one leaves the others just as they were.
type object []entry

type entry struct {
	name   string
	quoted jsontext.Value // the name
	value  jsontext.Value
}

// split returns what is directly inside a valid array, or the names and values inside an object.
func split(text jsontext.Value) (parts []jsontext.Value) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	_, _ = dec.ReadToken() // the opening bracket
	for {
		part, err := dec.ReadValue()
		if err != nil { // the closing one
			return parts
		}
		end := int(dec.InputOffset())
		parts = append(parts, text[end-len(part):end:end])
	}
}

func joinArray(items []jsontext.Value) jsontext.Value {
	text := jsontext.Value("[")
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, item...)
	}
	return append(text, ']')
}

func splitObject(text jsontext.Value) (o object) {
	for pair := range slices.Chunk(split(text), 2) {
		o = append(o, entry{unquote(pair[0]), pair[0], pair[1]})
	}
	return o
}

func (o object) join() jsontext.Value {
	text := jsontext.Value("{")
	for i, e := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, e.quoted...), ':'), e.value...)
	}
	return append(text, '}')
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(e entry) bool { return e.name == name })
}

// get returns a member's value, or nil.
func (o object) get(name string) jsontext.Value {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o *object) set(name string, value jsontext.Value) {
	if i := o.index(name); i >= 0 {
		(*o)[i].value = value
	} else {
		*o = append(*o, entry{name, quote(name), value})
	}
}

// take removes a member, and returns its value or nil.
func (o *object) take(name string) jsontext.Value {
	value := o.get(name)
	*o = slices.DeleteFunc(*o, func(e entry) bool { return e.name == name })
	return value
}

func quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // it mends invalid UTF-8
	return quoted
}

// unquote returns the text of a JSON string, and "" for any other value.
func unquote(value jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, value)
	return string(text)
}
