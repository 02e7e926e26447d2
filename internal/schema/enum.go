package schema

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// limitTo limits a string or an integer, or the items of a list of them, to choices that commas separate.
func (n *node) limitTo(choices string) error {
	if n.Items != nil {
		return n.Items.limitTo(choices)
	}
	for choice := range strings.SplitSeq(choices, ",") {
		choice = strings.TrimSpace(choice)
		number, err := strconv.ParseInt(choice, 10, 64)
		switch {
		case slices.Contains(n.Type, "string"):
			quoted, _ := jsontext.AppendQuote(nil, choice) // it mends invalid UTF-8
			n.Enum = append(n.Enum, quoted)
		case !slices.Contains(n.Type, "integer"):
			return errors.New("only strings and integers, and lists of them, can have an enum")
		case err != nil:
			return fmt.Errorf("its enum has %q, which is not an integer", choice)
		default:
			n.Enum = append(n.Enum, strconv.AppendInt(nil, number, 10))
		}
	}
	if slices.Contains(n.Type, "null") {
		n.Enum = append(n.Enum, jsontext.Value("null"))
	}
	return nil
}
