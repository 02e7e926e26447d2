//go:build unix

package process

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// family is a script with a grandchild. Both ignore SIGTERM, and hold the pipe $PIPE open while they live.
var family = `trap '' TERM; exec 3>"$PIPE"; sleep 60 & ` + strays[runtime.GOOS] + `echo ready >&3; `

// strays are more grandchildren: one has a group of its own and no environment, and one a session of its own.
var strays = map[string]string{"linux": `env -i timeout 60 sleep 60 & setsid sleep 60 & sleep 0.1; `}

// watchPipe makes a named pipe. ready waits for a line in it, and gone until no process has it open.
func watchPipe(t *testing.T) (env map[string]string, ready, gone func()) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	started, ended := make(chan struct{}), make(chan struct{})
	go func() {
		if f, err := os.Open(path); err == nil {
			defer f.Close()
			_, _ = bufio.NewReader(f).ReadString('\n')
			close(started)
			_, _ = io.Copy(io.Discard, f)
			close(ended)
		}
	}()
	await := func(event chan struct{}, failure string) func() {
		return func() {
			select {
			case <-event:
			case <-time.After(20 * time.Second):
				t.Error(failure)
			}
		}
	}
	return map[string]string{"PIPE": path}, await(started, "the script did not start"), await(ended, "a process was left")
}

func TestGroupEndsWithItsLeader(t *testing.T) {
	env, _, gone := watchPipe(t)
	out := &Capture{Head: 100}
	if state, err := Run(context.Background(), Shell(family+"echo bye", "", env), nil, out, out); err != nil ||
		!state.Success() || out.String() != "bye\n" {
		t.Fatalf("got %v, %v and %q", state, err, out)
	}
	gone()
}

func TestGroupEndsOnCancel(t *testing.T) {
	env, ready, gone := watchPipe(t)
	ctx, cancel := context.WithCancel(context.Background())
	go func() { ready(); cancel() }()
	if _, err := Run(ctx, Shell(family+"wait", "", env), nil, io.Discard, io.Discard); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	gone()
}

func TestGroupEndsWhenThisProcessIsKilled(t *testing.T) {
	if pipe := os.Getenv("TEST_PIPE"); pipe != "" {
		// The script waits for its input, which comes once it is guarded.
		_, _ = Run(context.Background(), Shell("cat; "+family+"wait", "", map[string]string{"PIPE": pipe}), nil, io.Discard,
			io.Discard)
		return
	}
	env, ready, gone := watchPipe(t)
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "TEST_PIPE="+env["PIPE"])
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	ready()
	_ = parent.Process.Kill()
	_ = parent.Wait()
	gone()
}

func TestCaptureKeepsBothEnds(t *testing.T) {
	c := &Capture{Head: 2, Tail: 3}
	for _, step := range [][2]string{
		{"abcde", "abcde"}, {"f", "ab\n[1 bytes left out]\ndef"}, {"ghijklmn", "ab\n[9 bytes left out]\nlmn"},
	} {
		_, _ = c.Write([]byte(step[0]))
		if c.String() != step[1] {
			t.Errorf("got %q, want %q", c, step[1])
		}
	}
}
