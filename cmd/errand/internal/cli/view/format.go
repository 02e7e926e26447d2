package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// Usage says what was spent.
func Usage(u chat.Usage) string {
	text := counted(u.Requests, "request")
	if u.ToolCalls > 0 {
		text += ", " + counted(u.ToolCalls, "tool call")
	}
	if u.InputTokens+u.OutputTokens > 0 {
		text += fmt.Sprintf(", %d tokens in, %d out", u.InputTokens, u.OutputTokens)
	}
	if u.Estimated > 0 {
		text += " (estimated)"
	}
	if u.Cost > 0 || u.Unpriced > 0 {
		text += ", " + cost(u)
	}
	return text
}

// Spending is like [Usage], with only the tokens and their cost.
func Spending(u chat.Usage) string {
	return counted(u.InputTokens+u.OutputTokens, "token") + ", " + cost(u)
}

func cost(u chat.Usage) string {
	switch {
	case u.Cost > 0 && u.Unpriced > 0:
		return dollars(u.Cost) + " without " + counted(u.Unpriced, "unpriced request")
	case u.Cost > 0:
		return dollars(u.Cost)
	case u.Unpriced > 0:
		return "cost unknown"
	}
	return "$0"
}

// dollars never rounds a cost to nothing.
func dollars(cost float64) string {
	if cost < 0.0001 {
		return "<$0.0001"
	}
	return fmt.Sprintf("$%.4f", cost)
}

// compacted describes a compaction.
func compacted(e *journal.Event) string {
	text := fmt.Sprintf("compacted from about %d tokens to %d", e.Compaction.Before, e.Compaction.After)
	if e.Failure != nil {
		text += ", with no summary: " + e.Failure.Message
	}
	return text
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(0, d.Milliseconds()))
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// Branch returns what goes before a line of a tree, and before the lines below it.
func Branch(indent string, last bool) (branch, below string) {
	if last {
		return indent + "└─ ", indent + "   "
	}
	return indent + "├─ ", indent + "│  "
}

var verdicts = map[journal.Verdict]string{
	journal.Approve: "approved", journal.Deny: "denied", journal.Supply: "answered",
	journal.Fail: "failed", journal.Correct: "sent back", journal.Withdraw: "withdrawn",
	journal.Carry: "taken over by the next turn",
}

func decided(d *journal.Decision) string {
	text := strings.TrimSuffix(verdicts[d.Verdict]+" by "+d.By, " by ")
	switch {
	case d.Grant != "":
		return "approved by grant " + d.Grant
	case d.Args != nil:
		return text + ", as edited"
	}
	return text
}

// retrying describes an event that puts off a step.
func retrying(e *journal.Event) string {
	text := "retrying in " + duration(e.Retry.At.Sub(e.Time))
	if !e.Retry.At.After(e.Time) { // at once, or when a run that stops is resumed
		text = "to be tried again"
	}
	if e.Failure != nil {
		text += ": " + e.Failure.Message
	}
	return text
}
