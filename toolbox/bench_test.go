package toolbox_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/toolbox"
)

// BenchmarkGoTree times whole runs of one call each, over the source of the Go standard library.
func BenchmarkGoTree(b *testing.B) {
	out, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	root := strings.TrimSpace(string(out)) + "/src"
	for _, c := range []struct {
		name string
		tool errand.Tool
		args string
	}{
		{"read", toolbox.Read(root), `{"path":"net/http/server.go"}`},
		{"read-deep", toolbox.Read(root), `{"path":"cmd/compile/internal/ssa/opGen.go","offset":40000}`},
		{"glob", toolbox.Glob(root), `{"pattern":"**/*_plan9.s"}`},
		{"grep-text", toolbox.Grep(root), `{"pattern":"ErrServerClosed"}`},
		{"grep-case", toolbox.Grep(root), `{"pattern":"errserverclosed","ignore_case":true}`},
		{"grep-regexp", toolbox.Grep(root), `{"pattern":"func \\(\\w+ \\*?\\w+\\) (Shutdown|Hijack)\\("}`},
		{"grep-no-text", toolbox.Grep(root), `{"pattern":"[A-Z]{12}[0-9]{9}[a-z]"}`},
		{"grep-anchored", toolbox.Grep(root), `{"pattern":"^\\s*\\w{60,}\\s+$"}`},
		{"grep-common", toolbox.Grep(root), `{"pattern":"return"}`},
		{"shell", shell(root, nil), `{"command":"exit 0"}`},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if r := call(b, c.tool, c.args); r.Outcome != chat.Success {
					b.Fatal(r.Text)
				}
			}
		})
	}
}
