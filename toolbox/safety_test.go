package toolbox_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/toolbox"
)

func TestFilesThatHoldSecretsNeedApproval(t *testing.T) {
	needUnix(t)
	dir := folder(t, map[string]string{
		".env": "KEY=1", "app/.ENV.local": "KEY=2", ".ssh/work": "KEY=3", ".env.example": "KEY=", "main.go": "KEY",
	})
	check(t, os.Symlink(".env", dir+"/notes"), os.Symlink(".ssh", dir+"/keys"))
	for _, path := range []string{".env", "app/../app/.ENV.local", "notes", "keys/work"} {
		for args, tool := range map[string]errand.Tool{
			`{"path":%q}`: toolbox.Read(dir), `{"path":%q,"pattern":"KEY"}`: toolbox.Grep(dir),
		} {
			res, err := run(t.Context(), tool, fmt.Sprintf(args, path))
			if len(res.Pending) != 1 {
				t.Fatalf("%s of %s did not wait: %v", tool.Name, path, err)
			}
			res, err = err.(*errand.Suspended).Resume(t.Context(), errand.Approve(res.Pending[0].ID)) //nolint:errorlint // Run returns it bare
			if err != nil || !strings.Contains(res.Messages[2].Results()[0].Text, "KEY=") {
				t.Errorf("once approved, %s of %s gave %+v, %v", tool.Name, path, res.Messages[2].Results()[0], err)
			}
		}
	}
	succeeds(t, toolbox.Read(dir), `{"path":".env.example"}`, "1\tKEY=")
	found, note, _ := strings.Cut(call(t, toolbox.Grep(dir), `{"pattern":"KEY"}`).Text, "\n[")
	if found != ".env.example:1:KEY=\nmain.go:1:KEY" || !strings.Contains(note, ".env: it usually holds secrets") {
		t.Errorf("grep found %q, with the note %q", found, note)
	}
	if got := call(t, toolbox.Grep(dir), `{"pattern":"KEY","path":"keys"}`).Text; strings.Contains(got, "KEY=") {
		t.Errorf("through a link, grep found %q", got)
	}
}

func TestChangesKeepWhatTheModelCannotSee(t *testing.T) {
	dir := folder(t, map[string]string{
		"linked": "a", "windows": "\uFEFFa\r\nb\r\n", "utf16": "\xff\xfea\x00", "latin": "caf\xe9 a",
	})
	check(t, os.Link(filepath.Join(dir, "linked"), filepath.Join(dir, "other")))
	write, edit := toolbox.Write(dir), toolbox.Edit(dir)
	call(t, edit, `{"path":"linked","old_string":"a","new_string":"long"}`)
	holds(t, dir, "other", "long")
	call(t, write, `{"path":"linked","content":"c"}`)
	holds(t, dir, "other", "c")
	call(t, write, `{"path":"windows","content":"c\nd\n"}`)
	holds(t, dir, "windows", "\uFEFFc\r\nd\r\n")
	call(t, edit, `{"path":"utf16","old_string":"a","new_string":"é"}`)
	holds(t, dir, "utf16", "\xff\xfe\xe9\x00")
	fails(t, edit, `{"path":"latin","old_string":" a","new_string":" é"}`, "not UTF-8")
	fails(t, write, `{"path":"latin","content":"caf\ufffd b"}`, "not UTF-8")
	holds(t, dir, "latin", "caf\xe9 a")
}

