package view

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/rivo/uniseg"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

func TestEscaping(t *testing.T) {
	for _, test := range []struct{ in, line, text string }{
		{"café 日本語", "café 日本語", "café 日本語"},
		{"a\r\nb\tc\rd", `a\u000d\nb\u0009c\u000dd`, "a\nb\tc" + `\u000dd`},
		{"\x1b[2J\u009b\x7f", `\u001b[2J\u009b\u007f`, `\u001b[2J\u009b\u007f`},
		{"\u202e\u2066\u200f\u2028", `\u202e\u2066\u200f\u2028`, `\u202e\u2066\u200f\u2028`},
		{"a\u200db\U000e0041", `a\u200db\udb40\udc41`, "a\u200db" + `\udb40\udc41`},
		{"\x9b", "\ufffd", "\ufffd"},
	} {
		if line, text := Line(test.in), Text(test.in); line != test.line || text != test.text {
			t.Errorf("%q as a line is %q, and as text %q", test.in, line, text)
		}
	}
}

func FuzzEscaping(f *testing.F) {
	f.Add("a\x1b\u202e\U000e0041\\\"\n日本語", uint8(5))
	f.Fuzz(func(t *testing.T, s string, width uint8) {
		columns := int(width) + 1
		brief := Brief(s, columns)
		if strings.ContainsFunc(Line(s)+brief, func(r rune) bool {
			return unicode.In(r, unicode.Cc,
				unicode.Bidi_Control)
		}) || uniseg.StringWidth(brief) > columns {
			t.Errorf("%q gives %q and %q", s, Line(s), brief)
		}
		data, _ := json.Marshal(s)
		var want, got string
		_ = json.Unmarshal(data, &want)
		if err := json.Unmarshal([]byte(JSON(string(data))), &got); err != nil || got != want {
			t.Errorf("%s became %s: %v", data, JSON(string(data)), err)
		}
	})
}

// wideTree has 1,000 tasks, of which one has failed and one waits for approval.
func wideTree(t testing.TB) (*Tree, *errand.Result) {
	tasks := make([]chat.Model, 1000)
	for i := range tasks {
		tasks[i] = errandtest.Delegate("worker", fmt.Sprint("部分 ", i, strings.Repeat(" and so on", 20)))
	}
	pay := errand.RawTool("pay", "Pays", nil, nil)
	pay.Approval = true
	worker := &errand.Agent{Name: "worker", Tools: []errand.Tool{pay},
		Model: errandtest.Then(func(req *chat.Request) chat.Model {
			switch strings.Fields(req.Messages[0].Text())[1] {
			case "100":
				return errandtest.Status(400)
			case "200":
				return errandtest.Call("pay", "{}")
			}
			return errandtest.Say("done")
		})}
	runner := &errand.Runner{Logger: Logger(io.Discard), Agent: &errand.Agent{
		Model: errandtest.Together(tasks...), Subagents: []errand.Subagent{{Agent: worker}},
		Budget: errand.Budget{Limits: errand.Limits{Requests: 2000}},
	}}
	run, err := runner.Start(t.Context(), errand.Input{Prompt: "go"})
	if err != nil {
		t.Fatal(err)
	}
	tree := new(Tree)
	for e, err := range run.Events(t.Context(), 0) {
		if err != nil {
			t.Fatal(err)
		}
		if err := tree.Apply(&e); err != nil {
			t.Fatal(err)
		}
	}
	res, _ := run.Wait()
	return tree, res
}

func TestAWideTreeFitsTheScreenAndKeepsWhatMatters(t *testing.T) {
	tree, res := wideTree(t)
	if tree.run.Usage() != res.Usage {
		t.Errorf("the tree counts %+v, and the run %+v", tree.run.Usage(), res.Usage)
	}
	for _, width := range []int{9, 40, 120} {
		lines := tree.draw(canvas{width: width, height: 10, now: time.Now()})
		for _, line := range lines {
			if uniseg.StringWidth(line) > width {
				t.Errorf("wider than %d: %s", width, line)
			}
		}
		screen := strings.Join(lines, "\n")
		if len(lines) != 10 {
			t.Errorf("%d lines:\n%s", len(lines), screen)
		}
		for _, want := range []string{
			"? pay {}  needs approval", "HTTP 400", "993 more lines; tasks: 1 deferred, 998 completed, 1 failed",
		} {
			if width == 120 && !strings.Contains(screen, want) {
				t.Errorf("no %q in:\n%s", want, screen)
			}
		}
	}
}

func BenchmarkFrameOfAThousandTasks(b *testing.B) {
	tree, _ := wideTree(b)
	for b.Loop() {
		tree.draw(canvas{width: 120, height: 50, colour: true, now: time.Now()})
	}
}
