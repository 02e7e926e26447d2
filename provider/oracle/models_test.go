package oracle

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	listed "github.com/errand-go/errand/provider/catalog"
)

// A catalog maps the models that the SDKs know to their notices of deprecation, which are empty for current ones.
type catalog map[string]string

var modelTypes = []string{"ChatModel", "ResponsesModel", "Model"}

// readCatalog reads the SDKs' source, since only comments mark a model as deprecated.
func readCatalog(t *testing.T) catalog {
	t.Helper()
	c := catalog{}
	for module, name := range map[string]string{
		"github.com/openai/openai-go/v3":            "shared/shared.go",
		"github.com/anthropics/anthropic-sdk-go/v2": "message.go",
	} {
		dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
		if err != nil {
			t.Fatalf("finding %s: %v", module, err)
		}
		name = filepath.Join(strings.TrimSpace(string(dir)), name)
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok {
				c.add(spec)
			}
		}
	}
	return c
}

// add records a constant if it names a model.
func (c catalog) add(spec *ast.ValueSpec) {
	kind, ok := spec.Type.(*ast.Ident)
	if !ok || !slices.Contains(modelTypes, kind.Name) || len(spec.Values) != 1 {
		return
	}
	if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
		name, _ := strconv.Unquote(literal.Value)
		_, notice, _ := strings.Cut(spec.Doc.Text(), "Deprecated:")
		c[name] = strings.Join(strings.Fields(notice), " ")
	}
}

// modelName matches what looks like one of the two vendors' models, with the character before it.
// After a dot or a slash a name is Bedrock's or OpenRouter's, which have their own lists.
var modelName = regexp.MustCompile(
	`(?:^|[^\w./-])(gpt-\d\w*(?:[.-]\w+)*|claude-(?:[a-z]+-)?\d(?:[.-]?\w+)*|o\d(?:-\w+)*\b)`)

// otherName matches the models of the other providers, whose retirements errand's own catalog has.
var otherName = regexp.MustCompile(`\b(?:bedrock|deepseek|groq|openrouter):[\w~][\w.:/-]*\w|\bgemini-\d[\w.-]*\w`)

// familyTest matches a line of an adapter that looks for a part of a name, to serve old models too.
var familyTest = regexp.MustCompile(`\b(ContainsAny|Contains|HasPrefix|MustCompile)\(`)

// review lists the unknown and deprecated models that are named in a tree, but for its tests and its history.
func (c catalog) review(tree fs.FS) (problems []string, err error) {
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "node_modules", "testdata"}, base):
			return fs.SkipDir
		case !entry.Type().IsRegular() || strings.HasSuffix(base, "_test.go") && !strings.HasPrefix(base, "example"):
			return nil
		case base == "CHANGELOG.md" || base == "go.sum" || name == "provider/catalog/models.tsv":
			return nil
		}
		data, err := fs.ReadFile(tree, name)
		if bytes.IndexByte(data, 0) < 0 {
			problems = append(problems, c.reviewFile(name, string(data))...)
		}
		return err
	})
	return problems, err
}

func (c catalog) reviewFile(name, text string) (problems []string) {
	for i, line := range strings.Split(text, "\n") {
		if strings.HasPrefix(name, "provider/") && familyTest.MatchString(line) {
			continue
		}
		for _, match := range modelName.FindAllStringSubmatch(line, -1) {
			switch notice, known := c[match[1]]; {
			case !known:
				problems = append(problems, fmt.Sprintf("%s:%d: %s is unknown", name, i+1, match[1]))
			case notice != "":
				problems = append(problems, fmt.Sprintf("%s:%d: %s is deprecated: %s", name, i+1, match[1], notice))
			}
		}
		for _, model := range otherName.FindAllString(line, -1) {
			if strings.HasPrefix(model, "gemini-") {
				model = "google:" + model
			}
			switch entry, known := listed.Lookup(model); {
			case !known && !strings.HasPrefix(model, "bedrock:arn:"):
				problems = append(problems, fmt.Sprintf("%s:%d: %s is unknown", name, i+1, model))
			case entry.Retires != "":
				problems = append(problems, fmt.Sprintf("%s:%d: %s is deprecated: %s", name, i+1, model, entry.Retires))
			}
		}
	}
	return problems
}

func TestNamedModelsAreCurrent(t *testing.T) {
	problems, err := readCatalog(t).review(os.DirFS("../.."))
	if err != nil {
		t.Fatal(err)
	}
	for _, problem := range problems {
		t.Error(problem)
	}
}

func TestUnknownAndDeprecatedModelsAreNoticed(t *testing.T) {
	problems, err := readCatalog(t).review(fstest.MapFS{
		"docs/new.md": {Data: []byte("Use openai:gpt-5.5. Or use `claude-sonnet-5-5`.")},
		"docs/old.md": {Data: []byte("openai:gpt-4o\nanthropic:claude-opus-4-5\no3-pro\ngemini-2.5-pro, gemini-3.8-flash")},
		"main.go":     {Data: []byte(`openai.Chat("gpt-5.5-typo"), anthropic.Model("claude-sonet-5-5")`)},
	})
	want := []string{
		"docs/old.md:1: gpt-4o is deprecated",
		"docs/old.md:2: claude-opus-4-5 is deprecated",
		"docs/old.md:3: o3-pro is deprecated",
		"docs/old.md:4: google:gemini-2.5-pro is deprecated",
		"main.go:1: gpt-5.5-typo is unknown",
		"main.go:1: claude-sonet-5-5 is unknown",
	}
	if err != nil || !slices.EqualFunc(problems, want, strings.HasPrefix) {
		t.Errorf("got %q, %v; want %q", problems, err, want)
	}
}
