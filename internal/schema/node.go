package schema

import (
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A node is a schema that is being made. The zero value takes anything.
type node struct {
	Ref             string           `json:"$ref,omitzero"`
	Type            types            `json:"type,omitzero"`
	AnyOf           []*node          `json:"anyOf,omitzero"`
	Properties      members          `json:"properties,omitzero"`
	Items           *node            `json:"items,omitzero"`
	Description     string           `json:"description,omitzero"`
	Enum            []jsontext.Value `json:"enum,omitzero"`
	Format          string           `json:"format,omitzero"`
	Pattern         string           `json:"pattern,omitzero"`
	ContentEncoding string           `json:"contentEncoding,omitzero"`
	Minimum         *int64           `json:"minimum,omitzero"`
	Maximum         *int64           `json:"maximum,omitzero"`
	MinItems        *int             `json:"minItems,omitzero"`
	MaxItems        *int             `json:"maxItems,omitzero"`
	Required        []string         `json:"required,omitzero"`
	PropertyNames   *node            `json:"propertyNames,omitzero"`
	Additional      *node            `json:"additionalProperties,omitzero"`
	Defs            members          `json:"$defs,omitzero"`

	never bool // it takes nothing
}

func typed(names ...string) *node { return &node{Type: names} }

// orNull returns n, which may be nil, taking null as well.
func orNull(n *node) *node {
	switch {
	case n == nil:
	case n.Ref != "":
		return &node{AnyOf: []*node{typed("null"), n}}
	case n.Type != nil && !slices.Contains(n.Type, "null"):
		n.Type = append(types{"null"}, n.Type...)
	}
	return n
}

func (n *node) encode() ([]byte, error) { return jsonv2.Marshal(n) }

func (n *node) MarshalJSONTo(enc *jsontext.Encoder) error {
	if n.never {
		return enc.WriteToken(jsontext.False)
	}
	type plain node
	return jsonv2.MarshalEncode(enc, (*plain)(n))
}

// types are the names in a "type". One alone needs no list.
type types []string

func (t types) MarshalJSONTo(enc *jsontext.Encoder) error {
	if len(t) == 1 {
		return enc.WriteToken(jsontext.String(t[0]))
	}
	return jsonv2.MarshalEncode(enc, []string(t))
}

// members are named schemas, in the order in which a model should write their values.
type members []member

type member struct {
	name string
	*node
}

func (ms members) find(name string) *node {
	return ms[slices.IndexFunc(ms, func(m member) bool { return m.name == name })].node
}

func (ms members) MarshalJSONTo(enc *jsontext.Encoder) error {
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, m := range ms {
		if err := enc.WriteToken(jsontext.String(m.name)); err != nil {
			return err
		}
		if err := m.MarshalJSONTo(enc); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndObject)
}
