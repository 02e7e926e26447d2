package journaltest

import (
	"time"

	"github.com/errand-go/errand/journal"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 123456789, time.UTC)

// Started returns the first event of a run.
func Started(run string, labels map[string]string) journal.Event {
	return journal.Event{Seq: 1, Time: epoch, Kind: journal.RunStarted,
		Run: &journal.RunStart{
			Version: journal.Version, ID: run, Agent: "lead", Prompt: "Refund order 7", Labels: labels, Seed: 1<<64 - 1,
		}}
}

// Told returns an event that holds text.
func Told(text string) journal.Event {
	return journal.Event{Kind: journal.TaskTold, Task: journal.Root, Text: text}
}

// Parked returns an event that parks a call.
func Parked(id string) journal.Event {
	return journal.Event{Kind: journal.CallParked, Task: journal.Root, Call: "c1", Pending: &journal.Pending{
		ID: id, Kind: journal.NeedsApproval, Agent: "lead", Task: journal.Root, Call: "c1", Tool: "pay",
		Args: []byte(`{"cents":1e2,"to":"\u00e9<"}`)}}
}

// Decided returns an event that approves a parked call.
func Decided(id string) journal.Event {
	return journal.Event{
		Kind: journal.CallDecided, Task: journal.Root, Call: "c1",
		Decision: &journal.Decision{ID: id, Verdict: journal.Approve},
	}
}

// Read returns an event that answers a letter.
func Read(letter string) journal.Event {
	return journal.Event{Kind: journal.LetterRead, Letter: letter}
}
