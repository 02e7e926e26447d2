package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply JSON from outside may be nested.
const MaxDepth = 200

// Validation does exact arithmetic, whose cost grows with a number's digits.
const maxDigits, maxExponentDigits = 1000, 3

var errTooDeep = fmt.Errorf("it is nested more than %d levels deep", MaxDepth)

// TooDeep reports whether JSON is nested past [MaxDepth].
func TooDeep(text []byte) bool {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= MaxDepth {
		return false
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for dec.StackDepth() <= MaxDepth {
		if _, err := dec.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// parse decodes JSON without rounding its numbers. It refuses a name that is given twice.
func parse(text []byte) (any, error) {
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(text))
	value, err := parseValue(dec)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return nil, errors.New("it ends before it is complete")
	case err != nil:
		return nil, errors.New(strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the value")
	}
	return value, nil
}

func parseValue(dec *jsontext.Decoder) (any, error) {
	token, err := dec.ReadToken()
	switch {
	case err != nil:
		return nil, err
	case dec.StackDepth() > MaxDepth:
		return nil, errTooDeep
	}
	switch token.Kind() {
	case '{':
		return parseObject(dec)
	case '[':
		return parseArray(dec)
	case '0':
		return parseNumber(token.String())
	case '"':
		return token.String(), nil
	case 'n':
		return nil, nil
	}
	return token.Bool(), nil
}

func parseObject(dec *jsontext.Decoder) (map[string]any, error) {
	object := map[string]any{}
	for {
		token, err := dec.ReadToken()
		if err != nil || token.Kind() == '}' {
			return object, err
		}
		name := token.String()
		object[name], err = parseValue(dec)
		if err != nil {
			return nil, err
		}
	}
}

func parseArray(dec *jsontext.Decoder) ([]any, error) {
	array := []any{}
	for dec.PeekKind() != ']' {
		item, err := parseValue(dec)
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := dec.ReadToken()
	return array, err
}

func parseNumber(text string) (json.Number, error) {
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(text) > maxDigits || len(strings.TrimLeft(exponent, "+-0")) > maxExponentDigits {
		return "", fmt.Errorf("the number %.30s is out of range", text)
	}
	return json.Number(text), nil
}

// valueAt returns the part of a parsed value that a path of names and indexes leads to.
func valueAt(value any, path []string) any {
	for _, step := range path {
		switch v := value.(type) {
		case map[string]any:
			value = v[step]
		case []any:
			i, _ := strconv.Atoi(step) // the validator wrote it
			value = v[i]
		}
	}
	return value
}

// spell returns a parsed value as JSON.
func spell(value any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(value) // it came from JSON
	return strings.TrimSuffix(b.String(), "\n")
}
