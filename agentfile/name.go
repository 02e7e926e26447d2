package agentfile

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/machine"
)

// name returns an agent's name. That of a subagent in its own file defaults to the file's.
func (l *loader) name(spec *agentSpec, isRoot bool) string {
	name := spec.Name
	switch {
	case name == "" && (spec.has("file") || spec.markdown):
		return safeName(strings.TrimSuffix(filepath.Base(spec.file), filepath.Ext(spec.file)))
	case name == "" && !isRoot:
		l.fail(spec.position, "a subagent needs a name")
	case name == "" || machine.ValidName(name):
	case spec.markdown:
		l.warn(spec.at("name"), "providers would refuse the name %.80q, so the agent is called %q", name, safeName(name))
		return safeName(name)
	default:
		l.probe(spec.at("name"), errand.Agent{Name: name})
	}
	return name
}

// safeName returns the likest name that every provider accepts.
func safeName(name string) string {
	words := strings.FieldsFunc(strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(name)), func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_'
	})
	if len(words) == 0 {
		return fmt.Sprintf("agent-%.4x", sha256.Sum256(norm.NFC.Bytes([]byte(name))))
	}
	if name = strings.Join(words, "-"); name[0] <= '9' {
		name = "_" + name
	}
	return name[:min(len(name), 64)]
}
