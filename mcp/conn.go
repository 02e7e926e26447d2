package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand/internal/process"
)

// grace is how long a server has to end by itself, or to take a message.
const grace = time.Second

var implementation = &sdk.Implementation{Name: "errand", Version: "1"}

// A conn is one session with a server.
type conn struct {
	session *sdk.ClientSession
	process *process.Process // nil over HTTP
	stderr  process.Capture
	abort   func() // makes all of the session's I/O fail

	calls   sync.WaitGroup // added to under the toolset's lock
	broken  atomic.Bool
	suspect atomic.Bool // a call was given up, so the server may be stuck
	closed  atomic.Bool
	closing sync.Once
}

func (s *Toolset) connect(ctx context.Context) (*conn, error) {
	ctx, cancel := s.startContext(ctx)
	defer cancel()
	c := &conn{stderr: process.Capture{Tail: 2 << 10}}
	var transport sdk.Transport
	if s.URL != "" {
		transport, c.abort = s.httpTransport()
	} else {
		r, w := io.Pipe()
		p, err := process.Start(process.Spec{Args: s.Command, Dir: s.Dir, Env: s.Env}.Command(), &messageFilter{to: w},
			&c.stderr)
		if err != nil {
			return nil, err
		}
		c.process, c.abort = p, func() { r.Close(); p.Stop() }
		transport = &sdk.IOTransport{Reader: r, Writer: p.Stdin}
		go func() {
			<-p.Done()
			c.broken.Store(true)
			w.Close()
		}()
	}
	client := sdk.NewClient(implementation, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	stop := context.AfterFunc(ctx, c.abort)
	session, err := client.Connect(ctx, transport, nil)
	c.session = session
	if !stop() || err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		c.close()
		return nil, c.explain(err)
	}
	go func() {
		_ = session.Wait() // its calls get the error
		c.broken.Store(true)
	}()
	return c, nil
}

// explain adds the server's last words to an error, and takes out its URL, which may hold a key.
func (c *conn) explain(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	if c.process == nil {
		return err
	}
	select {
	case <-c.process.Done():
		if state := c.process.Wait(); state != nil && state.ExitCode() > 0 {
			err = fmt.Errorf("%w (%v)", err, state)
		}
	default:
	}
	if words := strings.TrimSpace(c.stderr.String()); words != "" {
		return fmt.Errorf("%w; its standard error ends: %q", err, words)
	}
	return err
}

// usable reports whether a call can be sent.
func (c *conn) usable(ctx context.Context) bool {
	if c.broken.Load() || !c.suspect.Swap(false) {
		return !c.broken.Load()
	}
	ping, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*grace)
	defer cancel()
	defer c.watch(ping)()
	err := c.session.Ping(ping, nil)
	return err == nil || protocolError(err) != nil
}

// watch breaks the connection if a request outlasts ctx, as one does that is being written
// to a server which no longer reads. The request calls done when it returns.
func (c *conn) watch(ctx context.Context) (done func()) {
	returned := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(grace):
			c.abort()
		}
	})
	return func() {
		stop()
		close(returned)
	}
}

// retire closes the connection. Over HTTP, other calls may yet be answered, so it waits for them.
func (c *conn) retire() {
	if c.process == nil {
		c.calls.Wait()
	}
	c.close()
}

func (c *conn) close() {
	c.closing.Do(func() {
		defer time.AfterFunc(grace, c.abort).Stop()
		if c.process != nil {
			c.process.Stdin.Close()
			<-c.process.Done()
		}
		c.calls.Wait()
		if c.session != nil {
			c.session.Close()
		}
		c.abort()
		c.closed.Store(true)
	})
}

func (c *conn) isClosed() bool { return c.closed.Load() }

// protocolError returns the server's error response in err, if there is one.
func protocolError(err error) *jsonrpc.Error {
	e, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || e.Message == "rejected by transport" { // the SDK's own, which it does not export
		return nil
	}
	return e
}

// A messageFilter passes on the lines that can be messages. Many servers also print banners.
type messageFilter struct {
	to            io.Writer
	midLine, keep bool
}

func (f *messageFilter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if !f.midLine {
			f.keep = part[0] == '{'
		}
		f.midLine = part[len(part)-1] != '\n'
		if f.keep {
			if _, err := f.to.Write(part); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}
