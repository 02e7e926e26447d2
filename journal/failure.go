package journal

// A FailureKind says where a [Failure] came from.
type FailureKind string

// The kinds of failure.
const (
	ConfigFailure  FailureKind = "config"    // a mistake in the setup
	LimitFailure   FailureKind = "limit"     // a spent limit, budget or quota
	ModelFailure   FailureKind = "model"     // a failed request or an unusable answer
	ToolFailure    FailureKind = "tool"      // a tool or hook returned an error, panicked or spent its retries
	TimeoutFailure FailureKind = "timeout"   // an agent ran past its Timeout
	StoreFailure   FailureKind = "store"     // the journal could not be written
	Cancellation   FailureKind = "cancelled" // the run or task was cancelled
	Departure      FailureKind = "left"      // the process left the run, to be resumed later
)

// A Failure is an error as plain data, so that it survives a restart.
type Failure struct {
	Kind FailureKind `json:"kind"`
	// Agent is the path of the agent that met it, as "lead/payer".
	Agent string `json:"agent,omitempty"`
	// Message is the real error, which may hold secrets.
	Message string `json:"message"`
	// Public is what models and end users may be told.
	Public string `json:"public"`
	// Limit names what a LimitFailure spent: a field of [Limits] in its JSON spelling, or "quota".
	Limit string `json:"limit,omitempty"`
	Stack string `json:"stack,omitempty"` // of a panic
	// BadHistory says that the model refused the task's history itself, so continuing the task would not help.
	BadHistory bool `json:"bad_history,omitzero"`
	// Err is the original error. It does not outlive its process.
	Err error `json:"-"`
}

func (f *Failure) Error() string {
	if f.Agent == "" {
		return f.Message
	}
	return f.Agent + ": " + f.Message
}

func (f *Failure) Unwrap() error { return f.Err }
