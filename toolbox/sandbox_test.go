//go:build integration && linux

package toolbox_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/store/sqlite"
	"github.com/errand-go/errand/toolbox"
)

// A world is a home folder with a project in it. It is not under /tmp, which a sandbox replaces.
type world struct {
	t          *testing.T
	home, root string
}

func newWorld(t *testing.T) world {
	dir, err := os.Getwd()
	check(t, err)
	isTemporary := func(dir string) bool { return strings.HasPrefix(strings.TrimPrefix(dir, "/var"), "/tmp/") }
	if isTemporary(dir) { // the repository itself is there
		dir, err = os.UserCacheDir()
		check(t, err)
		check(t, os.MkdirAll(dir, 0o700))
	}
	if isTemporary(dir) {
		t.Fatal("either the repository or XDG_CACHE_HOME must be outside /tmp, which a sandbox replaces")
	}
	home, err := os.MkdirTemp(dir, "home")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(home)) })
	check(t, os.CopyFS(home, os.DirFS(folder(t, map[string]string{
		".ssh/id": "CANARY", ".netrc": "CANARY", ".local/state/errand/runs.db": "CANARY", ".cache/x": "", "notes": "open",
		"p/.git/config": "", "p/.env": "CANARY", "p/app/.env": "CANARY", "p/conf/agents.yaml": "", "p/lib/.git/config": "",
	}))))
	t.Setenv("HOME", home)
	t.Setenv("XDG_STATE_HOME", "")
	return world{t, home, home + "/p"}
}

func (w world) shell(s toolbox.Sandbox) errand.Tool {
	shell, _, err := s.Shell(w.root, map[string]string{"OWN": "own"})
	check(w.t, err)
	return shell
}

// expect runs commands unasked, and checks whether each succeeds. None may show a secret.
func (w world) expect(s toolbox.Sandbox, works bool, commands ...string) {
	w.t.Helper()
	for _, command := range commands {
		call := errandtest.Call("shell", map[string]string{"command": command})
		got := begin(w.t, errand.Permissions{}, []errand.Tool{w.shell(s)}, call).fate()
		if want := map[bool]string{true: "success", false: "failed"}[works]; !strings.HasPrefix(got, want) ||
			strings.Contains(got, "CANARY") {
			w.t.Errorf("%s: got %.300q, want %s", command, got, want)
		}
	}
}

func TestIntegrationSandboxWrites(t *testing.T) {
	w := newWorld(t)
	s := toolbox.Sandbox{ReadOnly: []string{"conf/agents.yaml"}}
	other := t.TempDir()
	w.expect(s, true, `echo $OWN > f; mkdir -p a/b; touch conf/x`, `touch "$TMPDIR/own" ~/.cache/own; mktemp`,
		`! test -e /tmp/own`, `cat ~/notes .git/config conf/agents.yaml`, `! test -e `+other)
	holds(t, w.root, "f", "own\n")
	w.expect(s, false, `echo x > ~/notes`, `touch ../new`, `ln -s ../notes link; echo x > link`, `ln ../notes hard`,
		`echo x > .git/config`, `mkdir .git/hooks`, `mv .git old`, `echo x > lib/.git/config`, `mv lib old`,
		`echo x > conf/agents.yaml`, `rm conf/agents.yaml`, `mv conf old`, `ln conf/agents.yaml hard`)
	holds(t, w.home, "notes", "open")
	if _, err := os.Stat(w.home + "/.cache/own"); err == nil {
		t.Error("the real cache was written")
	}
	w.expect(toolbox.Sandbox{Write: []string{"~/.cache/tool", ".git"}}, true, `echo x > ~/.cache/tool/f; touch .git/x`)
	holds(t, w.home, ".cache/tool/f", "x\n")
	w.expect(toolbox.Sandbox{ReadOnly: []string{"."}}, true, `cat f && ! touch g`)
}

func TestIntegrationSandboxMakesNoRepository(t *testing.T) {
	w := newWorld(t)
	check(t, os.RemoveAll(w.root+"/.git"))
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() { w.expect(toolbox.Sandbox{}, false, fmt.Sprintf(`sleep 0.%d; mkdir -p .git/hooks`, i%3)) })
	}
	wg.Wait()
	if _, err := os.Stat(w.root + "/.git"); err == nil {
		t.Error("a .git is left")
	}
}

func TestIntegrationSandboxHidesSecrets(t *testing.T) {
	w := newWorld(t)
	t.Setenv("OPENAI_API_KEY", "CANARY")
	w.expect(toolbox.Sandbox{Hide: []string{"~/notes"}}, false, `cat ~/.ssh/id`, `cat ~/.netrc`,
		`cat .env`, `cat app/.env`,
		`cat ~/.local/state/errand/runs.db`, `cat ~/notes`, `mv .env plain`, `mv app node_modules`, `env | grep API_KEY`,
		fmt.Sprintf(`test -e /proc/%d`, os.Getpid()))
	w.expect(toolbox.Sandbox{Read: []string{".env", "~/.ssh/id"}}, true, `grep -q CAN .env && grep -q CAN ~/.ssh/id`)
}

func TestIntegrationSandboxHidesAStoreThatTheProgramOpened(t *testing.T) {
	w := newWorld(t)
	store, err := sqlite.Open(t.Context(), w.root+"/own.db")
	check(t, err)
	defer store.Close()
	w.expect(toolbox.Sandbox{}, true, `touch other.db`)
	w.expect(toolbox.Sandbox{}, false, `grep -q SQLite own.db`, `echo x > own.db`, `rm own.db`)
}

