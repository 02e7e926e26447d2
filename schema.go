package errand

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"sync/atomic"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/errand-go/errand/internal/machine"
)

// A schema is a JSON Schema that is ready to use, or the reason why it is not.
type schema struct {
	text     json.RawMessage // compact
	resolved *jsonschema.Resolved
	err      error
	shapes   *shapes                  // of arguments that have matched, if only their shape matters
	list     atomic.Pointer[toolList] // the last that began with its tool
}

// Byte slices are not arrays of numbers in JSON.
var inference = &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[json.RawMessage](): {},
	reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
}}

func schemaFor[T any]() *schema {
	s, err := jsonschema.For[T](inference)
	if err != nil {
		return &schema{err: err}
	}
	if len(s.Types) == 2 && s.Types[1] == "object" { // T is a pointer
		s.Type, s.Types = "object", nil
	}
	text, err := json.Marshal(s)
	if err != nil {
		return &schema{err: err}
	}
	return resolve(s, text)
}

func parseSchema(text json.RawMessage) *schema {
	var s jsonschema.Schema
	var compact bytes.Buffer
	if err := errors.Join(json.Unmarshal(text, &s), json.Compact(&compact, text)); err != nil {
		return &schema{err: err}
	}
	return resolve(&s, compact.Bytes())
}

func resolve(s *jsonschema.Schema, text json.RawMessage) *schema {
	resolved, err := s.Resolve(nil)
	if err == nil {
		err = checkTypes(s)
	}
	return &schema{text: text, resolved: resolved, err: err}
}

// checkTypes finds a misspelt type, which would otherwise refuse every value.
func checkTypes(s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	switch s.Type {
	case "", "object", "array", "string", "number", "integer", "boolean", "null":
	default:
		return errors.New("unknown type " + s.Type)
	}
	err := checkTypes(s.Items)
	for _, property := range s.Properties {
		err = errors.Join(err, checkTypes(property))
	}
	return err
}

// check returns why a JSON text does not match, in words for the model that wrote it.
func (s *schema) check(text []byte) (value any, mismatch string) {
	if err := jsonv2.Unmarshal(text, &value); err != nil { // unlike v1 it refuses a name given twice
		return nil, "not valid JSON: " + strings.TrimPrefix(err.Error(), "jsontext: ")
	}
	if err := s.resolved.Validate(value); err != nil {
		return nil, strings.NewReplacer("validating root: ", "", "validating /properties/", "", "/properties/", ".").Replace(err.Error())
	}
	return value, ""
}

// checkArgs returns a [Retry] unless args are an object that matches.
func (s *schema) checkArgs(args json.RawMessage) error {
	if s.shapes.has(args) {
		return nil
	}
	value, mismatch := s.check(args)
	if mismatch != "" {
		return Retry("%s%s", machine.TextInvalid, mismatch)
	}
	if _, ok := value.(map[string]any); !ok {
		return Retry("%s", machine.TextNotObject)
	}
	s.shapes.add(args)
	return nil
}

// likeV1 decodes as encoding/json does, but without first checking JSON that has been checked.
var likeV1 = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

func decodeArgs[In any](args json.RawMessage, in *In) error {
	if err := jsonv2.Unmarshal(args, in, likeV1); err != nil {
		return Retry("%s%s", machine.TextInvalid, machine.Mismatch(err))
	}
	return nil
}

// marshal encodes a user's value for a model, which has no use for HTML escapes.
func marshal(value any) (json.RawMessage, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return bytes.TrimSuffix(b.Bytes(), []byte("\n")), err
}
