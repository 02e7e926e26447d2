// Package agentfile loads a tree of agents from YAML and Markdown files.
//
// An agent file names commands to run, so load only files that you would run as scripts.
package agentfile

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/instructions"
	"github.com/errand-go/errand/internal/frontmatter"
	"github.com/errand-go/errand/internal/textfile"
	"github.com/errand-go/errand/toolbox"
)

const maxAgents = 2000

// Options tune [Load].
type Options struct {
	// Root is the folder of the built-in tools. The default is the current one.
	Root string
	// Model replaces the model of the root agent.
	Model string
	// OpenModel is called once for each model that is named. The default is [provider.Open].
	// It is not told of the headers and efforts that a file has under "models".
	OpenModel func(spec string) (chat.Model, error)
	// Warn is told of broken skills, of what is ignored in a Markdown file and, later, of trouble with an MCP server
	// or with the project's instructions,
	// possibly from several goroutines. The default logs to [slog.Default].
	Warn func(string)
}

// Load reads an agent and its subagents. A file whose name ends in .md is Markdown, and any other
// YAML. Load asks no model, and starts no process but one to try a sandbox. opts may be nil.
//
// Its error is one [*errand.ConfigError] that lists every mistake with its file and line.
func Load(path string, opts *Options) (*errand.Agent, error) {
	l := &loader{
		Options: *cmp.Or(opts, new(Options)), models: map[modelKey]chat.Model{}, parsed: map[string]*agentSpec{},
	}
	if l.Warn == nil {
		l.Warn = func(message string) { slog.Warn(message) }
	}
	l.project = &instructions.Project{Root: l.Root, Warn: l.Warn}
	l.project.Root, _ = filepath.Abs(l.Root) // whose failure is reported below
	l.report = report{seen: map[string]bool{}, onWarn: l.Warn}
	if info, err := os.Stat(cmp.Or(l.Root, ".")); err != nil {
		l.fail(position{file: l.Root}, "it cannot be the root folder: %w", cause(err))
	} else if !info.IsDir() {
		l.fail(position{file: l.Root}, "it cannot be the root folder: it is a file")
	}
	var agent *errand.Agent
	if spec := l.read(source{path: path}); spec != nil {
		agent = l.root(spec)
	}
	if err := l.err(); err != nil {
		return nil, err
	}
	for _, s := range l.sandboxes {
		s.ReadOnly = slices.Concat(l.guarded, s.ReadOnly)
	}
	return agent, nil
}

type loader struct {
	Options
	report
	models  map[modelKey]chat.Model
	parsed  map[string]*agentSpec // by path
	agents  int
	project *instructions.Project
	// guarded are the files that define the tree, which no command in one of its sandboxes may change.
	guarded   []string
	sandboxes []*toolbox.Sandbox
}

// A source is a file to read.
type source struct {
	path  string
	from  position // where it was named, unless it is the root
	found bool     // in a folder or by a glob, so that it may be no agent at all
}

// read returns the agent in a file, or nil if it has none.
func (l *loader) read(src source) *agentSpec {
	if spec := l.parsed[src.path]; spec != nil {
		return spec
	}
	var spec *agentSpec
	d := decoder{&l.report, src.path}
	text, err := textfile.Read(os.Open, src.path)
	switch {
	case err != nil && src.from.file != "":
		l.fail(src.from, "%s: %w", src.path, cause(err))
		return nil
	case err != nil:
		l.fail(position{file: src.path}, "%w", cause(err))
		return nil
	case !isMarkdown(src.path):
		spec = d.yaml(text)
	case src.found && isReadme(src.path, text):
		return nil
	default:
		spec = d.markdown(text, src.found)
	}
	if spec != nil && spec.has("file") {
		l.fail(spec.at("file"), "file belongs in an item of subagents")
	}
	if spec != nil {
		l.guard(src.path)
	}
	l.parsed[src.path] = spec
	return spec
}

func (d decoder) yaml(text string) *agentSpec {
	switch n, err := frontmatter.ParseYAML(text); {
	case err != nil:
		d.syntaxError(err, text, 0)
	case n == nil:
		d.fail(position{file: d.file}, "the file is empty")
	case d.is(n, yaml.MappingNode, "an agent file", "a mapping with keys such as model and instructions"):
		spec := new(agentSpec)
		d.value(n, reflect.ValueOf(spec).Elem(), "")
		return spec
	}
	return nil
}

func isMarkdown(path string) bool {
	ext := strings.ToLower(filepath.Ext(path))
	return ext == ".md" || ext == ".markdown"
}

// cause takes the path, which the message has already, off an error.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
