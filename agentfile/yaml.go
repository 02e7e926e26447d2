package agentfile

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var errorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// slips are common causes of syntax errors, on which the parser's own words are no help.
var slips = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile("^```"), "take the Markdown fence off"},
	{regexp.MustCompile(`(^|:) *\x{A0}`), "there is a no-break space where a plain one is needed"},
	{regexp.MustCompile(`^[ -]*\w+: +[^'"\[{ ].*: `), "put text that has a colon in quotes"},
}

// syntaxError reports an error of frontmatter.ParseYAML, whose text came after so many lines of the file.
func (d decoder) syntaxError(err error, text string, before int) {
	at, message := position{d.file, before + 1}, err.Error()
	if match := errorLine.FindStringSubmatch(message); match != nil {
		line, _ := strconv.Atoi(match[1])
		at.line, message = before+max(line, 1), message[len(match[0]):]
	}
	lines := strings.Split(text, "\n")
	for _, i := range []int{at.line - before - 1, at.line - before - 2, at.line - before} { // the parser can be a line off
		for _, slip := range slips {
			if i >= 0 && i < len(lines) && slip.line.MatchString(lines[i]) {
				d.fail(position{d.file, before + i + 1}, "not valid YAML: %s (%s)", message, slip.hint)
				return
			}
		}
	}
	d.fail(at, "not valid YAML: %s", message)
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }
