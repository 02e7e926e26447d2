package provider_test

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider"
	"github.com/errand-go/errand/provider/anthropic"
	"github.com/errand-go/errand/provider/bedrock"
	"github.com/errand-go/errand/provider/google"
	"github.com/errand-go/errand/provider/openai"
)

// TestMain hides the developer's own settings, and keeps credential chains off the network.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		switch vendor, _, _ := strings.Cut(name, "_"); vendor {
		case "OPENAI", "ANTHROPIC", "GOOGLE", "GEMINI", "AWS", "OLLAMA", "OPENROUTER", "GROQ", "DEEPSEEK":
			os.Unsetenv(name)
		}
	}
	os.Unsetenv("ERRAND_STALL_TIMEOUT")
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	for _, name := range []string{
		"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "ANTHROPIC_CONFIG_DIR", "GOOGLE_APPLICATION_CREDENTIALS",
	} {
		os.Setenv(name, filepath.Join("testdata", "absent"))
	}
	m.Run()
}

var chatAPI, responsesAPI, anthropicAPI, googleAPI, bedrockAPI = apis[0], apis[1], apis[2], apis[3], apis[4]

// setenv sets NAME=value pairs, in which $URL is url.
func setenv(t *testing.T, url, pairs string) {
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, strings.ReplaceAll(value, "$URL", url))
	}
}

func open(t *testing.T, name string) chat.Model {
	t.Helper()
	m, err := provider.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

const everyKey = `OPENAI_API_KEY=secret-openai OPENAI_ORG_ID=secret-openai-org OPENAI_PROJECT_ID=secret-openai-project OPENAI_ADMIN_KEY=secret-admin
	ANTHROPIC_API_KEY=secret-anthropic GEMINI_API_KEY=secret-google AWS_BEARER_TOKEN_BEDROCK=secret-bedrock
	GROQ_API_KEY=secret-groq OPENROUTER_API_KEY=secret-openrouter DEEPSEEK_API_KEY=secret-deepseek`

func TestEachProviderGetsItsOwnKeyAlone(t *testing.T) {
	for _, c := range []struct {
		api                       api
		name, env, path, evidence string
	}{
		{responsesAPI, "openai:gpt-5", "OPENAI_BASE_URL=$URL/v1", "/v1/responses", "Openai-Project:[secret-openai-project]"},
		{
			chatAPI, "openai-chat:m", "OPENAI_BASE_URL=$URL/v1/", "/v1/chat/completions", "Authorization:[Bearer secret-openai]",
		},
		{anthropicAPI, "anthropic:claude-opus-5", "ANTHROPIC_BASE_URL=$URL", "/v1/messages", "X-Api-Key:[secret-anthropic]"},
		{
			anthropicAPI, "anthropic:m",
			"ANTHROPIC_BASE_URL=$URL/x ANTHROPIC_API_KEY= ANTHROPIC_AUTH_TOKEN=secret-anthropic-token", "/x/v1/messages",
			"Anthropic-Version:[2023-06-01] Authorization:[Bearer secret-anthropic-token]",
		},
		{
			googleAPI, "google:gemini-3-pro", "GOOGLE_GEMINI_BASE_URL=$URL/", "/v1beta/models/gemini-3-pro:generateContent",
			"X-Goog-Api-Key:[secret-google]",
		},
		{
			googleAPI, "google:m", "GOOGLE_VERTEX_BASE_URL=$URL GOOGLE_GENAI_USE_VERTEXAI=True",
			"/v1beta1/publishers/google/models/m:generateContent", "X-Goog-Api-Key:[secret-google]",
		},
		{
			bedrockAPI, "bedrock:us.amazon.nova-lite-v1:0", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME=$URL",
			"/model/us.amazon.nova-lite-v1%3A0/converse", "Authorization:[Bearer secret-bedrock]",
		},
		{chatAPI, "groq:m", "GROQ_BASE_URL=$URL", "/openai/v1/chat/completions", "Bearer secret-groq"},
		{chatAPI, "openrouter:a/b:free", "OPENROUTER_BASE_URL=$URL/v1", "/v1/chat/completions", "Bearer secret-openrouter"},
		{chatAPI, "deepseek:m", "DEEPSEEK_BASE_URL=$URL", "/chat/completions", "Bearer secret-deepseek"},
		{chatAPI, "ollama:qwen3:4b", "OLLAMA_HOST=$URL", "/v1/chat/completions", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := serve(t, c.api)
			if strings.HasPrefix(c.name, "ollama") {
				s.url = strings.TrimPrefix(s.url, "http://")
			}
			setenv(t, s.url, everyKey+" "+c.env)
			s.client = open(t, c.name)
			s.ask(t, request(prompt), false)
			r, _ := s.lastRequest()
			vendor, _, _ := strings.Cut(strings.Replace(c.name, "-chat", "", 1), ":")
			headers := fmt.Sprint(r.Header)
			if r.RequestURI != c.path || !strings.Contains(headers, c.evidence) ||
				strings.Count(headers, "secret-") != strings.Count(headers, "secret-"+vendor) {
				t.Errorf("%s with %s", r.RequestURI, headers)
			}
			if got := fmt.Sprint(s.client); got != c.name {
				t.Errorf("the model calls itself %q", got)
			}
		})
	}
}

