package public

import (
	"encoding/json"
	"strings"
)

// Object returns arguments if they are a JSON object, and otherwise {}.
func Object(args []byte) json.RawMessage {
	if !json.Valid(args) || !strings.HasPrefix(strings.TrimSpace(string(args)), "{") {
		return json.RawMessage("{}")
	}
	return args
}

// JSON encodes a value of a protocol's own types, which cannot fail.
func JSON(v any) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}
