package toolbox_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/toolbox"
)

func run(ctx context.Context, tool errand.Tool, args string) (*errand.Result, error) {
	model := errandtest.Script(
		errandtest.Give(chat.Reply{Parts: []chat.Part{{Kind: chat.KindCall,
			Call: &chat.Call{ID: "1", Name: tool.Name, Args: []byte(args)}}}}), errandtest.Say("done"))
	return (&errand.Agent{Model: model, Tools: []errand.Tool{tool}}).Run(ctx, "go")
}

// call returns the result of one approved call.
func call(t testing.TB, tool errand.Tool, args string) *chat.Result {
	t.Helper()
	tool.Approval = false
	res, err := run(context.Background(), tool, args)
	if err != nil {
		t.Fatal(err)
	}
	return res.Messages[2].Results()[0]
}

func succeeds(t *testing.T, tool errand.Tool, args, want string) {
	t.Helper()
	if r := call(t, tool, args); r.Outcome != chat.Success || r.Text != want {
		t.Errorf("%s %.200s: got %s %.500q, want %.500q", tool.Name, args, r.Outcome, r.Text, want)
	}
}

func fails(t *testing.T, tool errand.Tool, args, want string) {
	t.Helper()
	if r := call(t, tool, args); r.Outcome != chat.Failed || !strings.Contains(r.Text, want) ||
		strings.Contains(r.Text, os.TempDir()) {
		t.Errorf("%s %.200s: got %s %.500q, want a failure with %q and no host path", tool.Name, args, r.Outcome, r.Text,
			want)
	}
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666))
	}
	return dir
}

func holds(t *testing.T, dir, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func needUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix")
	}
}

func TestOnlyToolsThatChangeThingsNeedApproval(t *testing.T) {
	dir := t.TempDir()
	for _, tool := range []errand.Tool{toolbox.Read(dir), toolbox.Glob(dir), toolbox.Grep(dir)} {
		if tool.Approval || tool.DefaultApproval || !tool.Idempotent {
			t.Errorf("%s must be idempotent and need no approval", tool.Name)
		}
	}
	for args, tool := range map[string]errand.Tool{
		`{"path":"a","content":""}`: toolbox.Write(dir), `{"path":"a","old_string":"a","new_string":""}`: toolbox.Edit(dir),
		`{"command":"echo >a"}`: shell(dir, nil),
	} {
		if res, _ := run(context.Background(), tool, args); len(res.Pending) != 1 || tool.Idempotent {
			t.Errorf("%s did not wait for approval", tool.Name)
		}
	}
}

func TestRead(t *testing.T) {
	long := strings.Repeat("é", 40_000)
	dir := folder(t, map[string]string{
		"a": "\uFEFFone\r\ntwo\n\nfour", "empty": "", "bin": "a\x00b", "utf16": "\xff\xfeh\x00i\x00", "latin": "caf\xe9\n",
		"long": "x" + long + "\nend\n", "huge": "", "d/x": "",
	})
	check(t, os.Truncate(filepath.Join(dir, "huge"), 33<<20))
	read := toolbox.Read(dir)
	succeeds(t, read, `{"path":"a"}`, "1\tone\n2\ttwo\n3\t\n4\tfour")
	succeeds(t, read, `{"path":"./d/../a","offset":2,"limit":1}`, "2\ttwo\n[The file has 4 lines. Go on with offset=3.]")
	succeeds(t, read, fmt.Sprintf(`{"path":%q}`, filepath.Join(dir, "utf16")), "1\thi")
	succeeds(t, read, `{"path":"latin"}`, "1\tcaf\uFFFD\n[Some bytes are not UTF-8, and are shown as \uFFFD.]")
	succeeds(t, read, `{"path":"empty"}`, "[The file is empty.]")
	succeeds(t, read, `{"path":"long"}`,
		"1\tx"+long[:59_998]+"\n[The line has 80001 bytes. Go on with offset=1 and column=59999.]")
	succeeds(t, read, `{"path":"long","offset":1,"column":59999}`, "1\t"+long[59_998:]+"\n2\tend")
	fails(t, read, `{"path":"a","offset":5}`, "only 4 lines")
	fails(t, read, `{"path":"bin"}`, "binary")
	fails(t, read, `{"path":"huge"}`, "too large")
	fails(t, read, `{"path":"d"}`, "a folder")
	fails(t, read, `{"path":"gone"}`, "gone does not exist")
}

