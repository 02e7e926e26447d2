// Package process runs child processes that see little of this one's environment, and that
// do not outlive it: each is ended together with whatever it started.
package process

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// grace is how long a child has to end by itself, and then its output to reach its end.
const grace = time.Second

// networkEnv is how programs find a proxy and the certificates to trust. Like the names of basicEnv,
// these count in lower case too.
var networkEnv = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
	"NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA", "NPM_CONFIG_CAFILE", "UV_NATIVE_TLS", "AWS_CA_BUNDLE",
}

// A Spec says what to run.
type Spec struct {
	// Args[0] is a name to find in PATH, or a path that is relative to Dir.
	Args []string
	Dir  string
	// Env is added to the basic environment.
	Env map[string]string
}

// Command returns the command of a spec. Its Err is set if the program cannot be found.
func (s Spec) Command() *exec.Cmd {
	program := s.Args[0]
	if filepath.Base(program) != program && !filepath.IsAbs(program) {
		program, _ = filepath.Abs(filepath.Join(s.Dir, program))
	}
	cmd := exec.Command(program, s.Args[1:]...)
	if cmd.Err == nil {
		_, cmd.Err = exec.LookPath(cmd.Path)
	}
	cmd.Dir, cmd.Env = s.Dir, slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return !strings.HasPrefix(name, "LC_") && !slices.Contains(basicEnv, name) && !slices.Contains(networkEnv, name)
	})
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		cmd.Env = append(cmd.Env, name+"="+s.Env[name])
	}
	return cmd
}

// A Process is a child and its group. When the child exits, the rest of the group is killed.
type Process struct {
	// Stdin is the child's input. It is closed when the child has ended.
	Stdin io.WriteCloser

	group group
	state *os.ProcessState
	done  chan struct{}
}

// Start starts cmd, and copies its output to stdout and stderr, which may be the same writer.
func Start(cmd *exec.Cmd, stdout, stderr io.Writer) (_ *Process, err error) {
	p := &Process{done: make(chan struct{})}
	var out outputs
	outFile, err := out.pipe(stdout)
	errFile := outFile
	if err == nil && stderr != stdout {
		errFile, err = out.pipe(stderr)
	}
	cmd.Stdout, cmd.Stderr = outFile, errFile
	if err == nil {
		p.Stdin, err = cmd.StdinPipe()
	}
	if err != nil {
		out.finish()
		return nil, err
	}
	started := make(chan error)
	go func() {
		// Linux ties a child's life to the thread that started it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		defer out.finish()
		err := p.group.start(cmd)
		started <- err
		if err == nil {
			_ = cmd.Wait() // the state tells all
			p.state = cmd.ProcessState
			p.group.close()
		}
	}()
	if err := <-started; err != nil {
		<-p.done
		return nil, err
	}
	return p, nil
}

// Done is closed when the child and its group have ended, and their output has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done, and says how the child ended.
func (p *Process) Wait() *os.ProcessState {
	<-p.done
	return p.state
}

// Stop asks the group to end, kills it if it does not, and waits for Done.
func (p *Process) Stop() {
	p.group.signal(false)
	select {
	case <-p.done:
	case <-time.After(grace):
		p.group.signal(true)
		<-p.done
	}
}

// Run runs cmd to its end, with the given input. If ctx ends first, it stops cmd and returns ctx's error.
func Run(ctx context.Context, cmd *exec.Cmd, input []byte, stdout, stderr io.Writer) (*os.ProcessState, error) {
	p, err := Start(cmd, stdout, stderr)
	if err != nil {
		return nil, err
	}
	go func() {
		_, _ = p.Stdin.Write(input) // a command need not read it
		p.Stdin.Close()
	}()
	select {
	case <-p.done:
		if p.state == nil {
			return nil, errors.New("the command's exit status was lost")
		}
		return p.state, nil
	case <-ctx.Done():
		p.Stop()
		return nil, ctx.Err()
	}
}

// outputs copies from a child's pipes. Unlike the copying of [exec.Cmd], it lets the child be
// waited for while a grandchild holds them open.
type outputs struct {
	readers, writers []*os.File
	copying          sync.WaitGroup
}

func (o *outputs) pipe(to io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o.readers = append(o.readers, r)
	o.writers = append(o.writers, w)
	o.copying.Go(func() {
		_, _ = io.Copy(to, r)
		r.Close()
	})
	return w, nil
}

// finish waits for the end of the output, but not for a process that has left the group.
func (o *outputs) finish() {
	for _, w := range o.writers {
		w.Close()
	}
	defer time.AfterFunc(grace, func() {
		for _, r := range o.readers {
			r.Close()
		}
	}).Stop()
	o.copying.Wait()
}
