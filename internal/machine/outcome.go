package machine

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A Signal is what user code meant by what it returned.
type Signal uint8

// The signals.
const (
	OK           Signal = iota // Text and Files, or Reply
	Skip                       // Text and Files
	Fail                       // Text, Details, Disable
	Retry                      // Text
	Transient                  // Failure, RetryAfter, Crowded
	NeedApproval               // Args, Details
	Defer                      // Args, Details
	Blocked                    // a nested call or run has parked; Failure
	Denied                     // a nested call was; Text
	Interrupted                // a nested call was; Text
	Error                      // Failure
	Lost                       // the step never reported, and may or may not have run; what its tool said, as for Fail
	NeedAnswer                 // Args, Question
	Stop                       // the call had no effect, and needs something that an operator can mend; Failure
)

// A Stage is how far a call got.
type Stage uint8

// The stages.
const (
	Validating Stage = iota // its arguments are not known to be valid
	Checked                 // they match the schema, and its body has not begun
	InBody
	AfterBody // its body has succeeded
)

// An Outcome is how a [Step] ended, as plain data. An engine's workers send it to each other
// through the store, so its field names, and the numbers of signals and stages, must not change.
type Outcome struct {
	Signal  Signal           `json:"signal,omitzero"`
	Stage   Stage            `json:"stage,omitzero"`
	Text    string           `json:"text,omitempty"`
	Files   []chat.File      `json:"files,omitempty"`
	Details json.RawMessage  `json:"details,omitempty"`
	Args    json.RawMessage  `json:"args,omitempty"` // as the hooks left them
	Disable bool             `json:"disable,omitzero"`
	Failure *journal.Failure `json:"failure,omitempty"`
	// Question is what its tool asks.
	Question *journal.Question `json:"question,omitempty"`
	// TimedOut says that the step's [Step.Timeout] had passed when it ended.
	TimedOut bool `json:"timed_out,omitzero"`
	// Spent is what would have been a [Charge], had the step run in the machine's process.
	Spent chat.Usage `json:"spent,omitzero"`

	// Reply is set whenever the model replied, whatever a hook then said. With a failed
	// request it can hold the usage.
	Reply *chat.Reply `json:"reply,omitempty"`
	// FromModel says that the model itself failed, not a hook.
	FromModel bool `json:"from_model,omitzero"`
	// FromHook says that a hook gave the reply, so that no model was asked.
	FromHook bool `json:"from_hook,omitzero"`
	// Overruled is as in [journal.Event].
	Overruled bool `json:"overruled,omitzero"`
	// Refusal is set if the model refused the request for its size or for a file, and Window if it named that.
	Refusal chat.ErrorKind `json:"refusal,omitempty"`
	Window  int            `json:"window,omitzero"`
	// Unsent says that the request failed before it reached a server.
	Unsent     bool  `json:"unsent,omitzero"`
	RetryAfter int64 `json:"retry_after,omitzero"` // a time.Duration
	Crowded    bool  `json:"crowded,omitzero"`

	// Reasons, Preview and Subject go with NeedApproval.
	Reasons []journal.Reason `json:"reasons,omitempty"`
	Preview *journal.Preview `json:"preview,omitempty"`
	Subject *journal.Subject `json:"subject,omitempty"`
	Stale   bool             `json:"stale,omitzero"` // the preview that was approved no longer holds

	Change   *Change             `json:"change,omitempty"`
	Added    []journal.AddedTool `json:"added,omitempty"`
	Notes    map[string]string   `json:"notes,omitempty"`
	History  *History            `json:"-"`
	Past     *Past               `json:"-"`
	Limits   *journal.Limits     `json:"limits,omitempty"`
	Decision *journal.Decision   `json:"decision,omitempty"`

	shown   *journal.Preview // in place of Preview, one that is on record already
	guessed bool             // Window is a guess that is on record, and not the provider's figure

	// Err is the error as it was returned, for the caller of a nested call.
	Err error `json:"-"`
}

func (o *Outcome) retryAfter() time.Duration { return time.Duration(o.RetryAfter) }

var errLocal = errors.New("the past is read by the process that needs it, and is not sent")

// GobEncode lets an [Outcome] that has no Past be sent. gob refuses a field
// whose type exports nothing, even if it is nil.
func (*Past) GobEncode() ([]byte, error) { return nil, errLocal }

// GobDecode matches [Past.GobEncode].
func (*Past) GobDecode([]byte) error { return errLocal }
