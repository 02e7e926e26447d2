package prefect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/driver"
)

// A Client reaches Prefect's REST API.
type Client struct {
	// URL is that of the API, as in $PREFECT_API_URL: "http://127.0.0.1:4200/api".
	URL string
	// APIKey is for Prefect Cloud, as in $PREFECT_API_KEY.
	APIKey string
	// BasicAuth is "user:password" for a server that wants one, as in $PREFECT_API_AUTH_STRING.
	BasicAuth string
	// HTTPClient defaults to [http.DefaultClient].
	HTTPClient *http.Client
}

// A statusError is an answer from the API that is no success.
type statusError struct {
	code int
	text string
}

func (e *statusError) Error() string {
	return fmt.Sprintf("Prefect answered HTTP %d: %.300q", e.code, e.text)
}

// post sends a request and decodes the answer into out, which may be nil. A busy or failing server is
// tried again, so each request must be harmless to repeat.
func (c *Client) post(ctx context.Context, path string, in, out any) error {
	// The error of a request would quote the URL, with any password.
	if u, err := url.Parse(c.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return &errand.ConfigError{Err: errors.New("the URL of Prefect's API must be of the form http[s]://host[:port]/api")}
	}
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	var firstFailure time.Time
	patience := 3 * time.Second
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := c.once(ctx, path, body, out)
		e, answered := errors.AsType[*statusError](err)
		switch {
		case answered && (e.code == http.StatusServiceUnavailable || e.code == http.StatusTooManyRequests):
			patience = time.Minute // for later failures too: Prefect drops the connection after a 503
		case err == nil, answered && e.code < http.StatusInternalServerError:
			return err
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if time.Since(firstFailure) > patience || !driver.Sleep(ctx, pause/2+rand.N(pause/2)) {
			return err
		}
	}
}

func (c *Client) once(ctx context.Context, path string, body []byte, out any) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(c.URL, "/")+path,
		bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.BasicAuth != "" {
		user, password, _ := strings.Cut(c.BasicAuth, ":")
		req.SetBasicAuth(user, password)
	} else if c.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+c.APIKey)
	}
	resp, err := cmp.Or(c.HTTPClient, http.DefaultClient).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode/100 != 2:
		return &statusError{resp.StatusCode, string(data)}
	case out == nil:
		return nil
	}
	return json.Unmarshal(data, out)
}
