package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/errand-go/errand/internal/schema"
)

// This file says when two calls have the same arguments. What a person approved must match digit for digit.
// A repeat only has to mean the same, as 1.0 does for 1.

// sameJSON reports whether two valid values differ at most in their spacing and in the order of their members.
func sameJSON(a, b json.RawMessage) bool { return sortedJSON(a) == sortedJSON(b) }

// sortedJSON returns valid JSON with its members sorted, and its numbers as they are.
func sortedJSON(data json.RawMessage) string {
	var value any
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	_ = dec.Decode(&value) // it is valid

	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(value) // it was just decoded
	return strings.TrimSpace(b.String())
}

// identity names a call by its tool and what its arguments mean, however they are spelt.
// It is never a [roundedIdentity], which may be that of another call.
func identity(tool string, args json.RawMessage) string {
	return digest("exact", tool, cmp.Or(canonical(args), string(args)))
}

func (c *call) identity() string { return identity(c.Name, c.Args) }

// roundedIdentity is the identity that format 1 recorded for a call, in which every number is a float64.
func roundedIdentity(tool string, args json.RawMessage) string {
	var value any
	if json.Unmarshal(args, &value) != nil {
		return digest(tool, string(args))
	}
	rounded, _ := json.Marshal(value) // it was just decoded
	return digest(tool, string(rounded))
}

// canonical returns JSON with its members sorted and its spelling made uniform. Long integers keep all their digits.
func canonical(data json.RawMessage) string {
	var value any
	if schema.Decode(data, &value) != nil {
		return ""
	}
	data, _ = json.Marshal(value) // it was just decoded
	return string(data)
}
