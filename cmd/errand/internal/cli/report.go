package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
)

// reportsRun annotates a command that with --json prints a report, whatever goes wrong.
const reportsRun = "reports-run"

var reporting = map[string]string{reportsRun: "yes"}

// A report is a run as --json prints it. Every key but items is always there, and no array is null.
type report struct {
	Run          string           `json:"run"`
	Conversation string           `json:"conversation"`
	Status       journal.Status   `json:"status"`
	Resumable    bool             `json:"resumable"`
	Next         string           `json:"next"` // the turn that has taken over its parked calls
	Output       string           `json:"output"`
	Partial      bool             `json:"partial"`
	Error        *errorReport     `json:"error"`
	Usage        usageReport      `json:"usage"`
	Pending      []errand.Pending `json:"pending"`
	Tasks        []taskReport     `json:"tasks"`
	Messages     []chat.Message   `json:"messages"`
	Items        []itemReport     `json:"items,omitzero"` // of a run with --each
}

type errorReport struct {
	Kind    journal.FailureKind `json:"kind"`
	Message string              `json:"message"`
}

// usageReport is a [chat.Usage] that keeps its zeros.
type usageReport struct {
	Requests         int      `json:"requests"`
	ToolCalls        int      `json:"tool_calls"`
	InputTokens      int      `json:"input_tokens"`
	OutputTokens     int      `json:"output_tokens"`
	CacheReadTokens  int      `json:"cache_read_tokens"`
	CacheWriteTokens int      `json:"cache_write_tokens"`
	ReasoningTokens  int      `json:"reasoning_tokens"`
	Cost             *float64 `json:"cost"` // null if no request could be priced
	Unpriced         int      `json:"unpriced"`
	Estimated        int      `json:"estimated"`
}

func newUsageReport(u chat.Usage) usageReport {
	r := usageReport{
		Requests: u.Requests, ToolCalls: u.ToolCalls, InputTokens: u.InputTokens, OutputTokens: u.OutputTokens,
		CacheReadTokens: u.CacheReadTokens, CacheWriteTokens: u.CacheWriteTokens, ReasoningTokens: u.ReasoningTokens,
		Unpriced: u.Unpriced, Estimated: u.Estimated,
	}
	if u.Cost > 0 || u.Unpriced == 0 {
		r.Cost = &u.Cost
	}
	return r
}

type taskReport struct {
	ID          string         `json:"id"`
	Agent       string         `json:"agent"`
	Status      journal.Status `json:"status"`
	Error       string         `json:"error"`
	Path        string         `json:"path"`
	Parent      string         `json:"parent"`
	Description string         `json:"description"`
	Output      string         `json:"output"`
	Usage       usageReport    `json:"usage"`
	Started     *time.Time     `json:"started"`
	Ended       *time.Time     `json:"ended"`
}

// newReport describes a run, which is nil if there is none, and the command's error, if any.
func newReport(res *errand.Result, err error) *report {
	if res == nil {
		res = &errand.Result{Status: journal.Failed}
		if kind := kindOf(err); kind == journal.Cancellation || kind == journal.Departure {
			res.Status = journal.Cancelled
		}
	}
	failure := newErrorReport(cmp.Or(err, errorOf(res)))
	if kindOf(err) == journal.Departure && !errors.Is(err, errTerminated) { // the process that it waited for is gone
		failure = &errorReport{journal.StoreFailure, err.Error()}
	}
	r := &report{
		Run: res.Run, Conversation: res.Conversation, Status: res.Status, Resumable: res.Resumable, Output: res.Output,
		Partial: res.Partial,
		Error:   failure, Usage: newUsageReport(res.Usage),
		Pending: orEmpty(res.Pending), Tasks: make([]taskReport, len(res.Tasks)),
		Messages: make([]chat.Message, len(res.Messages)), Items: itemReports(res),
	}
	for i, m := range res.Messages {
		r.Messages[i] = chat.Message{Role: m.Role, Parts: orEmpty(m.Parts), Injected: m.Injected}
	}
	for i, t := range res.Tasks {
		r.Tasks[i] = taskReport{
			ID: t.ID, Agent: t.Agent, Status: t.Status, Path: t.Path, Parent: t.Parent, Description: t.Description,
			Output: t.Output, Usage: newUsageReport(t.Usage), Started: timeOrNil(t.Started), Ended: timeOrNil(t.Ended),
		}
		if t.Failure != nil {
			r.Tasks[i].Error = t.Failure.Message
		}
	}
	return r
}

// newErrorReport returns nil for a run that was suspended, cancelled or left: those are not failures.
func newErrorReport(err error) *errorReport {
	switch kind := kindOf(err); {
	case err == nil, kind == kindSuspended, kind == journal.Cancellation, kind == journal.Departure:
		return nil
	case kind == "":
		return &errorReport{journal.ConfigFailure, err.Error()}
	default:
		return &errorReport{kind, err.Error()}
	}
}

func orEmpty[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}

func timeOrNil(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

// printJSON writes a value to standard output: on one line, or indented for a terminal.
func printJSON(v any) error {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if view.IsTerminal(os.Stdout) {
		enc.SetIndent("", "  ")
	}
	if err := enc.Encode(v); err != nil {
		return err
	}
	_, err := os.Stdout.WriteString(view.JSON(b.String()))
	return err
}

// errorOf returns why a run failed, was cancelled or stopped, or nil.
func errorOf(res *errand.Result) error {
	if res.Failure == nil {
		return nil
	}
	return res.Failure
}