func TestNothingOutsideTheRootIsReached(t *testing.T) {
	needUnix(t)
	outer := folder(t, map[string]string{"secret": "secret", "root/in/a": "secret inside"})
	dir := filepath.Join(outer, "root")
	check(t, os.Symlink("../secret", dir+"/file"), os.Symlink(outer, dir+"/dir"), os.Symlink("../new", dir+"/dangling"),
		os.Symlink("in/a", dir+"/good"), os.Symlink(".", dir+"/loop"))
	for _, path := range []string{"../secret", "in/../../secret", "file", "dir/secret", "dangling", "dir/sub/new"} {
		fails(t, toolbox.Read(dir), `{"path":"`+path+`"}`, path)
		fails(t, toolbox.Grep(dir), `{"path":"`+path+`","pattern":"s"}`, path)
		fails(t, toolbox.Glob(dir), `{"path":"`+path+`","pattern":"*"}`, path)
		fails(t, toolbox.Write(dir), `{"path":"`+path+`","content":"x"}`, path)
		fails(t, toolbox.Edit(dir), `{"path":"`+path+`","old_string":"secret","new_string":"x"}`, path)
	}
	if r := call(t, toolbox.Read(dir), `{"path":"`+outer+`/secret"}`); r.Outcome != chat.Failed {
		t.Errorf("an absolute path gave %+v", r)
	}
	fails(t, toolbox.Glob(dir), `{"pattern":"../*"}`, "outside")
	fails(t, toolbox.Glob(dir), `{"pattern":"dir/*"}`, "escapes")
	succeeds(t, toolbox.Glob(dir), `{"pattern":"**"}`, "good\nin/a")
	succeeds(t, toolbox.Grep(dir), `{"pattern":"secret"}`, "good:1:secret inside\nin/a:1:secret inside")
	holds(t, outer, "secret", "secret")
	if entries, _ := os.ReadDir(outer); len(entries) != 2 {
		t.Errorf("something was made outside the root: %v", entries)
	}
}

func TestWriteAndEdit(t *testing.T) {
	dir := folder(t, map[string]string{"crlf": "a\r\nb\r\nc\r\n", "bin": "a\x00", "latin": "caf\xe9 a"})
	write, edit := toolbox.Write(dir), toolbox.Edit(dir)
	succeeds(t, write, `{"path":"x/y/z","content":"aaa b b"}`, "Wrote 7 bytes to x/y/z.")
	fails(t, write, `{"path":"x","content":""}`, "a folder")
	fails(t, edit, `{"path":"x/y/z","old_string":"aa","new_string":""}`, "more than once")
	fails(t, edit, `{"path":"x/y/z","old_string":"c","new_string":""}`, "not in")
	fails(t, edit, `{"path":"x/y/z","old_string":"","new_string":"c"}`, "empty")
	fails(t, edit, `{"path":"bin","old_string":"a","new_string":"c"}`, "binary")
	succeeds(t, edit, `{"path":"x/y/z","old_string":"b","new_string":"$1","replace_all":true}`,
		"Edited x/y/z. Replacements: 2.")
	holds(t, dir, "x/y/z", "aaa $1 $1")
	call(t, edit, `{"path":"crlf","old_string":"a\nb","new_string":"1\n2\n3"}`)
	holds(t, dir, "crlf", "1\r\n2\r\n3\r\nc\r\n")
	call(t, edit, `{"path":"latin","old_string":" a","new_string":" b"}`)
	holds(t, dir, "latin", "caf\xe9 b")
}

func TestWriteKeepsLinksAndPermissions(t *testing.T) {
	needUnix(t)
	dir := folder(t, map[string]string{"a/script": "old", "b/locked": "old"})
	check(t, os.Chmod(dir+"/a/script", 0o770), os.Chmod(dir+"/b/locked", 0o444), os.Symlink("../a/script", dir+"/b/link"))
	call(t, toolbox.Write(dir), `{"path":"b/link","content":"new"}`)
	holds(t, dir, "a/script", "new")
	if info, _ := os.Stat(dir + "/a/script"); info.Mode() != 0o770 {
		t.Errorf("the mode is now %v", info.Mode())
	}
	fails(t, toolbox.Write(dir), `{"path":"b/locked","content":"new"}`, "read-only")
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	dir := folder(t, map[string]string{"a": "01234567"})
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() { call(t, toolbox.Edit(dir), fmt.Sprintf(`{"path":"a","old_string":"%d","new_string":"x"}`, i)) })
	}
	wg.Wait()
	holds(t, dir, "a", "xxxxxxxx")
}

func TestGlobAndGrepHonourGitignore(t *testing.T) {
	files := map[string]string{
		".gitignore":        "\uFEFF*.log\r\n!keep.log\r\n# note\r\n/top \r\nbuild/\r\ndocs/**\r\n!docs/index\r\n{a,b}\r\n",
		"src/.gitignore":    "gen/*.go\n!own.log\n",
		".git/info/exclude": "private\n",
	}
	const shown = "a\ndocs/index\nkeep.log\nsrc/build\nsrc/own.log\nsrc/top\nsrc/x/gen/b.go"
	for name := range strings.FieldsSeq(shown +
		" x.log top build/keep.log docs/page {a,b} src/y.log src/gen/a.go private .git/config") {
		files[name] = "needle"
	}
	dir := folder(t, files)
	succeeds(t, toolbox.Glob(dir), `{"pattern":"**/[!.]*"}`, shown)
	succeeds(t, toolbox.Grep(dir), `{"pattern":"needle","files_only":true}`, shown)
	succeeds(t, toolbox.Glob(dir), `{"pattern":"*.log","path":"src"}`, "src/own.log")
	succeeds(t, toolbox.Glob(dir), `{"pattern":"src/*/*/*.{go,c}"}`, "src/x/gen/b.go")
	succeeds(t, toolbox.Glob(dir), `{"pattern":"nowhere/*.go"}`, "No files match.")
	succeeds(t, toolbox.Grep(dir), `{"pattern":"needle","path":"x.log"}`, "x.log:1:needle")
	fails(t, toolbox.Glob(dir), `{"pattern":"[a"}`, "not a valid")
	fails(t, toolbox.Glob(dir), `{"pattern":"*","path":"nowhere"}`, "nowhere")
}

