package anthropic

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/config"

	"github.com/errand-go/errand/chat"
)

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
			dir := t.TempDir()
			for name, value := range map[string]string{
				"CONFIG_DIR": dir, "PROFILE": "work", "BASE_URL": server.URL, "API_KEY": "", "AUTH_TOKEN": "",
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
