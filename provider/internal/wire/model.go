// Package wire holds what the provider adapters share: one attempt at a request with its
// gate and stall watchdog, the reuse of encoded messages, stream framing, the sorting of
// errors and the rewriting of schemas. An adapter supplies an [API].
package wire

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
)

// An API is one provider's dialect.
type API interface {
	// Head encodes all of a request but its messages, and ends inside their open array.
	Head(req *chat.Request) ([]byte, error)
	// Turns appends the encoding of m. Tools says whether the request declares any.
	Turns(dst []Turn, m chat.Message, tools bool) ([]Turn, error)
	// History writes the elements of the array that Head left open.
	History(b *Body, req *chat.Request, turns []Turn)
	// Send addresses and authenticates a request with no body, and passes it to x.Do.
	Send(ctx context.Context, x *Exchange) error
	// Decode reads a plain reply.
	Decode(data []byte) (*chat.Reply, error)
	// Stream reads a streamed reply. With an error it may return what it has read, for its usage.
	Stream(r *bufio.Reader, emit func(chat.Delta)) (*chat.Reply, error)
}

// Options are the settings that every provider has.
type Options struct {
	Provider, Model string
	BaseURL         string
	APIKey          string
	HTTPClient      *http.Client
	StallTimeout    time.Duration
	Entry           catalog.Entry
	// NeedsLimit says that a request without MaxTokens must be given a default.
	NeedsLimit bool
	// StrayThink says that an answer may start with a tag for reasoning that is never closed.
	StrayThink bool
	// Check, if set, finds the provider's own setup mistakes.
	Check func() error
}

// A Model is a [chat.Model] that speaks an [API].
type Model struct {
	dialect atomic.Pointer[dialect]
	name    string
	client  *http.Client
	stall   time.Duration // zero means the default
	setup   error
	check   func() error
	gate    gate
	ollama  *ollama // nil for any other server

	entry       catalog.Entry
	caches      bool   // the provider is known to cache prefixes
	cache       uint64 // stands for the cache that the model uses
	strayThink  bool
	needsLimit  bool
	learntLimit atomic.Int64 // the most MaxTokens that the server has room for, or zero
}

const (
	streamStall = 5 * time.Minute
	plainStall  = 15 * time.Minute // a plain reply is silent until it is whole
	// drainStall is how long the end of a finished stream is awaited, to keep its connection.
	drainStall = 100 * time.Millisecond
	maxReply   = 256 << 20
)

// New returns a model. Mistakes in o are reported by Check and Reply.
func New(api API, o Options) *Model {
	m := &Model{
		name: o.Provider + ":" + o.Model, client: Client(o.HTTPClient), stall: o.StallTimeout, check: o.Check,
		entry: o.Entry, needsLimit: o.NeedsLimit, strayThink: o.StrayThink,
		caches: o.Entry.Has(catalog.CacheMarks) || len(o.Entry.Tiers) > 0 && o.Entry.Tiers[0].CacheRead > 0,
		cache:  maphash.Comparable(seed, [...]string{o.BaseURL, o.Model, o.APIKey}),
	}
	m.dialect.Store(&dialect{API: api})
	m.ollama = findOllama(o, m.client)
	if s := Env("ERRAND_STALL_TIMEOUT"); s != "" && m.stall == 0 {
		m.stall, _ = time.ParseDuration(s)
		if m.stall <= 0 {
			m.setup = fmt.Errorf("ERRAND_STALL_TIMEOUT is %q: want a duration such as 90s", s)
		}
	}
	switch u, err := url.Parse(o.BaseURL); {
	case o.Model == "":
		m.setup = errors.New("no model is named")
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		m.setup = errors.New("the base URL must be of the form http[s]://host[:port][/path]")
	case strings.ContainsFunc(o.APIKey, unicode.IsControl):
		m.setup = errors.New("the API key holds a control character")
	case m.stall < 0:
		m.setup = errors.New("the stall timeout is negative")
	}
	return m
}

// Env returns the first of the named variables that is not blank.
func Env(names ...string) string {
	for _, name := range names {
		if v := strings.TrimSpace(os.Getenv(name)); v != "" {
			return v
		}
	}
	return ""
}

// AddHeader sets the fields of more in h.
func AddHeader(h, more http.Header) {
	for name, values := range more {
		h.Set(name, strings.Join(values, ", "))
	}
}

// Host returns the host name in a URL, or "".
func Host(rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}

// JoinURL adds a path to a base URL, and keeps its query. [New] reports a base that is not valid.
func JoinURL(base, path string) string {
	joined, _ := url.JoinPath(base, path)
	return joined
}

// Within reports whether a URL's host is domain or lies under it.
func Within(rawURL, domain string) bool { return strings.HasSuffix("."+Host(rawURL), "."+domain) }

// String returns "provider:model".
func (m *Model) String() string { return m.name }

// Info returns the model's limits and prices.
func (m *Model) Info() chat.Info {
	info := m.entry.Info
	info.Tiers = slices.Clone(info.Tiers)
	return info
}

// Check reports a mistake in the model's setup, as a [*chat.Error].
func (m *Model) Check() error {
	err := m.setup
	if err == nil && m.check != nil {
		err = m.check()
	}
	if err != nil {
		return &chat.Error{Kind: chat.Setup, Message: m.name, Err: err}
	}
	return nil
}

// Reply makes one attempt at req. It asks again only if the server refuses a choice of the adapter's own.
func (m *Model) Reply(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	if err := m.Check(); err != nil {
		return nil, err
	}
	if m.needsLimit && req.Settings.MaxTokens == 0 {
		return m.withDefaultLimit(ctx, req)
	}
	return m.send(ctx, req)
}

// exchange sends one request through the gate.
func (m *Model) exchange(ctx context.Context, d *dialect, c *conversation, req *chat.Request) (*chat.Reply, error) {
	x := &Exchange{Streamed: req.OnDelta != nil, client: m.client, stall: cmp.Or(m.stall, plainStall)}
	if x.Streamed {
		x.stall = cmp.Or(m.stall, streamStall)
	}
	if err := c.encode(&x.Body, d, req); err != nil {
		if e, ok := errors.AsType[*chat.Error](err); ok {
			return nil, e
		}
		return nil, &chat.Error{Kind: chat.Invalid, Err: err}
	}
	x.report = func(bool) {}
	if m.caches && len(c.head.json) >= largePrefix {
		x.report = prefixes.wait(ctx, m.cache+c.head.prefix)
	}
	defer x.report(false)
	ticket, err := m.gate.enter(ctx)
	if err != nil {
		return nil, err
	}
	var failure *chat.Error
	var reply *chat.Reply
	defer func() { m.gate.leave(ticket, reply != nil, failure) }() // OnDelta may panic

	got, err := m.attempt(ctx, d, x, req)
	if err == nil && m.ollama != nil {
		err = m.ollama.check(ctx, req, c.counted, got.Usage.InputTokens)
	}
	if f, ok := err.(*Failure); ok { //nolint:errorlint // adapters return it bare
		got, err = f.sort(req, got)
	}
	switch {
	case err == nil:
		reply = got
		if got.Usage.InputTokens > 0 {
			c.counted = count{len(req.Messages), got.Usage.InputTokens}
		}
		return reply, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	failure = x.explain(err)
	if got != nil {
		failure.Usage = got.Usage
	}
	return nil, failure
}
