package machine

import (
	"time"

	"github.com/errand-go/errand/journal"
)

// Output is what the driver has to do, in the order of the fields.
type Output struct {
	Events        []journal.Event
	Start         []*Step // report each with [Machine.Done]
	Cancel        []*Step // cancel their contexts
	NestedResults []NestedResult
	Warn          []journal.Task // failures that the caller will not otherwise hear of
	Untold        []Untold
	Refused       []error // why decisions of the approver or the answerer were not taken
	// Wake is when to call Flush again at the latest, or zero.
	Wake time.Time
	// Over says that nothing is in flight, and that this machine has no more to do.
	Over bool
}
