package journal

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// The errors of a journal that cannot be read, found with [errors.Is].
var (
	ErrDamaged = errors.New("the journal is damaged")
	ErrNewer   = errors.New("the journal was written by a newer version of errand")
)

// Strings in raw JSON, such as arguments and signatures, keep their spelling, and {} is not left out.
var format = json.JoinOptions(jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true), jsonv1.OmitEmptyWithLegacySemantics(true))

// Encode returns events as a JSON array, the form in which they are stored.
func Encode(events []Event) ([]byte, error) { return json.Marshal(events, format) }

// Decode reads what [Encode] wrote.
func Decode(data []byte) ([]Event, error) {
	var events []Event
	if err := json.Unmarshal(data, &events, format); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return events, nil
}
