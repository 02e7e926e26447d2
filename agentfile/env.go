package agentfile

import (
	"os"
	"regexp"
	"strings"
)

var envReference = regexp.MustCompile(`\$(\$?)\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// expandEnv replaces ${NAME} and ${NAME:-default}, and reports a variable that is not set.
func (l *loader) expandEnv(text string, at position) string {
	text, unset := expandEnv(text)
	for _, name := range unset {
		l.fail(at, "the environment variable %s is not set", name)
	}
	return text
}

func expandEnv(text string) (expanded string, unset []string) {
	expanded = envReference.ReplaceAllStringFunc(text, func(reference string) string {
		match := envReference.FindStringSubmatch(reference)
		value, ok := os.LookupEnv(match[2])
		switch {
		case match[1] != "":
			return reference[1:]
		case value == "" && match[3] != "":
			return match[3][2:]
		case !ok:
			unset = append(unset, match[2])
		}
		return value
	})
	return expanded, unset
}

// env expands the values of variables or headers.
func (l *loader) env(values map[string]string, at position, expand func(string, position) string) map[string]string {
	expanded := make(map[string]string, len(values))
	for name, value := range values {
		if name == "" || strings.ContainsAny(name, "=\x00\n ") || strings.ContainsRune(value, 0) {
			l.fail(at, "%.80q cannot be the name of a variable or header", name)
		}
		expanded[name] = expand(value, at)
	}
	return expanded
}
