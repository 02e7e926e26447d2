package process

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Jail runs commands within limits, with bubblewrap.
type Jail struct{ program string }

// working holds the paths of bubblewrap that have been tried with success.
var working sync.Map

// FindJail finds bubblewrap, and tries it.
func FindJail() (*Jail, error) {
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, fmt.Errorf("the sandbox needs bubblewrap, so install that: %w", err)
	}
	j := &Jail{program}
	if _, tried := working.Load(program); tried {
		return j, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if _, err := j.Run(ctx, Limits{}, ":", "/", nil, io.Discard); err != nil {
		return nil, fmt.Errorf("%w (it needs user namespaces, which a container or AppArmor may forbid)", err)
	}
	working.Store(program, true)
	return j, nil
}

// Run runs a script as [Shell] and [Run] would. If the limits cannot be set up, it runs nothing and returns an error.
func (j *Jail) Run(
	ctx context.Context, l Limits, script, dir string, env map[string]string, out io.Writer,
) (*os.ProcessState, error) {
	m := &mounts{places: map[string]Access{}}
	defer m.release()
	filter, err := socketFilter(l.Sockets)
	if err == nil {
		err = m.plan(slices.Concat(l.Places, storePlaces(), []Place{{j.program, Guarded}}))
	}
	if err != nil {
		return nil, fmt.Errorf("the sandbox cannot be set up: %w", err)
	}
	options := slices.Concat(
		strings.Fields("--unshare-all --unshare-user --cap-drop ALL --die-with-parent --seccomp 4 --json-status-fd 5"),
		m.options(), []string{"--chdir", cmp.Or(resolve(dir), dir)})
	if l.Network {
		options = append(options, "--share-net")
	}
	// These are set inside, where one such as LD_PRELOAD has no hold on bubblewrap.
	inner := m.environment()
	maps.Copy(inner, env)
	for _, name := range slices.Sorted(maps.Keys(inner)) {
		options = append(options, "--setenv", name, inner[name])
	}
	if slices.ContainsFunc(options, func(option string) bool { return strings.ContainsRune(option, 0) }) {
		return nil, errors.New("the sandbox cannot be set up: a path or variable holds a NUL character")
	}
	args := append([]string{j.program, "--args", "3", "--"}, Shell(script, dir, nil).Args...)
	cmd := Spec{Args: args, Dir: "/"}.Command()
	for _, content := range [][]byte{[]byte(strings.Join(options, "\x00") + "\x00"), filter, nil} {
		f, err := memoryFile(content)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, f)
	}
	said := &Capture{Head: 1 << 10}
	both := io.MultiWriter(out, said)
	state, err := Run(ctx, cmd, nil, both, both)
	if err != nil {
		return nil, err
	}
	// Bubblewrap reports an exit code only for a command that it started.
	status, _ := io.ReadAll(io.NewSectionReader(cmd.ExtraFiles[2], 0, 1<<16))
	if state.Exited() && !bytes.Contains(status, []byte(`"exit-code"`)) {
		return nil, fmt.Errorf("the sandbox cannot be set up: %s", cmp.Or(strings.TrimSpace(said.String()), state.String()))
	}
	return state, nil
}

func memoryFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("errand", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), "errand")
	if _, err := f.WriteAt(content, 0); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
