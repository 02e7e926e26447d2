// Package form turns the schema of a question into fields, for the terminal and the page.
package form

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/errand-go/errand/internal/schema"
)

// A Field is one member of an answer.
type Field struct {
	Name        string `json:"name"`
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
	// Type is JSON Schema's name for it, or "" if it has none.
	Type     string `json:"type"`
	Required bool   `json:"required,omitzero"`
	Default  string `json:"default,omitempty"` // as JSON
	// Choices are all the values that it, or each of its items, can have.
	Choices []Choice `json:"choices,omitempty"`

	schema json.RawMessage
}

// A Choice is a value, as JSON, and what it is called.
type Choice struct {
	Value string `json:"value"`
	Label string `json:"label"`
}

type property struct {
	Type, Title, Description string
	Default, Const           json.RawMessage
	Enum                     []json.RawMessage
	EnumNames                []string
	OneOf, AnyOf             []property
	Items                    *property
}

// Fields returns the fields of an object's schema, the required ones first.
func Fields(text json.RawMessage) []Field {
	var object struct {
		Properties map[string]json.RawMessage
		Required   []string
	}
	_ = json.Unmarshal(text, &object) // what cannot be read is not asked for
	var required, optional []Field
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		var p property
		_ = json.Unmarshal(object.Properties[name], &p) // likewise
		f := Field{
			Name: name, Label: cmp.Or(p.Title, name), Description: p.Description, Type: p.Type, Choices: p.choices(),
			Required: slices.Contains(object.Required, name), schema: object.Properties[name],
		}
		if string(p.Default) != "null" {
			f.Default = string(p.Default)
		}
		for _, other := range p.AnyOf { // as an optional field is written in Python
			if other.Type != "null" {
				f.Type = cmp.Or(f.Type, other.Type)
			}
		}
		if f.Required {
			required = append(required, f)
		} else {
			optional = append(optional, f)
		}
	}
	return append(required, optional...)
}

func (p *property) choices() (choices []Choice) {
	switch {
	case p.Items != nil:
		return p.Items.choices()
	case p.Type == "boolean":
		return []Choice{{"true", "yes"}, {"false", "no"}}
	case p.Const != nil:
		return []Choice{{string(p.Const), cmp.Or(p.Title, asText(p.Const))}}
	}
	for i, value := range p.Enum {
		choices = append(choices, Choice{string(value), asText(value)})
		if i < len(p.EnumNames) {
			choices[i].Label = p.EnumNames[i]
		}
	}
	for _, other := range slices.Concat(p.OneOf, p.AnyOf) {
		choices = append(choices, other.choices()...)
	}
	return choices
}

func asText(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// Parse turns what a person typed into the field's value. For an empty line that is its default,
// or nil if it has none and can be left out.
func (f *Field) Parse(line string) (value json.RawMessage, err error) {
	switch line = strings.TrimSpace(line); {
	case line == "" && f.Default != "":
		return json.RawMessage(f.Default), nil
	case line == "" && f.Required:
		return nil, errors.New("it is required")
	case line == "":
		return nil, nil
	case f.Choices != nil:
		value, err = f.choose(line)
	case f.Type != "string" && json.Valid([]byte(line)):
		value = json.RawMessage(line)
	default:
		value, err = json.Marshal(line)
	}
	if s := schema.Parse(f.schema); err == nil && s.Err == nil {
		if mismatch := s.Check(value); mismatch != "" {
			err = errors.New(mismatch)
		}
	}
	return value, err
}

// choose reads a choice, or for a list several with commas between them.
func (f *Field) choose(line string) (json.RawMessage, error) {
	words := []string{line}
	if f.Type == "array" {
		words = strings.Split(line, ",")
	}
	var values []string
	for _, word := range words {
		i := f.indexOf(strings.TrimSpace(word))
		if i < 0 {
			return nil, errors.New("it is not one of the choices")
		}
		values = append(values, f.Choices[i].Value)
	}
	if f.Type == "array" {
		return json.RawMessage("[" + strings.Join(values, ",") + "]"), nil
	}
	return json.RawMessage(values[0]), nil
}

// indexOf finds a choice by its label or value, or else by its number. It returns -1 if there is none.
func (f *Field) indexOf(word string) int {
	i := slices.IndexFunc(f.Choices, func(c Choice) bool {
		return strings.EqualFold(word, c.Label) || word == asText(json.RawMessage(c.Value)) ||
			f.Type == "boolean" && strings.EqualFold(word, c.Label[:1])
	})
	if n, err := strconv.Atoi(word); i < 0 && err == nil && f.Numbered() && n >= 1 && n <= len(f.Choices) {
		return n - 1
	}
	return i
}

// Numbered reports whether a choice can be given by its place in the list, which no choice could be taken for.
func (f *Field) Numbered() bool {
	return f.Type != "boolean" && !slices.ContainsFunc(f.Choices, func(c Choice) bool {
		_, labelErr := strconv.Atoi(c.Label)
		_, valueErr := strconv.Atoi(asText(json.RawMessage(c.Value)))
		return labelErr == nil || valueErr == nil
	})
}
