package wire

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand-go/errand/chat"
)

// transport is shared by the models that were given no client. The standard one keeps
// two idle connections a host, which would make a fan-out dial for every request.
var transport = sync.OnceValue(func() http.RoundTripper {
	t, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport
	}
	t = t.Clone()
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 1024, 256
	t.WriteBufferSize, t.ReadBufferSize = wholeBody, 8<<10
	return t
})

// Client returns a copy of c, or of the shared client if c is nil, that follows no redirect:
// one could carry the key and the conversation to another host.
func Client(c *http.Client) *http.Client {
	if c == nil {
		c = &http.Client{Transport: transport()}
	}
	c = new(*c)
	c.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c
}

// An Exchange is one request and its response.
type Exchange struct {
	Body     Body
	Streamed bool

	client  *http.Client
	res     *http.Response
	refusal *Failure // set if the status is not one of success
	read    int
	report  func(begun bool) // tells the requests that wait for this one to cache their prefix

	ctx     context.Context
	stall   time.Duration
	quiet   time.Duration // spent waiting since the server was last seen to say something
	timer   *time.Timer
	cancel  context.CancelFunc
	stalled atomic.Bool
}

// watch returns a context that ends when the server has been silent for too long.
func (x *Exchange) watch(ctx context.Context) context.Context {
	ctx, x.cancel = context.WithCancel(ctx)
	x.timer = time.AfterFunc(x.stall, func() {
		x.stalled.Store(true)
		x.cancel()
	})
	x.ctx = ctx
	return ctx
}

// JSON is the type of every request's body.
const JSON = "application/json"

// Post sends the exchange's body with a copy of header.
func (x *Exchange) Post(url string, header http.Header) (*http.Response, error) {
	req, err := http.NewRequestWithContext(x.ctx, http.MethodPost, url, nil)
	if err != nil {
		return nil, &chat.Error{Kind: chat.Setup, Err: err}
	}
	req.Header = header.Clone()
	return x.Do(req)
}

// Do sends req, which it changes, with the exchange's body. req must have the context that Send was given.
func (x *Exchange) Do(req *http.Request) (*http.Response, error) {
	req.Header.Set("Content-Type", JSON)
	req.ContentLength = int64(x.Body.size)
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(x.Body.Reader()), nil }
	req.Body, _ = req.GetBody()
	x.refusal = nil // an adapter may try again with a fresh token
	res, err := x.client.Do(req)
	if err != nil {
		return nil, err
	}
	x.res = res
	if res.StatusCode >= http.StatusMultipleChoices {
		data, _ := io.ReadAll(io.LimitReader(x, 1<<20)) // the status says enough if the body breaks
		res.Body.Close()
		res.Body = io.NopCloser(bytes.NewReader(data))
		x.refusal = ParseFailure(data)
		x.refusal.status, x.refusal.header = res.StatusCode, res.Header
	}
	return res, nil
}

// Read reads the response. Only time spent waiting for the server counts towards a stall.
func (x *Exchange) Read(p []byte) (int, error) {
	if x.read > maxReply {
		return 0, &chat.Error{Kind: chat.Invalid, Message: fmt.Sprintf("the reply is over %d MiB", maxReply>>20)}
	}
	x.timer.Reset(x.stall)
	start := time.Now()
	n, err := x.res.Body.Read(p)
	x.timer.Stop()
	x.read += n
	// What arrives is looked at only once in each stall timeout, and then until it says something.
	x.quiet += time.Since(start)
	if x.quiet > x.stall && !keepAlive().Match(p[:n]) {
		x.quiet = 0
	}
	if x.quiet/keepAliveStalls > x.stall {
		return 0, fmt.Errorf("%w, keep-alives aside", stallError(keepAliveStalls*x.stall))
	}
	return n, err
}

// keepAliveStalls is for how many stall timeouts a server may only keep the connection alive. Slow ones do.
const keepAliveStalls = 6

// keepAlive matches lines that say nothing: comments, names of events, pings and empty deltas.
var keepAlive = Pattern(`^(?:\s|(?::|event:|id:|retry:).*(?:\n|$)|data: *(?:\r?\n|ping|keep-?alive|\{\}|` +
	`.*(?:"type": ?"(?:ping|keep-?alive|response\.in_progress)"|"choices": ?\[\]|` +
	`"delta": ?\{(?:"role": ?"assistant",? ?)?(?:"content": ?(?:""|null))?\}).*))*$`)

// drain reads what follows a finished stream, so that the connection can be used again.
func (x *Exchange) drain(r *bufio.Reader) {
	x.timer.Reset(drainStall)
	r.Reset(x.res.Body)
	_, _ = r.Discard(64 << 10)
}

func (x *Exchange) close() {
	x.timer.Stop()
	if x.res != nil {
		x.res.Body.Close()
	}
	x.cancel()
}

// explain turns whatever ended the exchange into a model's error.
func (x *Exchange) explain(err error) *chat.Error {
	if e, ok := errors.AsType[*chat.Error](err); ok {
		return e
	}
	if x.stalled.Load() {
		return &chat.Error{Kind: chat.Transient, Err: stallError(x.stall)}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return &chat.Error{Kind: chat.Setup, Err: err}
	}
	if strings.Contains(err.Error(), "net/http: invalid header field") { // it has no type
		return &chat.Error{Kind: chat.Setup, Err: err}
	}
	return &chat.Error{Kind: chat.Transient, Err: err}
}

type stallError time.Duration

func (e stallError) Error() string {
	return fmt.Sprintf("the server sent nothing for %v", time.Duration(e))
}

func (stallError) Timeout() bool { return true }
