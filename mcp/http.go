package mcp

import (
	"context"
	"errors"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// httpTransport returns the transport to a server's URL, and a function that ends all its requests.
func (s *Toolset) httpTransport() (sdk.Transport, func()) {
	origin, _ := url.Parse(s.URL) // it has been checked
	ctx, cancel := context.WithCancel(context.Background())
	pool := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64}
	client := &http.Client{Transport: &roundTripper{ctx, pool, origin, s}}
	// MaxRetries is how often the stream of an answer is reopened. No call is sent again.
	transport := &sdk.StreamableClientTransport{Endpoint: s.URL, HTTPClient: client, MaxRetries: 1, MaxEventSize: -1}
	return transport, func() {
		cancel()
		pool.CloseIdleConnections()
	}
}

type roundTripper struct {
	ctx    context.Context
	next   http.RoundTripper
	origin *url.URL
	set    *Toolset
}

func (t *roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet && req.Header.Get("Last-Event-ID") == "" {
		return t.listen(req), nil
	}
	return sender{t}.RoundTrip(req)
}

// A sender makes a request with the toolset's headers and login, and filters its response.
type sender struct{ *roundTripper }

func (t sender) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != t.origin.Scheme || req.URL.Host != t.origin.Host {
		return nil, errors.New("it redirects to another host")
	}
	ctx, cancel := context.WithCancel(req.Context())
	stop := context.AfterFunc(t.ctx, cancel)
	done := func() { stop(); cancel() }
	req = req.Clone(ctx)
	for name, value := range t.set.Headers {
		req.Header.Set(name, value)
	}
	resp, token, err := t.set.authorized(t.next, req)
	d, _ := ctx.Value(deliveryKey{}).(*delivery)
	if d != nil && req.Method == http.MethodPost {
		d.observe(req, resp, err)
	}
	if err != nil {
		done()
		return nil, err
	}
	secrets := t.set.secrets(token)
	pass := func(m message) []byte {
		if d != nil && m.Method == methodElicit {
			d.questions.Store(string(m.ID), true)
		}
		return redact(m.text, secrets)
	}
	if isEventStream(resp) {
		resp.Body = readableEvents(body{resp.Body, done}, pass)
	} else {
		resp.Body = readableBody(body{resp.Body, done}, pass)
	}
	return resp, nil
}

func isEventStream(resp *http.Response) bool {
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")) // a bad one is no stream's
	return mediaType == "text/event-stream"
}

// listen stands in for the stream on which a server of the older protocol sends what belongs to no call.
// The SDK would wait for that stream to open, and end the session if it broke. This one is open
// within a second and never breaks, whatever becomes of the real one behind it.
func (t *roundTripper) listen(req *http.Request) *http.Response {
	ctx, cancel := context.WithCancel(req.Context())
	stop := context.AfterFunc(t.ctx, cancel)
	r, w := io.Pipe()
	tried := make(chan struct{}, 1)
	context.AfterFunc(ctx, func() { w.Close() })
	go func() {
		defer stop()
		for pause := grace; ; pause = min(2*pause, time.Minute) {
			began := time.Now()
			if !t.relay(req.WithContext(ctx), w, tried) {
				return
			}
			if time.Since(began) > pause { // it worked for a while
				pause = grace
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
		}
	}()
	select {
	case <-tried:
	case <-time.After(grace):
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: body{r, cancel},
	}
}

// relay copies a server's stream until it ends, and reports whether to open it again.
func (t *roundTripper) relay(req *http.Request, to io.Writer, tried chan<- struct{}) bool {
	resp, err := (&http.Client{Transport: sender{t}}).Do(req)
	select {
	case tried <- struct{}{}:
	default:
	}
	if err != nil {
		return !errors.As(err, new(*accessError))
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK || !isEventStream(resp) {
		return resp.StatusCode >= http.StatusInternalServerError
	}
	_, _ = io.Copy(to, resp.Body) // however it ends
	return true
}

type body struct {
	io.ReadCloser
	done func()
}

func (b body) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}

// observe notes what HTTP tells of a call.
func (d *delivery) observe(req *http.Request, resp *http.Response, err error) {
	if d.call.Err() != nil && req.Context().Err() == nil { // only the notice outlives the call
		select {
		case d.notified <- struct{}{}:
		default:
		}
	} else if e, ok := errors.AsType[*net.OpError](err); ok {
		d.unsent.Store(e.Op == "dial")
	} else if err == nil && resp.StatusCode != http.StatusTemporaryRedirect &&
		resp.StatusCode != http.StatusPermanentRedirect { // these two only pass the call on
		d.status.Store(int32(resp.StatusCode))
		// The protocol says 404 for a lost session, but many servers say 400.
		d.unsent.Store(req.Header.Get("Mcp-Session-Id") != "" &&
			(resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusBadRequest))
	}
}
