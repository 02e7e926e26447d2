package script_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand/internal/rule"
	"github.com/errand-go/errand/toolbox/internal/script"
)

var (
	seed  = flag.Uint64("seed", 1, "of the generated commands")
	count = flag.Int("commands", 1000, "how many to generate")
)

// The generator knows no loop, no recursion, and no path out of its folder but /dev/null.
// In a shape, C is a command, W a word and N some noise.
var (
	commandShapes = []string{
		"good", "good W", "good W W", "good W", "echo W", "other", "other W", "C; C", "C && C", "C || C", "C | C", "C\nC",
		"C & wait", "(C)", "{ C; }", "! C", "if C; then C; fi", "for v in W; do C; done", "case W in *) C;; esac",
		"v=W; C", "v=W C", "W W", "C > W", "C >> out", "C 2>&1", "C >/dev/null ", "C >&W", "C &>/dev/null W", "C # W",
		"good <<E\nW\nE\nC", "good <<'E'\nW\nE\nC", "good <<< W", "good() { other; }; good", "env C", "env v=W C",
		"timeout 5 C", "nice -n 1 C", "command C", "time C", "eval W", "eval C", "sh -c W", "bash -c 'C'",
		"echo W | xargs C", "echo W | xargs -I@ C @", "echo W | sh", `find . -maxdepth 0 -exec C \;`, "printf W W",
		"printf -v W W", "test -v W", "test W", "[[ W -eq 1 ]]", "export W", "read W <<< W",
		"good NWN", "CNC", "echo NNN other",
	}
	wordShapes = []string{
		"a", "a", "good", "other", "'other'", `o\ther`, "'C'", `"C"`, `"W"`, "'W'", "WW", "$(C)", "`C`", `"$(C)"`, "<(C)",
		"$v", `"$v"`, "${v:-W}", `"${v:-W}"`, "$((v))", "${v@P}", "${!v}", "'a[$(other)]'", `$'W'`, "{W,W}", "*", "~", "N",
		"WN", "NW", `\$(C)`, "out",
	}
	noise = []string{
		" ", "\t", "\n", "\r", "\\", "\\\n", " \\\n", "\\\r\n", "#", " #", "'", `"`, "''", `""`, "`", "$", "(", ")", "{", "}",
		";", "|", ">", "<", "=", "!", "\\\\", "\u00a0", "\v", "[", "]", "-", "\\'", `\"`, "\xff",
	}
)

func generate(r *rand.Rand, shapes []string, depth int) string {
	if depth == 0 {
		shapes = shapes[:6]
	}
	var b strings.Builder
	for _, c := range []byte(shapes[r.IntN(len(shapes))]) {
		switch {
		case c == 'N':
			b.WriteString(noise[r.IntN(len(noise))])
		case c != 'C' && c != 'W':
			b.WriteByte(c)
		case depth == 0:
			b.WriteString("a")
		case c == 'C':
			b.WriteString(generate(r, commandShapes, r.IntN(depth)))
		default:
			b.WriteString(generate(r, wordShapes, r.IntN(depth)))
		}
	}
	return b.String()
}

// A bench runs commands in an empty folder, with the stand-ins good and other and a few wrappers as its only programs.
type bench struct{ shell, dir string }

func newBench(t *testing.T, shell string) bench {
	path, err := exec.LookPath(shell)
	if err != nil || runtime.GOOS == "windows" {
		t.Skip("needs " + shell)
	}
	b := bench{path, t.TempDir()}
	must(t, os.Mkdir(b.dir+"/bin", 0o700))
	must(t, os.WriteFile(b.dir+"/bin/good", []byte("#!/bin/sh\n"), 0o700))
	must(t, os.WriteFile(b.dir+"/bin/other", []byte("#!/bin/sh\n: >'"+b.dir+"/ran'\n"), 0o700))
	for _, name := range []string{"env", "timeout", "nice", "xargs", "find", "sh", "bash"} {
		if path, err := exec.LookPath(name); err == nil {
			must(t, os.Symlink(path, filepath.Join(b.dir, "bin", name)))
		}
	}
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run reports whether a command ran the program other, and whether it wrote a file.
func (b bench) run(t *testing.T, command string) (ranOther, wrote bool) {
	work, err := os.MkdirTemp(b.dir, "work")
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, b.shell, "-c", "--", command)
	cmd.Dir, cmd.Env = work, []string{"PATH=" + b.dir + "/bin", "HOME=" + work + "/home", "FUNCNEST=3"}
	_, _ = cmd.CombinedOutput() // which waits for what it left running; many are meant to fail
	files, _ := os.ReadDir(work)
	must(t, os.RemoveAll(work))
	return os.Remove(b.dir+"/ran") == nil, len(files) > 0
}

func TestRulesAgreeWithWhatTheShellRuns(t *testing.T) {
	allow := rules(t, "good *", "echo *", "env *", "timeout *", "timeout * good *", "nice *", "command *", "time *",
		"eval *", "sh *", "bash *", "xargs *", "xargs good *", "find *", "printf *", "test *", "export *", "read *", "wait")
	for _, granted := range []string{"good *", "good $v", "good $(good)", "v=a good", "good 'other'", "good; echo other"} {
		s := script.Subject("bash", granted)
		r, err := rule.Parse(rule.Narrowest("shell", &s))
		must(t, err)
		allow = append(allow, r)
	}
	deny := rules(t, "other *")
	for _, shell := range []string{"bash", "dash"} {
		t.Run(shell, func(t *testing.T) {
			b := newBench(t, shell)
			if ran, wrote := b.run(t, "env other > out"); !ran || !wrote {
				t.Fatal("the bench sees nothing")
			}
			random, fates := rand.New(rand.NewPCG(*seed, 0)), map[string]int{}
			for range *count {
				command := generate(random, commandShapes, 4)
				s := script.Subject(shell, command)
				got := fate(allow, deny, s)
				fates[got]++
				if !allow.Cover(&s) && got != "asked" {
					continue
				}
				if ran, wrote := b.run(t, command); ran || wrote && allow.Cover(&s) {
					t.Errorf("%q is %s, but ran other (%v) or wrote a file (%v)", command, got, ran, wrote)
				}
			}
			if t.Log(fates); len(fates) < 4 || fates["allowed"] < *count/20 {
				t.Error("the commands are too much alike")
			}
		})
	}
}
