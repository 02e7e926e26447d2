// Package mcp joins agents to the Model Context Protocol, both ways: a [Toolset] gives an agent
// the tools of a server, and [NewServer] serves an agent as a tool.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/machine"
)

// A Toolset is the tools of one MCP server, each offered as Name, "__" and its own name.
//
// Runs that overlap share one connection, which ends, with the server's process, when the last
// of them does. A Toolset is safe for concurrent use, and must not be changed or copied once used.
type Toolset struct {
	Name string

	// Command is a server to start, and to speak to over its standard input and output.
	// It runs in Dir, with Env added to a basic environment.
	Command []string
	Dir     string
	Env     map[string]string
	// URL, in place of Command, is a server of streamable HTTP. Headers are sent to it alone.
	URL     string
	Headers map[string]string
	// OAuth tunes the login for a URL. Unless Headers has Authorization, the one that [Toolset.Login] kept is used.
	OAuth OAuth

	// OnError says what an error reported by a tool means. The default is [Retry].
	OnError OnError
	// Timeout bounds a call: five minutes, or [errand.None]. StartTimeout bounds each attempt
	// to connect, and listing the tools: 30 seconds.
	Timeout, StartTimeout time.Duration
	// Optional lets a run go on, with a warning, if the server cannot be reached at its start.
	Optional bool
	// NoQuestions tells the server that it cannot ask a person anything. By default each
	// elicitation of its is an [errand.Question].
	NoQuestions bool

	// These choose tools by the server's names for them, in which * stands for any text. A name
	// that matches no tool is a setup mistake. The server's own hints count for nothing.
	Only       []string // are offered; nil means all
	Exclude    []string // are not
	Approval   []string // wait for a person
	Idempotent []string // can be run again without harm
	// Adjust, if set, can change any other setting of a tool.
	Adjust func(name string, tool *errand.Tool)

	// Warn is told of an optional server that is missing. The default logs to [slog.Default].
	Warn func(string)

	once    sync.Once
	lock    chan struct{} // guards what follows; a caller can give up waiting for it
	users   int
	older   bool // the server was last found to speak only the older protocol
	conn    *conn
	retired []*conn // are closing, once their calls have ended
	tools   []errand.Tool
	listed  time.Time

	news news // has a lock of its own
}

// OnError says what becomes of a result that has isError set.
type OnError string

// A protocol error, such as one for invalid parameters, is a retry under both Retry and Failed.
const (
	Retry  OnError = "retry"  // the model is asked to correct the call
	Failed OnError = "failed" // the model is told that the call failed
	Error  OnError = "error"  // the agent ends, and its model is told nothing
)

// Check reports a mistake in the settings, without connecting.
func (s *Toolset) Check() error {
	u, err := url.Parse(s.URL)
	switch {
	case !machine.ValidName(s.Name) || len(s.Name) > 48:
		return errors.New("a server's name has up to 48 ASCII letters, digits, '_' and '-', and starts with a letter or '_'")
	case (len(s.Command) == 0) == (s.URL == ""):
		return errors.New("it needs either a command or a URL")
	case s.URL != "" && (err != nil || !isWeb(u)):
		return errors.New("its URL must be a whole one that starts with http:// or https://")
	case s.URL != "" && len(s.Env) > 0:
		return errors.New("an environment is for a command, not a URL")
	case s.URL == "" && len(s.Headers) > 0:
		return errors.New("headers are for a URL, not a command")
	case s.OAuth.isSet() && !s.usesLogin():
		return errors.New("OAuth is for a URL that has no Authorization header")
	case s.OAuth.ClientSecret != "" && s.OAuth.ClientID == "":
		return errors.New("an OAuth client's secret needs its id")
	case s.OAuth.CallbackPort < 0 || s.OAuth.CallbackPort > math.MaxUint16:
		return fmt.Errorf("%d is not a port", s.OAuth.CallbackPort)
	case !slices.Contains([]OnError{"", Retry, Failed, Error}, s.OnError):
		return fmt.Errorf("on an error it can do %q, %q or %q, not %q", Retry, Failed, Error, s.OnError)
	}
	return nil
}

func isWeb(u *url.URL) bool { return u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") }

// named returns an error with the server's name. One that a login or another key would mend stops a run.
func (s *Toolset) named(err error) error {
	err = fmt.Errorf("MCP server %q: %w", s.Name, err)
	if errors.As(err, new(*accessError)) {
		return errand.Stop(err)
	}
	return err
}

// listLifetime is how long overlapping runs, and the agents of one run, share a list of tools.
const listLifetime = 10 * time.Second

// Open connects to the server if need be, and returns its tools. It implements [errand.Toolset].
func (s *Toolset) Open(ctx context.Context) (tools []errand.Tool, release func(), err error) {
	if err = s.Check(); err == nil {
		err = s.acquire(ctx)
	}
	if err == nil {
		defer s.unlock()
		s.users++
		if time.Since(s.listed) > listLifetime {
			err = s.refresh(ctx)
		}
		if err != nil {
			s.leave()
		}
	}
	if err != nil {
		return nil, nil, s.named(err)
	}
	return slices.Clone(s.tools), sync.OnceFunc(func() {
		_ = s.acquire(context.Background()) // which never ends
		defer s.unlock()
		s.leave()
	}), nil
}

func (s *Toolset) acquire(ctx context.Context) error {
	s.once.Do(func() { s.lock = make(chan struct{}, 1) })
	select {
	case s.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Toolset) unlock() { <-s.lock }

func (s *Toolset) leave() {
	s.users--
	if s.users > 0 {
		return
	}
	if s.conn != nil {
		s.conn.close()
	}
	for _, c := range s.retired {
		c.close()
	}
	s.conn, s.retired, s.tools, s.listed = nil, nil, nil, time.Time{}
	s.news.reset()
}

func (s *Toolset) refresh(ctx context.Context) error {
	listed, err := s.list(ctx)
	var tools []errand.Tool
	switch {
	case err == nil:
		if tools, err = s.offer(listed); err != nil {
			return err
		}
	case s.Optional && ctx.Err() == nil:
		s.warn("it is unavailable, and the run goes on without its tools: %v", err)
	default:
		return err
	}
	s.tools, s.listed = tools, time.Now()
	return nil
}

// connection returns a connection that is not known to be broken. The caller holds the lock.
func (s *Toolset) connection(ctx context.Context) (_ *conn, err error) {
	if s.users == 0 {
		return nil, errors.New("its tools have been released")
	}
	if c := s.conn; c != nil && !c.usable(ctx) {
		s.conn, s.retired = nil, append(slices.DeleteFunc(s.retired, (*conn).isClosed), c)
		go c.retire()
	}
	if s.conn == nil {
		s.conn, err = s.connect(ctx)
	}
	return s.conn, err
}

func (s *Toolset) startTimeout() time.Duration { return cmp.Or(max(s.StartTimeout, 0), 30*time.Second) }

func (s *Toolset) startContext(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := s.startTimeout()
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not answer within %v", limit))
}

func (s *Toolset) warn(format string, args ...any) {
	message := fmt.Sprintf("MCP server %q: ", s.Name) + fmt.Sprintf(format, args...)
	if s.Warn != nil {
		s.Warn(message)
	} else {
		slog.Warn(message)
	}
}