func TestAnotherHostGetsNoKeyFromTheEnvironment(t *testing.T) {
	setenv(t, "", everyKey+" AWS_ACCESS_KEY_ID=secret-id AWS_SECRET_ACCESS_KEY=secret-key AWS_REGION=eu-north-1")
	for i, connect := range []func(url string) chat.Model{
		func(url string) chat.Model { return openai.Config{BaseURL: url}.Chat("m") },
		func(url string) chat.Model { return openai.Config{BaseURL: url}.Responses("m") },
		func(url string) chat.Model { return anthropic.Config{BaseURL: url}.Model("m") },
		func(url string) chat.Model { return google.Config{BaseURL: url}.Model("m") },
		func(url string) chat.Model { return bedrock.Config{BaseURL: url}.Model("m") },
	} {
		s := serve(t, apis[i])
		s.client = connect(s.url)
		s.ask(t, request(prompt), false)
		if r, _ := s.lastRequest(); strings.Contains(fmt.Sprint(r.Header), "secret") || r.Header["Authorization"] != nil {
			t.Errorf("%s sent %v", apis[i].name, r.Header)
		}
	}
}

func TestSetupMistakesAreFoundWithoutARequest(t *testing.T) {
	for _, c := range []struct{ name, env, words string }{
		{"openai:m", "", "OPENAI_API_KEY"},
		{"openai-chat:m", "", "OPENAI_API_KEY"},
		{"anthropic:m", "", "ANTHROPIC_API_KEY"},
		{"google:m", "", "GEMINI_API_KEY"},
		{"google:m", "GOOGLE_GENAI_USE_VERTEXAI=1", "GOOGLE_CLOUD_PROJECT"},
		{"google:m", "GOOGLE_GENAI_USE_VERTEXAI=1 GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=a/b", "not a location"},
		{"bedrock:m", "", "AWS_REGION"},
		{"bedrock:m", "AWS_REGION=a/b", "not a region"},
		{"groq:m", "OPENAI_API_KEY=k", "GROQ_API_KEY"},
		{"openai:m", "OPENAI_BASE_URL=localhost:8080", "base URL"},
		{"ollama:m", "ERRAND_STALL_TIMEOUT=soon", "ERRAND_STALL_TIMEOUT"},
		{"deepseek:m", "DEEPSEEK_API_KEY=a\x01b", "control character"},
	} {
		t.Run(c.name, func(t *testing.T) {
			setenv(t, "", c.env)
			wantKind(t, open(t, c.name).(chat.Checker).Check(), chat.Setup, c.words)
		})
	}
	eachAPI(t, func(t *testing.T, a api) {
		_, err := a.open(endpoint{url: serve(t, a).url}, "").Reply(t.Context(), request(prompt))
		wantKind(t, err, chat.Setup, "no model")
	})
	for _, name := range []string{"", "gpt-5", "openai:", "opnai:gpt-5"} {
		if _, err := provider.Open(name); err == nil || !strings.Contains(err.Error(), "openai-chat") {
			t.Errorf("Open(%q) = %v, want the list of providers", name, err)
		}
	}
}

func TestBedrockSignsWhatItSends(t *testing.T) {
	s := serve(t, bedrockAPI)
	const arn = "arn:aws:bedrock:eu-north-1:123:inference-profile/eu.anthropic.claude-opus-4-6-v1:0"
	setenv(t, s.url, "AWS_ENDPOINT_URL=$URL AWS_REGION=us-east-1")
	s.client = open(t, "bedrock:"+arn)
	_, err := s.try(t, request(prompt), false)
	wantKind(t, err, chat.Setup, "no AWS credentials")

	setenv(t, "", "AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=key AWS_SESSION_TOKEN=token")
	s.client = open(t, "bedrock:"+arn)
	s.ask(t, request(chat.UserMessage(strings.Repeat("long ", 9000))), true)
	got, body := s.lastRequest()
	want, _ := http.NewRequest(http.MethodPost, s.url+got.RequestURI, nil)
	when, _ := time.Parse("20060102T150405Z", got.Header.Get("X-Amz-Date"))
	hash := sha256.Sum256([]byte(body))
	credentials := aws.Credentials{AccessKeyID: "id", SecretAccessKey: "key", SessionToken: "token"}
	err = v4.NewSigner().SignHTTP(t.Context(), credentials, want, hex.EncodeToString(hash[:]), "bedrock", "eu-north-1",
		when)
	if err != nil || got.Header.Get("Authorization") != want.Header.Get("Authorization") ||
		strings.Count(got.RequestURI, "/") != 3 {
		t.Errorf("%s was signed %q, want %q (%v)", got.RequestURI, got.Header.Get("Authorization"),
			want.Header.Get("Authorization"), err)
	}
}