func TestIntegrationSandboxLetsGitWork(t *testing.T) {
	w := newWorld(t)
	check(t, os.WriteFile(w.root+"/.npmrc", []byte("shared"), 0o600),
		os.WriteFile(w.home+"/keys", []byte("CANARY"), 0o600),
		os.Symlink("../keys", w.root+"/.env.local"))
	setup := exec.Command("sh", "-c", "git init -q && git add .npmrc")
	setup.Dir = w.root
	check(t, setup.Run())
	w.expect(toolbox.Sandbox{}, true, `git status && git diff --exit-code && cat .npmrc`)
	w.expect(toolbox.Sandbox{}, false, `cat .env`, `cat .env.local`, `git add conf`)
}

// TestIntegrationSandboxClient is the client that commands run.
func TestIntegrationSandboxClient(t *testing.T) {
	network, address, ok := strings.Cut(os.Getenv("TEST_DIAL"), " ")
	if !ok {
		t.Skip("it is run by another test")
	}
	conn, err := net.DialTimeout(network, address, 5*time.Second)
	check(t, err)
	conn.Close()
}

func copySelf(t *testing.T, to string) {
	self, err := os.ReadFile("/proc/self/exe")
	check(t, err, os.WriteFile(to, self, 0o755))
}

func TestIntegrationSandboxHasNoNetwork(t *testing.T) {
	w := newWorld(t)
	copySelf(t, w.root+"/client")
	t.Chdir(w.home) // a socket's path must be short
	dial := func(network, address string) string {
		l, err := net.Listen(network, address)
		check(t, err)
		t.Cleanup(func() { l.Close() })
		return fmt.Sprintf("cd ..; TEST_DIAL='%s %s' p/client -test.run=SandboxClient", network, l.Addr())
	}
	tcp, file := dial("tcp", "127.0.0.1:0"), dial("unix", "socket")
	w.expect(toolbox.Sandbox{}, false, tcp, file)
	w.expect(toolbox.Sandbox{Network: true}, true, tcp, "! ("+file+")")
	w.expect(toolbox.Sandbox{Sockets: true}, true, file, "! ("+tcp+")")
}

func TestIntegrationSandboxIsLeftOnlyWithApproval(t *testing.T) {
	w := newWorld(t)
	call := errandtest.Call("shell", `{"command":"echo out > ../notes","outside_sandbox":true}`)
	s := begin(t, errand.Permissions{Allow: []string{"shell", "shell(echo out > ../notes)"}},
		[]errand.Tool{w.shell(toolbox.Sandbox{})}, call)
	if len(s.Pending) != 1 || s.Pending[0].Rule != "" || !strings.Contains(s.Pending[0].Preview.Text, "outside") {
		t.Fatalf("these wait: %+v", s.Pending)
	}
	holds(t, w.home, "notes", "open")
	s.decideAll(errand.Approve)
	holds(t, w.home, "notes", "out\n")
}

func TestIntegrationSandboxFailsAsASetupError(t *testing.T) {
	w := newWorld(t)
	check(t, os.Symlink("..", w.root+"/out"), os.Mkdir(w.home+"/bin", 0o700))
	check(t, os.WriteFile(w.home+"/bin/bwrap", []byte("#!/bin/sh\necho no namespaces; exit 1\n"), 0o700))
	_, err := run(t.Context(), w.shell(toolbox.Sandbox{Write: []string{"out"}}), `{"command":"echo x > ../notes"}`)
	if _, ok := errors.AsType[*errand.ConfigError](err); !ok {
		t.Errorf("with a link to write through, got %v", err)
	}
	holds(t, w.home, "notes", "open")
	for path, want := range map[string]string{w.home: "needs bubblewrap", w.home + "/bin": "no namespaces"} {
		t.Setenv("PATH", path)
		_, _, err := new(toolbox.Sandbox).Shell(w.root, nil)
		if _, ok := errors.AsType[*errand.ConfigError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestIntegrationSandboxEndsWithItsCall(t *testing.T) {
	w := newWorld(t)
	shell := w.shell(toolbox.Sandbox{})
	shell.Timeout = time.Second
	r := call(t, shell, `{"command":"echo begun; setsid env -i sh -c 'sleep 2; touch late' & sleep 60"}`)
	time.Sleep(2 * time.Second)
	if _, err := os.Stat(w.root + "/late"); err == nil || !strings.Contains(r.Text, "begun") {
		t.Errorf("got %q, and the late file: %v", r.Text, err)
	}
}

func TestIntegrationAnOrdinaryUserHasTheSameSandbox(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("the other tests have run as one")
	}
	const nobody = 65534
	dir, err := os.MkdirTemp("/home", "errand-test") // which that user can reach, and a sandbox keeps
	check(t, err)
	defer os.RemoveAll(dir)
	check(t, os.Chown(dir, nobody, nobody))
	copySelf(t, dir+"/test")
	cmd := exec.Command(dir+"/test", "-test.v", "-test.run=^TestIntegrationSandbox")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/local/bin:/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "PASS: TestIntegrationSandboxWrites") {
		t.Errorf("%v\n%s", err, out)
	}
}
