package google

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"sync"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"

	"github.com/errand-go/errand/chat"
)

// A login finds its credentials on first use, since the search may go to the network.
type login struct {
	mu          sync.Mutex
	credentials *auth.Credentials
}

func (l *login) find() (_ *auth.Credentials, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.credentials == nil {
		l.credentials, err = credentials.DetectDefault(&credentials.DetectOptions{
			Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"},
		})
	}
	return l.credentials, err
}

func (l *login) authorize(req *http.Request) error {
	c, err := l.find()
	if err != nil {
		return err
	}
	token, err := c.Token(req.Context())
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+token.Value)
	project, err := c.QuotaProjectID(req.Context())
	if project != "" {
		req.Header.Set("X-Goog-User-Project", project)
	}
	return err
}

// For some kinds of credential, the library gives the token server's status only in words.
var outage = regexp.MustCompile(`(status code|Received) (408|429|5\d\d)\b`)

func credentialError(err error) error {
	_, network := errors.AsType[*url.Error](err)
	if e, ok := errors.AsType[*auth.Error](err); network || outage.MatchString(err.Error()) ||
		ok && e.Response != nil && (e.Temporary() || e.Response.StatusCode >= http.StatusInternalServerError) {
		return &chat.Error{Kind: chat.Transient, Err: err}
	}
	return &chat.Error{Kind: chat.Setup, Err: err}
}
