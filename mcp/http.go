package mcp

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// httpTransport returns the transport to a server's URL, and a function that ends all its requests.
func (s *Toolset) httpTransport() (sdk.Transport, func()) {
	origin, _ := url.Parse(s.URL) // it has been checked
	ctx, cancel := context.WithCancel(context.Background())
	pool := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64}
	client := &http.Client{Transport: &roundTripper{ctx, pool, origin, s.Headers}}
	// MaxRetries is how often the stream of an answer is reopened. No call is sent again.
	return &sdk.StreamableClientTransport{
			Endpoint: s.URL, HTTPClient: client, MaxRetries: 1, DisableStandaloneSSE: true,
		}, func() {
			cancel()
			pool.CloseIdleConnections()
		}
}

// A delivery is what HTTP tells of a call, which the SDK's errors do not.
type delivery struct {
	// unsent is set if the call found no server, or one that no longer knows the session.
	unsent atomic.Bool
	status atomic.Int32

	// The SDK tells the server in the background that a call is cancelled, and closing the
	// connection meanwhile would leave the tool running. notified is sent to when it has.
	call     context.Context
	notified chan struct{}
}

// awaitNotice waits, briefly, until the server has been told that the call is cancelled.
func (d *delivery) awaitNotice() {
	select {
	case <-d.notified:
	case <-time.After(grace):
	}
}

type deliveryKey struct{}

type roundTripper struct {
	ctx     context.Context
	next    http.RoundTripper
	origin  *url.URL
	headers map[string]string
}

func (t *roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != t.origin.Scheme || req.URL.Host != t.origin.Host {
		return nil, errors.New("it redirects to another host")
	}
	ctx, cancel := context.WithCancel(req.Context())
	stop := context.AfterFunc(t.ctx, cancel)
	req = req.Clone(ctx)
	for name, value := range t.headers {
		req.Header.Set(name, value)
	}
	resp, err := t.next.RoundTrip(req)
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok && req.Method == http.MethodPost {
		if d.call.Err() != nil && ctx.Err() == nil { // only the notice outlives the call
			select {
			case d.notified <- struct{}{}:
			default:
			}
		} else if e, ok := errors.AsType[*net.OpError](err); ok {
			d.unsent.Store(e.Op == "dial")
		} else if err == nil {
			d.status.Store(int32(resp.StatusCode))
			// The protocol says 404 for a lost session, but many servers say 400.
			d.unsent.Store(req.Header.Get("Mcp-Session-Id") != "" &&
				(resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusBadRequest))
		}
	}
	done := func() { stop(); cancel() }
	if err != nil {
		done()
		return nil, err
	}
	resp.Body = body{http.MaxBytesReader(nil, resp.Body, 64<<20), done}
	return resp, nil
}

type body struct {
	io.ReadCloser
	done func()
}

func (b body) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}
