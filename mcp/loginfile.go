package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/oauth2"

	"github.com/errand-go/errand/internal/statedir"
)

// A login is what is kept of signing in to a server.
type login struct {
	AccessToken  string    `json:"access_token"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	RefreshAt    time.Time `json:"refresh_at,omitzero"`
	Expires      time.Time `json:"expires,omitzero"`

	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitempty"`
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style,omitzero"`
	Resource     string           `json:"resource"`
	// Scopes are those that it asked for, and Wanted those that the server has since found it to lack.
	Scopes []string `json:"scopes,omitempty"`
	Wanted []string `json:"wanted,omitempty"`
}

func (l *login) setToken(t *oauth2.Token) {
	l.AccessToken, l.RefreshToken, l.Expires, l.RefreshAt = t.AccessToken, t.RefreshToken, t.Expiry, time.Time{}
	if !t.Expiry.IsZero() {
		l.RefreshAt = t.Expiry.Add(-min(time.Until(t.Expiry)/10, time.Minute))
	}
}

// A loginFile is the path of a login. It is replaced whole, so it can be read without its lock.
type loginFile string

// loginFile goes by the server's URL and not its name, so that no other server is ever sent its tokens.
func (s *Toolset) loginFile() (_ loginFile, err error) {
	dir := s.OAuth.Dir
	if dir == "" {
		dir, err = statedir.Path("logins")
	}
	return loginFile(filepath.Join(dir, hash(s.URL+" "+s.OAuth.ClientID)+".json")), err
}

// read returns nil if there is no login.
func (f loginFile) read() (*login, error) {
	data, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	l := new(login)
	if json.Unmarshal(data, l) != nil || l.AccessToken == "" { // the error could quote a token
		return nil, fmt.Errorf("%s is damaged", f)
	}
	return l, nil
}

// lock keeps every other goroutine and process from changing the file, until unlock is called or this process dies.
func (f loginFile) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(string(f)+".lock", flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { lock.Close() }, nil
}

// write replaces the file with one that only this user can read. The caller holds the lock.
func (f loginFile) write(l *login) error {
	temp, err := os.CreateTemp(filepath.Dir(string(f)), "new-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(json.NewEncoder(temp).Encode(l), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), string(f))
}