func TestProcessesThatEditOneFileLoseNoChange(t *testing.T) {
	const edits = 100
	if dir := os.Getenv("TEST_FOLDER"); dir != "" {
		for i := range edits {
			succeeds(t, toolbox.Edit(dir), fmt.Sprintf(`{"path":"f","old_string":"<%s%d>","new_string":"x"}`,
				os.Getenv("TEST_NAME"), i), "Edited f. Replacements: 1.")
		}
		return
	}
	content := ""
	for i := range edits {
		content += fmt.Sprintf("<a%d><b%d>", i, i)
	}
	dir := folder(t, map[string]string{"f": content})
	var editors []*exec.Cmd
	for _, name := range []string{"a", "b"} {
		editor := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		editor.Env = append(os.Environ(), "TEST_FOLDER="+dir, "TEST_NAME="+name)
		check(t, editor.Start())
		editors = append(editors, editor)
	}
	check(t, editors[0].Wait(), editors[1].Wait())
	holds(t, dir, "f", strings.Repeat("x", 2*edits))
}

func TestReadTakesMemoryForItsPageAlone(t *testing.T) {
	read := toolbox.Read(folder(t, map[string]string{"f": strings.Repeat("a line of a log\n", 1_000_000)}))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	succeeds(t, read, `{"path":"f","offset":500000,"limit":1}`,
		"500000\ta line of a log\n[The file has 1000000 lines. Go on with offset=500001.]")
	runtime.ReadMemStats(&after)
	if took := after.TotalAlloc - before.TotalAlloc; took > 2<<20 {
		t.Errorf("it allocated %d bytes", took)
	}
}

func TestAGlobWithTooManyChoicesIsRefused(t *testing.T) {
	dir := folder(t, map[string]string{"a.go": "x"})
	pattern := strings.Repeat("{*,*,*,*,*,*,*,*,*,*,*,*}", 8) + "b"
	fails(t, toolbox.Glob(dir), `{"pattern":"`+pattern+`"}`, "choices")
	fails(t, toolbox.Grep(dir), `{"pattern":"x","glob":"`+pattern+`"}`, "choices")
	succeeds(t, toolbox.Glob(dir), `{"pattern":"{a,b,{c,d}}.{go,[{]}"}`, "a.go")
}

func TestToolsThatChangeThingsRunAlone(t *testing.T) {
	for _, tool := range []errand.Tool{toolbox.Write(""), toolbox.Edit(""), shell("", nil)} {
		if !tool.Alone {
			t.Errorf("calls of %s could race", tool.Name)
		}
	}
}

func TestAWriteFromAStaleReadFails(t *testing.T) {
	dir := folder(t, map[string]string{"f": "top\n"})
	read, write := errandtest.Call("read", `{"path":"f"}`), errandtest.Call("write", `{"path":"./f","content":"mine"}`)
	edit := errandtest.Call("edit", `{"path":"f","old_string":"top","new_string":"TOP"}`)
	agent := &errand.Agent{
		Name: "a", Tools: []errand.Tool{toolbox.Read(dir), toolbox.Write(dir), toolbox.Edit(dir)},
		Model: errandtest.Script(read, write, edit, write, read, edit, write, write, errandtest.Say("done")),
	}
	runner := &errand.Runner{Agent: agent, Store: new(journal.Memory)}
	res, err := runner.Run(t.Context(), errand.Input{Prompt: "go"})
	check(t, os.WriteFile(dir+"/f", []byte("top\ntheirs\n"), 0o600)) // while the write waits for approval
	for len(res.Pending) > 0 {
		res, err = runner.Resume(t.Context(), res.Run, errand.Approve(res.Pending[0].ID))
	}
	var got []string
	for _, m := range res.Messages {
		for _, r := range m.Results() {
			got = append(got, r.Name+" "+string(r.Outcome))
		}
	}
	want := "read success, write failed, edit success, write failed, read success, edit failed, write success, write success"
	if err != nil || strings.Join(got, ", ") != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFileTooLargeToReadCanBeReplaced(t *testing.T) {
	dir := folder(t, map[string]string{"log": ""})
	check(t, os.Truncate(dir+"/log", 40<<20))
	succeeds(t, toolbox.Write(dir), `{"path":"log","content":"new"}`, "Wrote 3 bytes to log.")
	holds(t, dir, "log", "new")
}
