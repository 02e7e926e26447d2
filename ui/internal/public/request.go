package public

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/errand-go/errand/chat"
)

// A Request is what a client asks of a thread. None of it is trusted.
type Request struct {
	Thread string
	// Said is the client's conversation, without calls and results.
	Said []Said
	// Context goes to the model with a new message, as the user's words.
	Context string
	// Redo has the last message answered again, in place of all that followed it.
	Redo bool
	// Whole says that a stream can hold several turns. If not, it holds one.
	Whole bool
	// KeepWaiting says that a new message is not to deny the calls that wait.
	KeepWaiting bool
	Tools       []Tool
	Approvals   []Approval
	// Results are by the id of their call.
	Results map[string]*chat.Result
	Has     Has
}

// Said is one message of a client's.
type Said struct {
	ID    string
	User  bool
	Text  string
	Files []chat.File
	// Unfit says why the message cannot be used, if it cannot.
	Unfit error
}

// A Tool runs in the client.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
}

// An Approval answers the [Ask] with its ID.
type Approval struct {
	ID       string
	Approved bool
	Always   bool // grant the calls like it too
	Args     json.RawMessage
	Reason   string
}

// Has is what a client already holds, by id, and is not sent again.
type Has struct {
	Texts          map[string]string
	Calls, Results map[string]bool
	// Tasks says of each subagent whether it has ended. It is set for a client that keeps
	// subagents' states in place of their text, and which is therefore sent only new text.
	Tasks map[string]bool
	// Ended has the calls and subagents whose end such a client holds in an earlier turn.
	Ended map[string]bool
}

// NewHas returns a Has that can be filled in.
func NewHas() Has {
	return Has{Texts: map[string]string{}, Calls: map[string]bool{}, Results: map[string]bool{}}
}

// A Refusal is an error whose text is meant for the client.
type Refusal struct {
	Status int
	Text   string
}

func (r *Refusal) Error() string { return r.Text }

// Refuse returns a [*Refusal] with an HTTP status.
func Refuse(status int, format string, args ...any) error {
	return &Refusal{status, fmt.Sprintf(format, args...)}
}

// Bad returns a [*Refusal] of a malformed request.
func Bad(format string, args ...any) error { return Refuse(http.StatusBadRequest, format, args...) }
