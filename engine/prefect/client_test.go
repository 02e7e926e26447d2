package prefect_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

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
