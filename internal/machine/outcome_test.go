package machine

import (
	"bytes"
	"encoding/gob"
	"errors"
	"testing"
)

// Temporal's workers send each other outcomes with gob, which refuses a type for any of its fields, set or not.
func TestOutcomeCanBeSentToAnotherWorker(t *testing.T) {
	var wire bytes.Buffer
	var got Outcome
	err := errors.Join(gob.NewEncoder(&wire).Encode(Outcome{Text: "done"}), gob.NewDecoder(&wire).Decode(&got))
	if err != nil || got.Text != "done" {
		t.Fatal(got, err)
	}
}
