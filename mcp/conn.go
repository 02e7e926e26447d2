package mcp

import (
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
	grows   bool   // its tools may change
	abort   func() // makes all of the session's I/O fail
	// ping asks the server for a sign of life. The SDK's own method sends nothing on the current protocol.
	ping func(context.Context) error

	mu         sync.Mutex
	deliveries []*delivery // of the calls in flight, oldest first

	calls   sync.WaitGroup // added to under the toolset's lock
	broken  atomic.Bool
	suspect atomic.Bool // a call was given up, so the server may be stuck
	closed  atomic.Bool
	closing sync.Once
}

// connect opens a session, on the current protocol if the server speaks it. The caller holds the lock.
func (s *Toolset) connect(ctx context.Context) (*conn, error) {
	c, err := s.connectOn(ctx, s.older)
	// A server may have died of the probe for the current protocol, or have been upgraded since the last time.
	if err != nil && ctx.Err() == nil && (s.URL == "" || s.older) {
		c, err = s.connectOn(ctx, !s.older)
	}
	s.older = err == nil && c.session.InitializeResult().ProtocolVersion < currentProtocol
	return c, err
}

func (s *Toolset) connectOn(ctx context.Context, older bool) (*conn, error) {
	ctx, cancel := s.startContext(ctx)
	defer cancel()
	c := &conn{stderr: process.Capture{Tail: 2 << 10}}
	transport, err := s.transport(c)
	if err != nil {
		return nil, err
	}
	options := &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{},
		MultiRoundTrip:         &sdk.MultiRoundTripOptions{Disabled: true}, // a question parks its call between the rounds
		ToolListChangedHandler: s.news.changed,
	}
	if !s.NoQuestions {
		options.Capabilities.Elicitation = &sdk.ElicitationCapabilities{
			Form: &sdk.FormElicitationCapabilities{}, URL: &sdk.URLElicitationCapabilities{},
		}
	}
	client := sdk.NewClient(implementation, options)
	client.AddSendingMiddleware(c.probing(s.startTimeout() / 3))
	client.AddReceivingMiddleware(s.liveQuestions(c))
	version := currentProtocol
	if older {
		version = olderProtocol
	}
	stop := context.AfterFunc(ctx, c.abort)
	c.session, err = client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	if !stop() || err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		c.close()
		return nil, c.explain(err)
	}
	greeting := c.session.InitializeResult()
	c.grows = greeting.Capabilities != nil && greeting.Capabilities.Tools != nil && greeting.Capabilities.Tools.ListChanged
	s.news.setInstructions(greeting.Instructions)
	go func() {
		_ = c.session.Wait() // its calls get the error
		c.broken.Store(true)
	}()
	return c, nil
}

// transport starts the server's process, if it has one, and sets how c is aborted.
func (s *Toolset) transport(c *conn) (transport sdk.Transport, err error) {
	if s.URL != "" {
		transport, c.abort = s.httpTransport()
		return transport, nil
	}
	r, w := io.Pipe()
	p, err := process.Start(process.Spec{Args: s.Command, Dir: s.Dir, Env: s.Env}.Command(), w, &c.stderr)
	if err != nil {
		return nil, err
	}
	c.process, c.abort = p, func() { r.Close(); p.Stop() }
	go func() {
		<-p.Done()
		c.broken.Store(true)
		w.Close()
	}()
	return &sdk.IOTransport{Reader: readableLines(r), Writer: p.Stdin, MaxLineLength: -1}, nil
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
	return answered(c.ping(ping))
}

// answered reports whether a request that returned err got a response.
func answered(err error) bool { return err == nil || protocolError(err) != nil }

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
