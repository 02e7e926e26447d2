package schema

import (
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/message"
)

// maxPlainDigits keeps a few bytes such as 1e999 from being written out in full.
const maxPlainDigits = 40

// wantPlainIntegers makes a schema that takes integers, but no other numbers, find fault with 5.0 and 1e3.
// JSON Schema allows them, but most programs that read an integer do not.
func wantPlainIntegers(s *jsonschema.Schema) {
	if s.Types == nil {
		return
	}
	if types := s.Types.ToStrings(); slices.Contains(types, "integer") && !slices.Contains(types, "number") {
		s.Extensions = append(s.Extensions, plainIntegers{})
	}
}

// plainIntegers is an extension of the validator.
type plainIntegers struct{}

func (plainIntegers) Validate(ctx *jsonschema.ValidatorContext, value any) {
	number, _ := value.(json.Number)
	if !strings.ContainsAny(string(number), ".eE") && number != "-0" {
		return
	}
	if exact, ok := new(big.Rat).SetString(string(number)); ok && len(exact.RatString()) <= maxPlainDigits {
		ctx.AddError(&notPlain{exact.RatString()})
	}
}

// notPlain is the kind of error that [plainIntegers] finds.
type notPlain struct{ want string }

func (*notPlain) KeywordPath() []string { return []string{"type"} }

func (k *notPlain) LocalizedString(*message.Printer) string { return "must be written as " + k.want }