func TestGrep(t *testing.T) {
	dir := folder(t, map[string]string{
		"a.go": "one\r\nTwo\r\n\r\ntwo two", "b/c.md": "two\n", "bin": "two\x00",
		"long": strings.Repeat("x", 1000) + "three", "huge": "",
	})
	grep := toolbox.Grep(dir)
	succeeds(t, grep, `{"pattern":"^two$","ignore_case":true,"glob":"*.{go,md}"}`, "a.go:2:Two\nb/c.md:1:two")
	succeeds(t, grep, `{"pattern":"^$","path":"a.go"}`, "a.go:3:")
	succeeds(t, grep, `{"pattern":"three"}`, "long:1:[from byte 900 of 1005] "+strings.Repeat("x", 100)+"three")
	fails(t, grep, `{"pattern":"("}`, "missing closing")
	fails(t, grep, `{"pattern":"two","path":"bin"}`, "binary")
	check(t, os.Truncate(filepath.Join(dir, "huge"), 33<<20))
	succeeds(t, grep, `{"pattern":"four"}`,
		"No lines match.\n[1 could not be searched: huge: it is too large: 34603008 bytes, and the limit is 32 MiB]")
}

func TestPagesCoverEveryResultOnce(t *testing.T) {
	files, names := map[string]string{}, []string{}
	for i := range 450 {
		names = append(names, fmt.Sprintf("%d/%03d", i/100, i))
		files[names[i]] = "x"
	}
	dir := folder(t, files)
	for args, tool := range map[string]errand.Tool{
		`"pattern":"**"`: toolbox.Glob(dir), `"pattern":"x","files_only":true`: toolbox.Grep(dir),
	} {
		succeeds(t, tool, "{"+args+"}", strings.Join(names[:200], "\n")+"\n[There are more. Go on with offset=200.]")
		succeeds(t, tool, "{"+args+`,"offset":200,"limit":250}`, strings.Join(names[200:], "\n"))
		succeeds(t, tool, "{"+args+`,"offset":450}`, "The offset is past the last of 450 results.")
	}
}

func TestAFilledInLimitOrColumnHidesNothingOfAShortFile(t *testing.T) {
	dir, long := t.TempDir(), strings.Repeat("x", 1000)
	if err := os.CopyFS(dir, fstest.MapFS{"a": {Data: []byte("ab\ncd")}, "b": {Data: []byte("ab\n" + long)}}); err != nil {
		t.Fatal(err)
	}
	read := toolbox.Read(dir)
	succeeds(t, read, `{"path":"a","offset":0,"limit":1,"column":1}`, "1\tab\n2\tcd")
	succeeds(t, read, `{"path":"b","offset":0,"limit":1,"column":1}`, "1\tab\n[The file has 2 lines. Go on with offset=2.]")
}

func TestTheWrongFileToolSpellsOutTheRightCall(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{"notes/a.txt": {Data: []byte("Olga\n")}}); err != nil {
		t.Fatal(err)
	}
	glob, read := toolbox.Glob(dir), toolbox.Read(dir)
	fails(t, glob, `{"pattern":"Olga","path":"notes/a.txt"}`, `read(path="notes/a.txt")`)
	succeeds(t, glob, `{"pattern":"a.txt","path":"notes"}`,
		"notes/a.txt\n"+`[Use the read tool to see what it says: read(path="notes/a.txt")]`)
	succeeds(t, glob, `{"pattern":"Olga"}`, "No files match. To search for text inside files, use the grep tool.")
	succeeds(t, glob, `{"pattern":"a.t"}`, "notes/a.txt\n[No file has just that name. These are like it.]\n"+
		`[Use the read tool to see what it says: read(path="notes/a.txt")]`)
	fails(t, toolbox.Grep(dir), `{"pattern":"Olga","glob":".*"}`, `grep(pattern="Olga", glob="*")`)
	fails(t, glob, `{"pattern":"*","path":"../docs"}`, `path="."`)
	fails(t, read, `{"path":"a.txt"}`, `glob(pattern="**/a.txt")`)
	fails(t, read, `{"path":"notes"}`, `glob(pattern="**/*", path="notes")`)
	succeeds(t, read, `{"path":"notes/a.txt","offset":null,"limit":"5"}`, "1\tOlga")
}
