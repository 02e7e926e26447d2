package journal

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

const maxRunID = 1024 // so that any database can index it

// CheckAppend returns an error unless events can follow position after in the journal of
// run. A [Store] calls it before it writes, with 0 for a new run.
func CheckAppend(run string, after int, events []Event) error {
	if after == 0 && (run == "" || len(run) > maxRunID || !utf8.ValidString(run)) {
		return fmt.Errorf("the run id %.40q must be 1 to %d bytes of UTF-8", run, maxRunID)
	}
	if after == 0 &&
		(len(events) == 0 || events[0].Run == nil || events[0].Kind != RunStarted || events[0].Run.ID != run) {
		return fmt.Errorf("run %q must begin with its own %s event", run, RunStarted)
	}
	for i := range events {
		switch e := &events[i]; {
		case e.Seq != after+1+i:
			return fmt.Errorf("run %q: event %d cannot follow event %d", run, e.Seq, after+i)
		case e.Kind == RunStarted && e.Seq != 1, e.Kind == Streamed,
			e.Kind == CallParked && e.Pending == nil, e.Kind == CallDecided && e.Decision == nil:
			return fmt.Errorf("run %q: event %d (%s) is incomplete or out of place", run, e.Seq, e.Kind)
		}
	}
	return nil
}

// SameEvents reports whether two lists of events are stored alike, for a [Store] to tell a repeated write.
func SameEvents(a, b []Event) bool {
	if len(a) != len(b) {
		return false
	}
	first, err := Encode(a)
	second, _ := Encode(b) // if it fails, they differ
	return err == nil && bytes.Equal(first, second)
}

// Format returns the options with which [Encode] writes JSON, for a [Store] to keep letters and summaries alike.
func Format() json.Options { return format }
