package toolbox_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/toolbox"
)

// A session is a run in which a model makes some turns of calls.
type session struct {
	*errand.Result
	t      *testing.T
	runner *errand.Runner
}

func begin(t *testing.T, p errand.Permissions, tools []errand.Tool, turns ...chat.Model) *session {
	t.Helper()
	model := errandtest.Script(append(turns, errandtest.Say("done"))...)
	agent := &errand.Agent{Tools: tools, Permissions: p, Model: model}
	s := &session{t: t, runner: &errand.Runner{Agent: agent, Store: new(journal.Memory)}}
	return s.take(s.runner.Run(t.Context(), errand.Input{Prompt: "go"}))
}

func (s *session) take(res *errand.Result, err error) *session {
	s.t.Helper()
	if s.Result = res; err != nil && len(res.Pending) == 0 {
		s.t.Fatal(err)
	}
	return s
}

func (s *session) decideAll(decide func(id string) errand.Decision) *session {
	s.t.Helper()
	var decisions []errand.Decision
	for _, p := range s.Pending {
		decisions = append(decisions, decide(p.ID))
	}
	return s.take(s.runner.Resume(s.t.Context(), s.Run, decisions...))
}

// fate is "asked", or the first call's outcome and text.
func (s *session) fate() string {
	if len(s.Pending) > 0 {
		return "asked"
	}
	r := s.Messages[2].Results()[0]
	return string(r.Outcome) + ": " + r.Text
}

func fileTools(dir string) []errand.Tool {
	return []errand.Tool{toolbox.Read(dir), toolbox.Glob(dir), toolbox.Grep(dir), toolbox.Write(dir), toolbox.Edit(dir)}
}

func writes(path string) chat.Model {
	return errandtest.Call("write", map[string]string{"path": path, "content": "new\n"})
}

func opens(path string) chat.Model { return errandtest.Call("read", map[string]string{"path": path}) }

func edits(path, old, changed string) chat.Model {
	return errandtest.Call("edit", map[string]string{"path": path, "old_string": old, "new_string": changed})
}

func TestPathsAreMatchedAfterLinks(t *testing.T) {
	needUnix(t)
	dir := folder(t, map[string]string{"docs/a": "a", "src/a": "a", "private/a": "a", ".env": "a", "x.key": "a", "f": "a"})
	check(t, os.Symlink("../src", dir+"/docs/src"), os.Symlink("../src/new", dir+"/docs/dangling"),
		os.Symlink("private", dir+"/open"), os.Symlink("docs", dir+"/manual"), os.Symlink("../f", dir+"/private/out"))
	rules := errand.Permissions{
		Allow: []string{"write(docs/**)", "read", "read(.env)"},
		Deny:  []string{"read(private)", "read(" + dir + "/src/*)", "read(" + strings.Split(dir, "/")[1] + ")"},
	}
	for i, c := range []struct {
		call chat.Model
		want string
	}{
		{writes("docs/new/b"), "success"}, {writes(dir + "/docs/b"), "success"}, {writes("manual/c"), "success"},
		{writes("docs/../src/a"), "asked"}, {writes("docs/src/a"), "asked"}, {writes("docs/src/x/y"), "asked"},
		{writes("docs/dangling"), "asked"}, {writes("../a"), "failed"},
		{opens("private/a"), "denied"}, {opens("open/a"), "denied"}, {opens("docs/../private/a"), "denied"},
		{opens("private/out"), "denied"}, {opens("src/a"), "denied"}, {opens("f"), "success"},
		{opens(".env"), "success"}, {opens("x.key"), "asked"},
	} {
		if got := begin(t, rules, fileTools(dir), c.call).fate(); !strings.HasPrefix(got, c.want) {
			t.Errorf("call %d: got %s, want %s", i, got, c.want)
		}
	}
}

