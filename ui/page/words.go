package page

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// The page is sent JSON as text, which it shows without parsing, so that it rounds no number.

// A tone is a colour, named as in the style sheet.
type tone string

const (
	good    tone = "good"
	bad     tone = "bad"
	waiting tone = "wait"
	busy    tone = "busy"
	idle    tone = "idle"
)

type badge struct {
	Text string `json:"text"`
	Tone tone   `json:"tone"`
}

var statusBadges = map[journal.Status]badge{
	journal.Queued: {"queued", idle}, journal.Running: {"running", busy}, journal.Retrying: {"retrying", waiting},
	journal.Asking: {"asking", waiting}, journal.Deferred: {"waiting", waiting}, journal.Completed: {"completed", good},
	journal.Failed: {"failed", bad}, journal.Status(chat.Success): {"success", good},
	journal.Status(chat.Open): {"taken over", idle},
}

func statusBadge(s journal.Status) badge { return cmp.Or(statusBadges[s], badge{string(s), idle}) }

// standing says how a run stands. One that has completed is green only without failures.
func (p *Page) standing(run *journal.Summary) badge {
	unowned := run.Status == journal.Running && !run.Live
	switch {
	case run.Next != "":
		return badge{"taken over", idle}
	case run.Status == journal.Failed && run.Resumable:
		return badge{"stopped", bad}
	case unowned && (p.runner.Engine != nil || run.Labels[machine.LabelEngine] != ""):
		return badge{"queued", idle}
	case unowned:
		return badge{"crashed", bad}
	case len(run.Pending) > 0:
		return badge{"waiting", waiting}
	case run.Status == journal.Suspended:
		return badge{"paused", waiting}
	case run.Status == journal.Completed && run.Failures > 0:
		return badge{"completed with failures", waiting}
	}
	return statusBadge(run.Status)
}

var verdicts = map[journal.Verdict]string{
	journal.Approve: "Approved", journal.Deny: "Denied", journal.Supply: "Answered", journal.Fail: "Failed",
	journal.Correct: "Sent back", journal.Withdraw: "Withdrawn, since its task ended",
	journal.Carry: "Taken over by the next turn",
}

// decided says what was decided, and by whom.
func decided(d *journal.Decision) string {
	text := verdicts[d.Verdict]
	switch {
	case d.Grant != "":
		return text + " by a grant"
	case d.Args != nil:
		text += " as edited"
	case d.Always:
		text += ", with the calls like it,"
	}
	if d.By == "" {
		return strings.TrimSuffix(text, ",")
	}
	return text + " by " + d.By
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

func indent(data json.RawMessage) string {
	var b bytes.Buffer
	if json.Indent(&b, data, "", "  ") != nil {
		return string(data)
	}
	return b.String()
}

// shorten cuts a text to about limit bytes.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

var quotedName = regexp.MustCompile(`"(\w+)":`)

// about returns the beginning of a task's description, or of a call's arguments on one line.
func about(n *tree.Node) string {
	if n.IsTask() {
		return shorten(n.Description, 200)
	}
	args := strings.TrimSuffix(strings.TrimPrefix(indent(n.Args), "{"), "}")
	return strings.Join(strings.Fields(quotedName.ReplaceAllString(shorten(args, 200), "$1:")), " ")
}

// realError returns what really happened, with any stack, or "" if f is nil.
func realError(f *journal.Failure) string {
	if f == nil {
		return ""
	}
	return strings.TrimSpace(f.Message + "\n\n" + f.Stack)
}

func resultText(r *chat.Result) string {
	text := r.Text
	if r.Details != nil {
		text += "\n" + indent(r.Details)
	}
	for i := range r.Files {
		text += "\n" + fileText(&r.Files[i])
	}
	return text
}

// messageText returns a message's text, and names its files.
func messageText(m *chat.Message) string {
	text := m.Text()
	for _, part := range m.Parts {
		if part.File != nil {
			text += "\n" + fileText(part.File)
		}
	}
	return strings.TrimPrefix(text, "\n")
}

func fileText(f *chat.File) string {
	return "[file: " + strings.Join(strings.Fields(f.Name+" "+f.MediaType+" "+f.URL), " ") + "]"
}

// encode is for values that can always be encoded.
func encode(v any) []byte {
	data, _ := json.Marshal(v)
	return data
}
