package journal

import (
	"encoding/json"
	"time"
)

// A Subject is a call as rules see it.
type Subject struct {
	// Text is the whole call. A rule that spells it out, with no wildcard, names just this call.
	Text string `json:"text"`
	// Targets are the things that the call acts on. To allow it, rules must name them all, and to deny it, any one.
	Targets []Target `json:"targets"`
}

// A Target is one thing that a call acts on, such as a file or a simple command.
type Target struct {
	Kind TargetKind `json:"kind,omitempty"`
	Text string     `json:"text"`
	// Spelled are the bytes of Text that no wildcard of an allow rule or a grant may stand for.
	Spelled []Span `json:"spelled,omitempty"`
	// Hidden marks another spelling of a target, or one inside it. Only deny and ask rules look at it.
	Hidden bool `json:"hidden,omitzero"`
	// Opaque says that the target could turn out to be anything. No wildcard allows it, and
	// it is asked about if any deny or ask rule names its tool. If it is also Hidden, it is a command
	// that begins with Text, and only the rules that could match such a command count.
	Opaque bool `json:"opaque,omitzero"`
	// Sensitive is why the tool asks about this target by default. Only a rule with a pattern lifts that.
	Sensitive string `json:"sensitive,omitempty"`
}

// A TargetKind says how patterns match a target. By default, * stands for any text.
type TargetKind string

// The kinds of target.
const (
	// A Command is words with one space between them. A final " *" or ":*" stands for any further words, or none.
	Command TargetKind = "command"
	// A Path has slashes, and no "." or "..". It is relative to the tool's root, or else absolute. There, *
	// stays within a name and ** does not. A pattern without a slash matches in any folder.
	Path TargetKind = "path"
)

// A Reason says why a call waits for approval.
type Reason struct {
	From Asker `json:"from"`
	// Text is the rule, or words for a person. Metadata is what a validator, hook or body gave.
	Text     string          `json:"text,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

// An Asker is a party that can ask for a call to be approved.
type Asker string

// The askers. A grant answers only the first two.
const (
	AskedByRule      Asker = "rule"
	AskedByTool      Asker = "tool" // about every call, or by default about this one
	AskedByValidator Asker = "validator"
	AskedByHook      Asker = "hook"
	AskedByBody      Asker = "body"
	AskedByFork      Asker = "fork" // see [RunStart.Guarded]
	AskedByPlan      Asker = "plan" // another try at the call's work has used the same tool
)

// A Preview shows a person what a call would do.
type Preview struct {
	// Format is "diff" for a unified diff, "shell" for commands, or empty for plain text.
	Format string `json:"format,omitempty"`
	Text   string `json:"text"`
	// Basis stands for whatever the preview depends on. If that has changed by the time that
	// the approved call is to run, the call parks anew.
	Basis string `json:"basis,omitempty"`
}

// A Grant approves the calls that its rule names, for the rest of a conversation.
type Grant struct {
	ID   string    `json:"id"`
	Rule string    `json:"rule"`
	By   string    `json:"by,omitempty"`
	Time time.Time `json:"time"`
	// Labels are the [Pending.AddedLabels] of the calls that it covers.
	Labels map[string]string `json:"labels,omitempty"`
}
