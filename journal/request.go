package journal

import (
	"encoding/json"

	"github.com/errand-go/errand/chat"
)

// A Setup is all that a model request holds besides its messages. It holds no credential.
type Setup struct {
	Model        string          `json:"model,omitempty"` // as "provider:model", if the model gives its name
	Instructions string          `json:"instructions,omitempty"`
	Tools        []chat.ToolSpec `json:"tools,omitempty"`
	Output       json.RawMessage `json:"output,omitempty"`
	Settings     chat.Settings   `json:"settings,omitzero"`
	// MaxResultBytes and MaxTurnBytes are the agent's settings, by which results were cut.
	MaxResultBytes int `json:"max_result_bytes,omitzero"`
	MaxTurnBytes   int `json:"max_turn_bytes,omitzero"`
	// Recall is the name of the tool to which cut results and stubs refer.
	Recall string `json:"recall,omitempty"`
	// Supplied is set if the agent has toolsets. It is no part of the request, nor of the setup's ID.
	Supplied *Supplied `json:"supplied,omitempty"`
}

// Supplied is what an agent had from its toolsets, so that a replay need not open them.
type Supplied struct {
	Instructions string         `json:"instructions,omitempty"`
	Tools        []SuppliedTool `json:"tools,omitempty"`
	// Held are the declarations of the tools that were held back behind the search tool.
	Held []chat.ToolSpec `json:"held,omitempty"`
}

// A SuppliedTool has the settings of a toolset's tool.
type SuppliedTool struct {
	Name  string `json:"name"`
	Added bool   `json:"added,omitzero"` // during the run
	// Checked says that it has checks of its own, which a replay takes as recorded.
	Checked         bool  `json:"checked,omitzero"`
	Approval        bool  `json:"approval,omitzero"`
	DefaultApproval bool  `json:"default_approval,omitzero"`
	Idempotent      bool  `json:"idempotent,omitzero"`
	Alone           bool  `json:"alone,omitzero"`
	Deferred        bool  `json:"deferred,omitzero"`
	FailWhenSpent   bool  `json:"fail_when_spent,omitzero"`
	Retries         int   `json:"retries,omitzero"`
	DisableAfter    int   `json:"disable_after,omitzero"`
	Timeout         int64 `json:"timeout,omitzero"` // in nanoseconds, as is Expiry
	Expiry          int64 `json:"expiry,omitzero"`
}

// An AddedTool is one that a toolset gained during a run.
type AddedTool struct {
	chat.ToolSpec
	// ID is what its toolset knows it by, in any process.
	ID string `json:"id"`
}

// A Piece is something that requests hold. A conversation stores it once, and events name it by its ID.
type Piece struct {
	ID      string        `json:"id"`
	Setup   *Setup        `json:"setup,omitempty"`
	Message *chat.Message `json:"message,omitempty"` // that a hook added or changed
}

// Sent says what a request held.
type Sent struct {
	Setup string `json:"setup"`           // the ID of a [Piece]
	Model string `json:"model,omitempty"` // of that setup, which may be stored in an earlier turn
	// Messages is set if hooks changed the messages. Otherwise they are the task's history.
	Messages []Span `json:"messages,omitzero"`
	// Added is about how many tokens hooks added to it.
	Added int `json:"added,omitzero"`
	// Summary is set on a request for a summary.
	Summary *SummaryPart `json:"summary,omitempty"`
}

// A Span is some of a request's messages: the [Piece] with an ID, or else those of the history from From up to To.
type Span struct {
	ID   string `json:"id,omitempty"`
	From int    `json:"from,omitzero"`
	To   int    `json:"to,omitzero"`
}

// A Request is a request to a model, as the model got it.
type Request struct {
	// Step is the Seq of its Requested or SummaryRequested event.
	Step     int
	Task     string
	Agent    string // a path, as "lead/payer"
	Setup           // which is empty for a request that was stored in format 1
	Messages []chat.Message
	// Compacting marks a request for a summary.
	Compacting bool
}
