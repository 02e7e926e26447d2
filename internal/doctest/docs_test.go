// Package doctest checks the Markdown files of the repository.
package doctest

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../.."

func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "skills/*/*.md"} {
		names, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are valid
		if len(names) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, name := range names {
			texts[name] = read(t, name)
		}
	}
	return texts
}

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

var goBlock = regexp.MustCompile("(?ms)^```go\n(.*?)^```")

// TestGoCodeCompiles builds each whole program alone, and a page's other blocks as one package.
func TestGoCodeCompiles(t *testing.T) {
	overlay, dirs := map[string]string{}, map[string]bool{}
	importable := packages(t)
	for name, text := range pages(t) {
		for i, block := range goBlock.FindAllStringSubmatch(text, -1) {
			dir, code := strings.ToLower(strings.TrimSuffix(filepath.Base(name), ".md")), block[1]
			if regexp.MustCompile(`(?m)^package `).MatchString(code) {
				dir += fmt.Sprint(i)
			} else {
				code = withImports(t, name, code, importable)
			}
			file := filepath.Join(t.TempDir(), fmt.Sprint(dir, "-block", i+1, ".go"))
			if err := os.WriteFile(file, []byte(code), 0o600); err != nil {
				t.Fatal(err)
			}
			virtual, err := filepath.Abs(filepath.Join(dir, filepath.Base(file)))
			if err != nil {
				t.Fatal(err)
			}
			overlay[virtual], dirs["./"+dir] = file, true
		}
	}
	data, err := json.Marshal(struct{ Replace map[string]string }{overlay})
	file := filepath.Join(t.TempDir(), "overlay.json")
	if err != nil || os.WriteFile(file, data, 0o600) != nil || len(dirs) < 2 {
		t.Fatalf("%d packages: %v", len(dirs), err)
	}
	args := []string{"build", "-overlay", file}
	for dir := range dirs {
		args = append(args, dir)
	}
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// packages maps names to the packages that a block may use without importing them.
func packages(t *testing.T) map[string]string {
	out, err := exec.Command("go", "list", "-find", root+"/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]string{}
	for _, p := range strings.Fields(string(out) +
		" context encoding/json errors fmt log log/slog net/http net/http/httptest os strings testing testing/synctest time") {
		if !strings.Contains(p, "/internal/") && !strings.Contains(p, "/examples/") && !strings.Contains(p, "/cmd/") {
			byName[path.Base(p)] = p
		}
	}
	return byName
}

func withImports(t *testing.T, page, code string, importable map[string]string) string {
	file, err := parser.ParseFile(token.NewFileSet(), page, "package docs\n"+code, 0)
	if err != nil {
		t.Fatalf("a Go block must be a program or top-level declarations: %v", err)
	}
	head, imported := "package docs\n", map[string]bool{}
	ast.Inspect(file, func(n ast.Node) bool {
		if selector, ok := n.(*ast.SelectorExpr); ok && len(file.Imports) == 0 {
			if id, ok := selector.X.(*ast.Ident); ok && id.Obj == nil && importable[id.Name] != "" && !imported[id.Name] {
				head, imported[id.Name] = head+fmt.Sprintf("import %q\n", importable[id.Name]), true
			}
		}
		return true
	})
	return head + code
}

func TestTheReadmeShowsTheQuickstart(t *testing.T) {
	shown := goBlock.FindStringSubmatch(read(t, root+"/README.md"))[1]
	if !strings.HasSuffix(read(t, root+"/examples/quickstart/main.go"), shown) {
		t.Error("the README's first Go block is not the end of examples/quickstart/main.go")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#\s]+)(#[^)]*)?\)`)
	for name, text := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(name), match[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