// withTokens returns a server that issues tokens, and passes other requests to s.
func withTokens(t *testing.T, s *fake) (url string, issued *atomic.Int32) {
	issued = new(atomic.Int32)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/token") {
			s.ServeHTTP(w, r)
			return
		}
		issued.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"issued","token_type":"Bearer","expires_in":3600}`)
	}))
	t.Cleanup(front.Close)
	return front.URL, issued
}

const (
	anthropicLogin = "ANTHROPIC_BASE_URL=$URL ANTHROPIC_FEDERATION_RULE_ID=r ANTHROPIC_ORGANIZATION_ID=o ANTHROPIC_IDENTITY_TOKEN=jwt"
	googleLogin    = "GOOGLE_VERTEX_BASE_URL=$URL GOOGLE_GENAI_USE_VERTEXAI=true GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=europe-west4 GOOGLE_API_KEY=unused"
)

// login sets an environment in which tokens come from url.
func login(t *testing.T, url, env string) {
	file := filepath.Join(t.TempDir(), "credentials.json")
	account := `{"type":"external_account_authorized_user","audience":"a","client_id":"c","client_secret":"s","refresh_token":"r","token_url":"` + url + `/token"}`
	if err := os.WriteFile(file, []byte(account), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	setenv(t, url, env)
}

func TestTokensAreFetchedOnceAndUsed(t *testing.T) {
	for _, c := range []struct {
		api       api
		env, path string
	}{
		{anthropicAPI, anthropicLogin, "/v1/messages"},
		{googleAPI, googleLogin, "/v1beta1/projects/p/locations/europe-west4/publishers/google/models/m:generateContent"},
	} {
		t.Run(c.api.name, func(t *testing.T) {
			s := serve(t, c.api)
			url, issued := withTokens(t, s)
			login(t, url, c.env)
			s.client = open(t, c.api.name+":m")
			s.ask(t, request(s.converse(t, false)...), false)
			if r, _ := s.lastRequest(); issued.Load() != 1 || r.Header.Get("Authorization") != "Bearer issued" ||
				r.URL.Path != c.path || r.Header["X-Goog-Api-Key"] != nil {
				t.Errorf("after %d tokens: %s with %v", issued.Load(), r.URL.Path, r.Header)
			}
		})
	}
}

func TestAnOutageOfTheTokenServerIsTransient(t *testing.T) {
	for status, kind := range map[int]chat.ErrorKind{
		400: chat.Setup, 429: chat.Transient, 502: chat.Transient, 503: chat.Transient,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":"no"}`, status)
		}))
		defer server.Close()
		for name, env := range map[string]string{"anthropic": anthropicLogin, "google": googleLogin} {
			t.Run(fmt.Sprint(name, status), func(t *testing.T) {
				login(t, server.URL, env)
				_, err := open(t, name+":m").Reply(t.Context(), request(prompt))
				wantKind(t, err, kind, fmt.Sprint(status))
			})
		}
	}
}

func TestAWSCredentialsThatCannotBeRenewedForNowAreTransient(t *testing.T) {
	s := serve(t, bedrockAPI)
	outage := &net.OpError{Op: "dial", Err: errors.New("no route")}
	var failure error
	s.client = bedrock.Config{BaseURL: s.url, Region: "eu-north-1",
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{
				AccessKeyID: "id", SecretAccessKey: "key", CanExpire: true, Expires: time.Now().Add(-time.Hour),
			}, failure
		})}.Model(s.model)
	fails := func(with error, kind chat.ErrorKind) {
		t.Helper()
		failure = with
		_, err := s.try(t, request(prompt), false)
		wantKind(t, err, kind, with.Error())
	}
	fails(outage, chat.Setup) // as does the search on a machine that has none
	failure = nil
	s.ask(t, request(prompt), false)
	fails(outage, chat.Transient)
	fails(errors.New("the role was deleted"), chat.Setup)
}

func TestAnthropicFetchesTokensWithTheGivenClient(t *testing.T) {
	s := serve(t, anthropicAPI)
	url, _ := withTokens(t, s)
	login(t, url, anthropicLogin)
	var paths []string
	s.client = anthropic.Config{HTTPClient: &http.Client{Transport: roundTripper(
		func(r *http.Request) (*http.Response, error) {
			paths = append(paths, r.URL.Path)
			return http.DefaultTransport.RoundTrip(r)
		})}}.Model("m")
	s.ask(t, request(prompt), false)
	if len(paths) != 2 || !strings.HasSuffix(paths[0], "/token") {
		t.Errorf("it sent %q", paths)
	}
}