func TestADenyRuleHoldsHoweverItsPathIsWritten(t *testing.T) {
	needUnix(t)
	dir := folder(t, map[string]string{"private/x": "a", "pub/x": "a"})
	for _, pattern := range []string{
		"/private/**", "private/{x,y}", "private/?", "private/[xy]", "private//x", "private/.", "pub/../private/x",
		"{" + dir + "/private,other}",
	} {
		rules := errand.Permissions{Deny: []string{"read(" + pattern + ")"}}
		for name, want := range map[string]string{"private/x": "denied", "pub/x": "success"} {
			if got := begin(t, rules, fileTools(dir), opens(name)).fate(); !strings.HasPrefix(got, want) {
				t.Errorf("under %s, reading %s: got %s, want %s", pattern, name, got, want)
			}
		}
	}
}

func TestAGrantNamesOneFile(t *testing.T) {
	dir := folder(t, map[string]string{".env": "a"})
	s := begin(t, errand.Permissions{}, fileTools(dir),
		opens(".env"), opens("./.env"), writes("f"), writes("x/../f"), writes("sub/f"))
	for _, want := range []string{"read(./.env)", "write(./f)", "write(sub/f)"} {
		if len(s.Pending) != 1 || s.Pending[0].Rule != want {
			t.Fatalf("got %+v, want %s", s.Pending, want)
		}
		s.decideAll(errand.Always)
	}
}

