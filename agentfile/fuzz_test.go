package agentfile

import (
	"strings"
	"testing"

	"github.com/errand-go/errand/internal/machine"
)

func quietDecoder() decoder {
	return decoder{&report{seen: map[string]bool{}, onWarn: func(string) {}}, "a"}
}

// Whatever else front matter holds, a line that limits the tools counts, or the file is refused.
func FuzzFrontMatter(f *testing.F) {
	f.Add("name: a\ndescription: Use: \"x\"\\n<example>\nuser: b", "model: inherit")
	f.Add("description: |\n  a\nlimits: &a {requests: 1}", "disallowedTools: [Bash(a, b)]\nmaxTurns: 3")
	f.Add("description: \"open", "hooks:\n  a: [\nsubagents:\n- name: 'é'")
	f.Fuzz(func(t *testing.T, before, after string) {
		d := quietDecoder()
		spec := d.markdown("---\n"+before+"\ntools: Read\nzz: 1\n"+after+"\n---\nBody", false)
		if spec == nil || d.err() != nil {
			return
		}
		if name := safeName(spec.Name); !machine.ValidName(name) {
			t.Fatalf("%q became %q", spec.Name, name)
		}
		if !strings.Contains(before, "---") && (spec.inherit || len(spec.Tools) != 1 || spec.Tools[0].Name != "read") {
			t.Fatalf("the tools are %+v, and inherit is %v", spec.Tools, spec.inherit)
		}
	})
}

func FuzzYAML(f *testing.F) {
	f.Add("name: a\ntools: [read, {name: b, parameters: &p {a: [1, ~]}}]\noutput: {<<: *p}\nmcp: {a: {approval: true}}\nsubagents: [a, {retries: 0}]")
	f.Fuzz(func(t *testing.T, text string) {
		if d := quietDecoder(); d.yaml(text) == nil && d.err() == nil {
			t.Fatal("neither an agent nor a mistake")
		}
	})
}
