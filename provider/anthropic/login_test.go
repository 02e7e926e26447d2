package anthropic

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/config"

	"github.com/errand-go/errand/chat"
)

// saveProfile sets up a profile whose token has so long left, and returns the path of its credentials.
func saveProfile(t *testing.T, url string, left time.Duration) string {
	dir := t.TempDir()
	for name, value := range map[string]string{
		"CONFIG_DIR": dir, "PROFILE": "work", "BASE_URL": url, "API_KEY": "", "AUTH_TOKEN": "",
	} {
		t.Setenv("ANTHROPIC_"+name, value)
	}
	path := config.ProfileCredentialsPath(dir, "work")
	if err := config.SaveProfile(dir, "work",
		&config.Config{AuthenticationInfo: config.NewUserOAuthAuthentication("app"), WorkspaceID: "w"}); err != nil {
		t.Fatal(err)
	}
	if err := config.WriteCredentials(path,
		config.Credentials{AccessToken: "old", RefreshToken: "first", ExpiresAt: new(time.Now().Add(left))}); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAProfilesTokenIsRefreshedAndSaved(t *testing.T) {
	for name, left := range map[string]time.Duration{"expired": -time.Hour, "revoked": time.Hour} {
		t.Run(name, func(t *testing.T) {
			refreshes := 0
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				switch h := r.Header; {
				case r.URL.Path == config.TokenEndpoint && strings.Contains(string(body), `"refresh_token":"first"`):
					refreshes++
					_, _ = io.WriteString(w, `{"access_token":"new","refresh_token":"second","expires_in":3600}`)
				case h.Get("Authorization") == "Bearer new" && h.Get("Anthropic-Workspace-Id") == "w" &&
					h.Get("Anthropic-Beta") == "own,"+config.OAuthAPIBetaHeader:
					_, _ = io.WriteString(w, `{"content":[{"type":"text","text":"hello"}],"stop_reason":"end_turn"}`)
				default:
					http.Error(w, "{}", http.StatusUnauthorized)
				}
			}))
			defer server.Close()
			path := saveProfile(t, server.URL, left)
			model := Config{Header: http.Header{"anthropic-beta": {"own"}}}.Model("m")
			for range 2 {
				if _, err := model.Reply(t.Context(), &chat.Request{Messages: []chat.Message{chat.UserMessage("hi")}}); err != nil {
					t.Fatal(err)
				}
			}
			if saved, err := readCredentials(path); err != nil || saved.RefreshToken != "second" || refreshes != 1 {
				t.Errorf("after %d refreshes: %+v, %v", refreshes, saved, err)
			}
		})
	}
}

func TestARefreshTokenIsSpentOnceAndItsSuccessorKept(t *testing.T) {
	var refreshes atomic.Int32
	cancelled, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != config.TokenEndpoint:
			_, _ = io.WriteString(w, `{"content":[{"type":"text","text":"hello"}],"stop_reason":"end_turn"}`)
		case refreshes.Add(1) > 1:
			http.Error(w, "{}", http.StatusBadRequest)
		default:
			cancel()
			time.Sleep(50 * time.Millisecond)
			_, _ = io.WriteString(w, `{"access_token":"new","refresh_token":"second","expires_in":3600}`)
		}
	}))
	defer server.Close()
	path := saveProfile(t, server.URL, -time.Hour)
	req := &chat.Request{Messages: []chat.Message{chat.UserMessage("hi")}}
	var first sync.WaitGroup
	first.Go(func() { _, _ = Model("a").Reply(cancelled, req) })
	<-cancelled.Done()
	if _, err := Model("b").Reply(t.Context(), req); err != nil {
		t.Error(err)
	}
	first.Wait()
	if saved, err := readCredentials(path); err != nil || saved.RefreshToken != "second" {
		t.Errorf("saved %+v, %v", saved, err)
	}
}