func TestSearchesLeaveOutWhatMayNotBeReadUnasked(t *testing.T) {
	needUnix(t)
	dir := folder(t, map[string]string{"a": "x", "private/b": "x", "c.log": "x"})
	check(t, os.Symlink("private/b", dir+"/link"), os.Symlink("private", dir+"/open"))
	rules := errand.Permissions{Deny: []string{"read(private/**)"}, Ask: []string{"read(*.log)"}}
	const note = "\n[Files left out, since a rule keeps them from being read unasked: "
	for _, c := range [][3]string{
		{"grep", `{"pattern":"x"}`, "success: a:1:x" + note + "3]"},
		{"glob", `{"pattern":"**"}`, "success: a" + note + "3]"},
		{"grep", `{"pattern":"x","path":"open"}`, "success: No lines match." + note + "1]"},
		{"glob", `{"pattern":"open/*"}`, "success: No files match." + note + "1]"},
		{"grep", `{"pattern":"x","path":"link"}`,
			"failed: link was not searched, since a rule keeps it from being read unasked"},
	} {
		if got := begin(t, rules, fileTools(dir), errandtest.Call(c[0], c[1])).fate(); got != c[2] {
			t.Errorf("%s %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
	rules = errand.Permissions{Deny: []string{"grep(private)"}}
	got := begin(t, rules, fileTools(dir), errandtest.Call("grep", `{"pattern":"x"}`)).fate()
	if !strings.HasSuffix(got, note+"2]") {
		t.Errorf("with a rule of its own, grep gave %q", got)
	}
}

func TestAnApprovedSearchKeepsToItsDenyRules(t *testing.T) {
	dir := folder(t, map[string]string{"a": "x", "private/b": "x"})
	const note = "\n[Files left out, since a rule keeps them from being read unasked: 1]"
	for _, c := range [][3]string{{"grep", `{"pattern":"x"}`, "a:1:x"}, {"glob", `{"pattern":"**"}`, "a"}} {
		rules := errand.Permissions{Ask: []string{c[0]}, Deny: []string{c[0] + "(private/**)"}}
		s := begin(t, rules, fileTools(dir), errandtest.Call(c[0], c[1]))
		if s.fate() != "asked" {
			t.Fatalf("%s ran unasked", c[0])
		}
		if got, want := s.decideAll(errand.Approve).fate(), "success: "+c[2]+note; got != want {
			t.Errorf("%s: got %q, want %q", c[0], got, want)
		}
	}
}

func TestPreviews(t *testing.T) {
	dir := folder(t, map[string]string{
		"f": "one\r\ntwo\r\n", ".env": "A=CANARY\nB=2\n", "private": "CANARY\nB=2\n", "binary": "\x00CANARY",
		"large": strings.Repeat("CANARY\n", 1<<20) + "B=2\n",
	})
	pay, err := toolbox.Command{
		Name: "pay", Args: []string{"./pay", "--to={{to}}"},
		Parameters: json.RawMessage(`{"type":"object","properties":{"to":{},"sum":{}}}`),
	}.Tool()
	check(t, err)
	pay.Approval = true
	tools := append(fileTools(dir), shell(dir, nil), pay)
	for i := range tools {
		tools[i].Approval = true
	}
	for _, c := range []struct {
		call chat.Model
		want string
	}{
		{edits("f", "two", "2"), "--- f\n+++ f\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"},
		{writes("f"), "--- f\n+++ f\n@@ -1,2 +1 @@\n-one\n-two\n+new\n"},
		{writes("g"), "--- /dev/null\n+++ g\n@@ -0,0 +1 @@\n+new\n"},
		{edits("f", "three", "3"), "this edit fails: old_string is not in it"},
		{edits(".env", "B=2", "B=3"), "-B=2\n+B=3\n"}, {edits("private", "B=2", "B=3"), "-B=2\n+B=3\n"},
		{edits("large", "B=2", "B=3"), "-B=2\n+B=3\n"},
		{writes(".env"), "replaces all"}, {writes("binary"), "replaces all"}, {writes("large"), "replaces all"},
		{errandtest.Call("shell", `{"command":"a\nb"}`), "a\nb"},
		{errandtest.Call("pay", `{"to":"a b"}`), "./pay '--to=a b'"},
		{errandtest.Call("pay", `{"to":"a","sum":5}`), `./pay --to=a <<< '{"to":"a","sum":5}'`},
	} {
		got := begin(t, errand.Permissions{Deny: []string{"read(private)"}}, tools, c.call).Pending[0].Preview.Text
		if !strings.Contains(got, c.want) || strings.Contains(got, "CANARY") {
			t.Errorf("got %.200q, want %q", got, c.want)
		}
	}
}

func TestACallParksAnewOnlyIfItsPreviewNoLongerHolds(t *testing.T) {
	for _, c := range []struct {
		call            chat.Model
		meanwhile, want string
		parks           bool
	}{
		{edits("f", "a", "A"), "a\nother\n", "A\nother\n", false},
		{edits("f", "a", "A"), "other\n", "other\n", true},
		{writes("f"), "a\nb\n", "new\n", false},
		{writes("f"), "other\n", "new\n", true},
		{errandtest.Together(edits("f", "a", "A"), edits("f", "b", "B")), "a\nb\n", "A\nB\n", false},
		{errandtest.Together(edits("f", "a", "c"), edits("f", "c", "d")), "a\nb\n", "d\nb\n", false},
	} {
		dir := folder(t, map[string]string{"f": "a\nb\n"})
		s := begin(t, errand.Permissions{}, fileTools(dir), c.call)
		check(t, os.WriteFile(dir+"/f", []byte(c.meanwhile), 0o600))
		if s.decideAll(errand.Approve); len(s.Pending) > 0 != c.parks {
			t.Errorf("after a change to %q, these wait: %+v", c.meanwhile, s.Pending)
		}
		if c.parks && len(s.decideAll(errand.Approve).Pending) > 0 {
			t.Error("it parks for ever")
		}
		holds(t, dir, "f", c.want)
	}
}

func BenchmarkPreviewOfARewrite(b *testing.B) {
	var old, changed strings.Builder
	for i := range 250_000 {
		fmt.Fprintln(&old, i)
		fmt.Fprintln(&changed, i*7919%250_000)
	}
	dir := b.TempDir()
	args, _ := json.Marshal(map[string]string{"path": "f", "content": changed.String()})
	if err := os.WriteFile(dir+"/f", []byte(old.String()), 0o600); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := toolbox.Write(dir).Preview(b.Context(), args); err != nil {
			b.Fatal(err)
		}
	}
}
