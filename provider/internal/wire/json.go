package wire

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient keeps a stray byte in a tool's output or a model's reply from failing a request.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Marshal encodes v.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, lenient) }

// Unmarshal decodes data into v.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, lenient) }

// Quote returns s as a JSON string.
func Quote(s string) jsontext.Value {
	v, _ := jsontext.AppendQuote(nil, joinHalves(s)) // which is valid
	return v
}

// Text returns what a JSON string says, "" for null, and any other value as it is written.
// A string that begins or ends inside a character keeps that part, for [joinHalves].
func Text(v jsontext.Value) string {
	switch v.Kind() {
	case '"':
		text, err := jsontext.AppendUnquote(make([]byte, 0, 512), v)
		if err != nil {
			return unquotePiece(v)
		}
		return string(text)
	case 'n':
		return ""
	}
	return string(v)
}

// Present reports whether a member was there and not null.
func Present(v jsontext.Value) bool { return len(v) > 0 && v.Kind() != 'n' }

// An Object is a JSON object that keeps its members, known or not, in order.
type Object []Member

// A Member is a name and its value.
type Member struct {
	Name  string
	Value jsontext.Value
}

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (o *Object) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if t, err := dec.ReadToken(); err != nil || t.Kind() == 'n' {
		return err
	} else if t.Kind() != '{' {
		return errors.New("want a JSON object")
	}
	for {
		t, err := dec.ReadToken()
		if err != nil || t.Kind() == '}' {
			return err
		}
		name := t.String()
		v, err := dec.ReadValue()
		if err != nil {
			return err
		}
		*o = append(*o, Member{name, v.Clone()})
	}
}

// JSON returns the encoded object.
func (o Object) JSON() jsontext.Value {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, Quote(m.Name)...), ':'), m.Value...)
	}
	return append(out, '}')
}

// Get returns a member's value, or nil.
func (o Object) Get(name string) jsontext.Value {
	for _, m := range o {
		if m.Name == name {
			return m.Value
		}
	}
	return nil
}

// Set replaces or adds a member.
func (o *Object) Set(name string, v jsontext.Value) {
	if i := slices.IndexFunc(*o, func(m Member) bool { return m.Name == name }); i >= 0 {
		(*o)[i].Value = v
	} else {
		*o = append(*o, Member{name, v})
	}
}

// Delete removes a member.
func (o *Object) Delete(name string) {
	*o = slices.DeleteFunc(*o, func(m Member) bool { return m.Name == name })
}

// Open encodes params, merges extra into it, and opens an array as its last member.
func Open(params any, extra []byte, array string) ([]byte, error) {
	data, err := Marshal(params)
	if err != nil {
		return nil, err
	}
	if len(extra) > 0 {
		var o Object
		if err := Unmarshal(extra, &o); err != nil {
			return nil, fmt.Errorf("extra settings: %w", err)
		}
		if o.Get(array) != nil {
			return nil, fmt.Errorf("extra settings cannot set %q", array)
		}
		data = merge(data, o)
	}
	if data = data[:len(data)-1]; len(data) > 1 {
		data = append(data, ',')
	}
	return append(append(data, Quote(array)...), ":["...), nil
}

// merge adds extra to a valid object. Objects merge, lists of tools join, and null removes.
func merge(object jsontext.Value, extra Object) jsontext.Value {
	var o Object
	_ = Unmarshal(object, &o)
	for _, m := range extra {
		switch old := o.Get(m.Name); {
		case m.Value.Kind() == 'n':
			o.Delete(m.Name)
		case old.Kind() == '{' && m.Value.Kind() == '{':
			var inner Object
			_ = Unmarshal(m.Value, &inner)
			o.Set(m.Name, merge(old, inner))
		case m.Name == "tools" && old.Kind() == '[' && m.Value.Kind() == '[':
			var ours, theirs []jsontext.Value
			_, _ = Unmarshal(old, &ours), Unmarshal(m.Value, &theirs)
			joined, _ := Marshal(append(ours, theirs...))
			o.Set(m.Name, joined)
		default:
			o.Set(m.Name, m.Value)
		}
	}
	return o.JSON()
}
