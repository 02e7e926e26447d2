package prefect_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/engine/prefect"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func serve(t *testing.T, c *prefect.Client) error {
	return prefect.Serve(t.Context(), c, &errand.Runner{
		Agent: &errand.Agent{Model: errandtest.Say("done")}, Store: new(journal.Memory),
	})
}

func TestBadURLsAreRefusedWithoutTheirPasswords(t *testing.T) {
	for _, url := range []string{
		"", "127.0.0.1:4200/api", "u:secret@127.0.0.1/api", "http://u:secret@127.0.0.1:port/api",
	} {
		err := serve(t, &prefect.Client{URL: url})
		if _, ok := errors.AsType[*errand.ConfigError](err); !ok || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v; want a setup error without the password", url, err)
		}
	}
}

func TestCredentialsAreSent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
	}))
	defer server.Close()
	for want, c := range map[string]*prefect.Client{
		"Bearer key":     {URL: server.URL, APIKey: "key"},
		"Basic dTphOmI=": {URL: server.URL, BasicAuth: "u:a:b"},
	} {
		if err := serve(t, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want the server to have seen %q", err, want)
		}
	}
}

func TestAWorkerThatIsStoppedWhilePrefectIsBusyHasNotFailed(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		stop()
	}))
	defer server.Close()
	r := &errand.Runner{Agent: &errand.Agent{Model: errandtest.Say("done")}, Store: new(journal.Memory)}
	if err := prefect.Serve(ctx, &prefect.Client{URL: server.URL}, r); err != nil {
		t.Errorf("got %v; want no error", err)
	}
}

// An answer is what a server does with one request. A status of zero drops the connection.
type answer struct {
	after  time.Duration
	status int
}

// A flakyServer gives its answers to the requests for a flow run, and repeats the last one.
type flakyServer struct {
	answers []answer
	bodies  []string
}

func (s *flakyServer) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if strings.HasSuffix(r.URL.Path, "/filter") {
		_, err := w.WriteString("[]")
		return w.Result(), err
	}
	if strings.HasSuffix(r.URL.Path, "/create_flow_run") {
		next := s.answers[min(len(s.bodies), len(s.answers)-1)]
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		s.bodies = append(s.bodies, string(body))
		time.Sleep(next.after)
		if next.status == 0 {
			return nil, syscall.ECONNRESET
		}
		w.WriteHeader(next.status)
	}
	_, err := w.WriteString(`{"id":"1"}`)
	return w.Result(), err
}

func TestARunIsQueuedThroughPassingFailures(t *testing.T) {
	const slow = 5 * time.Second
	created, dropped, busy := answer{status: 201}, answer{}, answer{status: 503}
	for name, c := range map[string]struct {
		answers   []answer
		givesUpAt time.Duration // zero if the run is queued
	}{
		"dropped":                 {answers: []answer{dropped, created}},
		"dropped after a while":   {answers: []answer{{slow, 0}, created}},
		"failed after a while":    {answers: []answer{{slow, 500}, created}},
		"busy, and then dropped":  {answers: []answer{{slow, 503}, dropped, created}},
		"long busy, then dropped": {answers: []answer{busy, {slow, 503}, {slow, 429}, dropped, dropped, created}},
		"down":                    {[]answer{dropped}, 3 * time.Second},
		"always busy":             {[]answer{busy}, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &flakyServer{answers: c.answers}
				client := &prefect.Client{URL: "http://127.0.0.1/api", HTTPClient: &http.Client{Transport: server}}
				began := time.Now()
				err := prefect.NewRunner(client, new(errand.Runner)).Engine.Add(t.Context(), "lead", "run")
				took := time.Since(began)
				if c.givesUpAt == 0 && err != nil {
					t.Errorf("got %v; want the run queued", err)
				}
				if c.givesUpAt > 0 && (err == nil || took < c.givesUpAt || took > c.givesUpAt+2*time.Second) {
					t.Errorf("got %v after %v; want an error soon after %v", err, took, c.givesUpAt)
				}
				if first, last := server.bodies[0], server.bodies[len(server.bodies)-1]; first != last {
					t.Errorf("sent %s, and then %s; want one idempotency key", first, last)
				}
			})
		})
	}
}
