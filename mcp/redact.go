package mcp

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// Anything shorter could be an ordinary word, and is not redacted.
const (
	minToken      = 8
	minCredential = 16
)

var secretHeader = regexp.MustCompile(`(?i)key|token|secret`)

// secrets returns the credentials of a request that was sent with a login's token, or with "".
// The longest is first, since it may contain another.
func (s *Toolset) secrets(token string) (secrets []string) {
	if len(token) >= minToken {
		secrets = append(secrets, token)
	}
	for name, value := range s.Headers {
		if value = credentialIn(name, value); len(value) >= minCredential {
			quoted := encode(value)
			secrets = append(secrets, value, string(quoted[1:len(quoted)-1])) // also as JSON escapes it
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return slices.Compact(secrets)
}

// credentialIn returns the part of a header that is secret, if any.
func credentialIn(name, value string) string {
	value = strings.TrimSpace(value)
	switch {
	case strings.EqualFold(name, "Authorization"):
		return strings.TrimSpace(value[strings.IndexByte(value, ' ')+1:])
	case secretHeader.MatchString(name):
		return value
	}
	return ""
}

// redact replaces the secrets in a server's text. A server may echo its request, which would put them in the journal.
func redact(text []byte, secrets []string) []byte {
	for _, secret := range secrets {
		text = bytes.ReplaceAll(text, []byte(secret), []byte("[token]"))
	}
	return text
}
