package view

import (
	"strings"
	"testing"

	"github.com/errand-go/errand/journal"
)

func TestAPendingCallShowsItsPreviewAndEveryReasonEscaped(t *testing.T) {
	diff := &journal.Preview{Format: "diff", Text: "-old\r\n+\tnew\x1b[2J\n\n"}
	got := Pending(journal.Pending{
		ID: "1", Agent: "lead", Tool: "edit", Args: []byte(`{}`), Preview: diff, Rule: "edit(a\u202e)",
		Metadata: []byte("7"), Reasons: []journal.Reason{
			{From: journal.AskedByRule, Text: "edit(\n)"}, {From: journal.AskedByHook, Metadata: []byte("7")},
		},
	}, nil)
	want := strings.Join([]string{
		"lead needs approval for edit (id 1):", "{}", `│ -old\u000d`, "│ +\tnew" + `\u001b[2J`, "│ ",
		`Why: A rule asks: edit(\n)`, "Why: A hook asks.", "About it: 7", `Always would grant: edit(a\u202e)` + "\n",
	}, "\n  ")
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	if got := preview(diff, true); !strings.Contains(got, "\x1b[31m-old") || !strings.Contains(got, "\x1b[32m+\tnew") {
		t.Errorf("in colour it is %q", got)
	}
}
