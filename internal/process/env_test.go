package process

import (
	"runtime"
	"slices"
	"testing"
)

func TestChildGetsTheProxyCertificatesAndUserButNoKeys(t *testing.T) {
	user := "USER"
	if runtime.GOOS == "windows" {
		user = "USERNAME"
	}
	for name, passed := range map[string]bool{
		"HTTPS_PROXY": true, "http_proxy": true, "NO_PROXY": true, "SSL_CERT_FILE": true, "NODE_EXTRA_CA_CERTS": true,
		"REQUESTS_CA_BUNDLE": true, user: true, "OPENAI_API_KEY": false, "PROXY_TOKEN": false,
	} {
		t.Setenv(name, "value")
		if got := slices.Contains(Spec{Args: []string{"go"}}.Command().Env, name+"=value"); got != passed {
			t.Errorf("%s is passed on: %v, want %v", name, got, passed)
		}
	}
}
