package journal

// A Compaction says how a task's history is shown to its model from then on. It replaces any earlier
// one, and changes no message. Its positions count messages from the task's first in the same run,
// so those of earlier turns are negative.
type Compaction struct {
	Cause Cause `json:"cause"`
	// Before and After are the estimated sizes of a request, in tokens.
	Before int `json:"before"`
	After  int `json:"after"`

	// Dropped counts the messages so far that are no longer shown. They are those before From, except for Kept.
	Dropped int   `json:"dropped,omitzero"`
	From    int   `json:"from"`
	Kept    []int `json:"kept,omitempty"`
	// The results before StubsTo are shown as stubs. Those before CutTo are cut to CutBytes for each reply,
	// and with CutAll so are the arguments of calls and the messages that the model was sent, but for the prompt.
	StubsTo  int  `json:"stubs_to"`
	CutTo    int  `json:"cut_to,omitzero"`
	CutBytes int  `json:"cut_bytes,omitzero"`
	CutAll   bool `json:"cut_all,omitzero"`
	// Prompt is the position of the message that set the task, if CutAll is set.
	Prompt int `json:"prompt,omitzero"`
	// Unread says that messages were dropped which the model had yet to read.
	Unread bool `json:"unread,omitzero"`

	// Summary stands for the dropped messages. With Gap, some of them are in no summary.
	Summary string `json:"summary,omitempty"`
	Gap     bool   `json:"gap,omitzero"`
	// Words are the user's dropped messages, Calls the dropped calls that are not idempotent, and
	// MoreCalls how many of those the list leaves out. Standing describes open tasks and disabled tools.
	Words []string `json:"words,omitempty"`
	// WordsAfter is how many of Words came after the kept message.
	WordsAfter int           `json:"words_after,omitzero"`
	Calls      []DroppedCall `json:"calls,omitempty"`
	MoreCalls  int           `json:"more_calls,omitzero"`
	Standing   string        `json:"standing,omitempty"`
	// Instructions are those that tools gave in results which are no longer shown whole.
	Instructions string `json:"instructions,omitempty"`

	// Window is what an overflow has shown of the window of Model, if one has.
	Model  string `json:"model,omitempty"`
	Window int    `json:"window,omitzero"`
	// Plain says that the model has not managed a summary while it was offered tools.
	Plain bool `json:"plain,omitzero"`

	// Turns is how many turns before this one hold messages that are still shown. Since later turns read
	// no further back, Notes and Setups pass on the root's notes and the IDs of the stored setups.
	Turns  int               `json:"turns,omitzero"`
	Notes  map[string]string `json:"notes,omitempty"`
	Setups []string          `json:"setups,omitempty"`
}

// An Overflow is set on a request that was too large, and is to be sent again with less.
type Overflow struct {
	Tokens int `json:"tokens"` // the most that it may then have
	// Stated says that the provider gave that figure, which is otherwise a guess.
	Stated bool `json:"stated,omitzero"`
	// Lasts says that this is taken for the window of Model from now on.
	Lasts bool   `json:"lasts,omitzero"`
	Model string `json:"model,omitempty"`
}

// A Cause says why a history was compacted.
type Cause string

// The causes.
const (
	NearlyFull Cause = "nearly_full" // the next request would have come near the window
	Overflowed Cause = "overflowed"  // the model refused a request for its size
	Asked      Cause = "asked"
)

// A DroppedCall is a line about a call that the model is no longer shown.
type DroppedCall struct {
	Text string `json:"text"`
	// Unknown identifies the call, if it was open or its effect unknown.
	Unknown string `json:"unknown,omitempty"`
}

// A SummaryPart says what a request for a summary holds. Its positions count as those of a [Compaction].
type SummaryPart struct {
	// Ask is the message that asks for the summary. It is empty if a function writes that.
	Ask string `json:"ask,omitempty"`
	// To is where the messages that it covers end.
	To int `json:"to"`
	// TextBytes is set if they go as one text of at most that size, which has the summary so far and the
	// messages from From on. Otherwise the request is the task's own up to To, and then Ask.
	TextBytes int `json:"text_bytes,omitzero"`
	From      int `json:"from,omitzero"`
	// Unsigned says that signed reasoning is left out, since the setup is not that of the last request.
	Unsigned bool `json:"unsigned,omitzero"`
}

// A View is all that decides how a task's history is shown to its model. Its positions are indexes of
// that history. It is errand's own record, which a store keeps but need not understand.
type View struct {
	Compaction *Compaction `json:"compaction,omitempty"`
	Base       int         `json:"base,omitzero"` // from which the positions of Compaction count
	// Setup is the ID of the last request's setup. The reasoning before StaleTo was written under
	// another setup or history, so its signatures no longer hold.
	Setup   string `json:"setup,omitempty"`
	StaleTo int    `json:"stale_to,omitzero"`
	// NoFiles are the messages whose files the model refused.
	NoFiles []Span `json:"no_files,omitempty"`
	// Size is the tokens that the model reported for the messages up to SizeAt, or zero.
	Size   int `json:"size,omitzero"`
	SizeAt int `json:"size_at,omitzero"`
	Added  int `json:"added,omitzero"` // to the last request: see [Sent.Added]
}
