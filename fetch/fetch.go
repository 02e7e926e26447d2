// Package fetch has the tool "fetch", which reads a web page as Markdown.
//
// Its rules name hosts, as in fetch(*.go.dev), or a host with its port. It reaches a private, loopback or
// link-local address only if an allow or ask rule names the host without a wildcard. It uses no proxy,
// since it has to see the address to which it connects.
package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/errand-go/errand"
)

const (
	maxBodyBytes = 10 << 20 // after decompression
	maxRedirects = 10
	maxTime      = 30 * time.Second
)

type args struct {
	URL    string `json:"url" jsonschema:"the address of the page, such as https://go.dev/doc"`
	Offset int    `json:"offset,omitempty" jsonschema:"where to go on in a long page, as the last result says"`
}

// Tool returns the tool "fetch". It needs approval unless its Approval field is cleared or a rule allows the host.
func Tool() errand.Tool { return (&fetcher{dial: dial, timeout: maxTime}).tool() }

type fetcher struct {
	dial    dialFunc
	timeout time.Duration
	recent  recent
}

func (f *fetcher) tool() errand.Tool {
	t := errand.NewTool("fetch", "Reads a web page or another text at a URL. HTML comes as Markdown.", f.fetch)
	t.Approval, t.DefaultApproval, t.Idempotent = true, true, true
	t.Subject = func(ctx context.Context, data json.RawMessage) (s errand.Subject, err error) {
		err = errand.Validator(func(_ context.Context, in args) error {
			u, err := parse(in.URL)
			if err == nil {
				s = subject(u)
			}
			return err
		})(ctx, data)
		return s, err
	}
	// Nobody is asked to approve what is sure to be refused.
	t.Validate = errand.Validator(func(ctx context.Context, in args) error {
		u, err := parse(in.URL)
		if err != nil {
			return err
		}
		return checkHost(ctx, u)
	})
	return t
}

func (f *fetcher) fetch(ctx context.Context, in args) (string, error) {
	u, err := parse(in.URL)
	if err != nil {
		return "", err
	}
	call := errand.CallFrom(ctx)
	key := pageKey{call.Run, call.Task, u.String()}
	text, ok := f.recent.get(key)
	if !ok || in.Offset == 0 {
		if text, err = f.read(ctx, u); err != nil {
			return "", err
		}
		f.recent.put(key, text)
	}
	return page(text, in.Offset)
}

// read returns all the text at a URL.
func (f *fetcher) read(parent context.Context, first *url.URL) (string, error) {
	ctx, cancel := context.WithTimeout(parent, f.timeout)
	defer cancel()
	text, err := f.follow(ctx, first)
	signal, isSignal := errors.AsType[*errand.Signal](err)
	switch {
	case err == nil:
		return text, nil
	case isSignal:
		return "", signal
	case parent.Err() != nil:
		return "", parent.Err()
	case ctx.Err() != nil:
		return "", errand.Fail("%s took longer than %v", first, f.timeout)
	}
	return "", errand.Fail("%s could not be read: %w", first, err)
}

// follow reads a URL, through the redirects that stay on its host or that rules allow.
func (f *fetcher) follow(ctx context.Context, first *url.URL) (string, error) {
	u := first
	for range maxRedirects + 1 {
		resp, body, err := f.get(ctx, u)
		if err != nil {
			return "", err
		}
		location := resp.Header.Get("Location")
		if resp.StatusCode/100 != 3 || location == "" {
			text, err := result(u, resp, body)
			if u != first {
				text = fmt.Sprintf("[Redirected to %s]\n\n%s", u, text)
			}
			return text, err
		}
		next, err := u.Parse(location)
		if err == nil {
			next, err = parse(next.String())
		}
		if err != nil {
			return "", errand.Fail("%s redirects to %.200q, which is no address to fetch", u, location)
		}
		if err := checkHost(ctx, next); err != nil {
			return "", errand.Fail("%s redirects to %s, but %w", u, next, err)
		}
		if unasked, _ := errand.Permitted(ctx, subject(next)); !unasked && subject(next).Text != subject(first).Text {
			return "", errand.Fail("%s redirects to another host. To go on, call fetch(url=%q)", u, next)
		}
		u = next
	}
	return "", fmt.Errorf("it redirects more than %d times", maxRedirects)
}

// get makes one request, on a connection of its own.
func (f *fetcher) get(ctx context.Context, u *url.URL) (*http.Response, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("User-Agent", "errand (+https://github.com/errand-go/errand)")
	req.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.5")
	transport := &http.Transport{
		DialContext: f.guardedDial(ctx, u), DisableKeepAlives: true, MaxResponseHeaderBytes: 1 << 20,
	}
	defer transport.CloseIdleConnections() // which also ends a TLS handshake that has outlived its request
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	var body []byte
	if resp.ContentLength <= maxBodyBytes {
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxBodyBytes+1))
	}
	if resp.ContentLength > maxBodyBytes || len(body) > maxBodyBytes {
		err = fmt.Errorf("it is larger than the limit of %d MiB", maxBodyBytes>>20)
	}
	return resp, body, err
}

// result returns a response's text, or a failure with its status.
func result(u *url.URL, resp *http.Response, body []byte) (string, error) {
	text, err := toText(u, resp.Header.Get("Content-Type"), body)
	switch {
	case resp.StatusCode/100 != 2:
		return "", errand.Fail("%s answers %.100s\n%.1000s", u, resp.Status, text)
	case err == nil && strings.TrimSpace(text) == "":
		return "[The page has no text. Its scripts, if it has any, were not run.]", nil
	}
	return text, err
}
