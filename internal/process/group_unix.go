//go:build unix

package process

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

var basicEnv = []string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "TMPDIR", "TMP", "TEMP"}

// Shell returns the command that runs a script: with bash if there is one, and else with sh.
func Shell(script, dir string, env map[string]string) *exec.Cmd {
	shell, err := exec.LookPath("bash")
	if err != nil {
		shell = "/bin/sh"
	}
	return Spec{[]string{shell, "-c", "--", script}, dir, env}.Command()
}

// A group is a child's session, which has no terminal, and the guard that kills it at the end.
// The guard learns of that from the end of its input, which even this process's SIGKILL brings.
type group struct {
	mu    sync.Mutex
	id    int // zero once closed, since the number can then be reused
	guard *exec.Cmd
	input io.WriteCloser
}

const guardScript = `read group mark || exit; read end; kill -s KILL -- "-$group"` + sweepScript

func (g *group) start(cmd *exec.Cmd) (err error) {
	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.Dir, guard.Env = "/", []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	guard.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	g.input, err = guard.StdinPipe()
	if err != nil {
		return err
	}
	if err := guard.Start(); err == nil {
		g.guard = guard
	} else if !errors.Is(err, fs.ErrNotExist) { // an image may have no shell
		return err
	}
	mark := "ERRAND_PROCESS=" + rand.Text()
	cmd.Env = append(cmd.Env, mark)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		g.close()
		return err
	}
	g.id = cmd.Process.Pid
	fmt.Fprintln(g.input, g.id, mark)
	return nil
}

func (g *group) signal(kill bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	signal := syscall.SIGTERM
	if kill {
		signal = syscall.SIGKILL
	}
	if g.id != 0 {
		_ = syscall.Kill(-g.id, signal) // it may be empty by now
	}
}

func (g *group) close() {
	g.signal(true)
	g.mu.Lock()
	g.id = 0
	g.mu.Unlock()
	g.input.Close()
	if g.guard != nil {
		defer time.AfterFunc(grace, func() { _ = g.guard.Process.Kill() }).Stop()
		_ = g.guard.Wait()
	}
}
