package agentfile

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/process"
	"github.com/errand-go/errand/internal/rule"
)

// permissions returns those of an agent, which already has its tools and subagents.
func (l *loader) permissions(spec *agentSpec, a *errand.Agent) errand.Permissions {
	own := &spec.Permissions
	p := errand.Permissions{
		Allow: l.rules(own, "allow", own.Allow, a), Ask: l.rules(own, "ask", own.Ask, a),
		Deny: l.rules(own, "deny", own.Deny, a), Repeats: errand.Repeats(own.Repeats),
	}
	for _, r := range spec.deniedCalls {
		if reaches(a, r.Tool) {
			p.Deny = append(p.Deny, r.Text)
		}
	}
	if spec.has("notify") {
		p.Notify = l.notifier(spec.Notify, spec.at("notify"))
	}
	return p
}

// rules checks a list of rules, and translates those that have Claude Code's names.
func (l *loader) rules(spec *permissionsSpec, key string, texts []string, a *errand.Agent) (rules []string) {
	for _, text := range texts {
		r, err := rule.Parse(text)
		if err != nil {
			l.fail(spec.at(key), "%w", err)
			continue
		}
		translated := claudeRules(r, key != "allow")
		if translated == nil || r.Tool == translated[0].Tool || reaches(a, r.Tool) {
			rules = append(rules, r.Text)
			continue
		}
		for i, r := range translated {
			if i == 0 || reaches(a, r.Tool) {
				rules = append(rules, r.Text)
			}
		}
	}
	return rules
}

// reaches reports whether an agent, or one below it, has a tool that is not a server's.
func reaches(a *errand.Agent, tool string) bool {
	return find(a.Tools, tool) != nil || a.Improvise != nil && find(a.Improvise.Tools, tool) != nil ||
		tool == "task" && (a.Improvise != nil || len(a.Subagents) > 0) ||
		slices.ContainsFunc(a.Subagents, func(s errand.Subagent) bool { return reaches(s.Agent, tool) })
}

// notifier returns a function that runs a command with the notice on its standard input.
func (l *loader) notifier(args []string, at position) func(context.Context, errand.Notice) error {
	if len(args) == 0 || args[0] == "" {
		l.fail(at, "notify names no program")
		return nil
	}
	dir, _ := filepath.Abs(filepath.Dir(at.file)) // if it fails, so does the start
	if err := (process.Spec{Args: args, Dir: dir}).Command().Err; err != nil {
		l.warn(at, "notify will tell nobody if it is run now: %v", err)
	}
	l.guardCommand(args, dir)
	return func(ctx context.Context, n errand.Notice) error {
		input, err := json.Marshal(n)
		if err != nil {
			return err
		}
		env := map[string]string{"ERRAND_IDEMPOTENCY_KEY": n.Conversation + ":" + n.ID}
		stderr := &process.Capture{Tail: 4 << 10}
		cmd := process.Spec{Args: args, Dir: dir, Env: env}.Command()
		state, err := process.Run(ctx, cmd, append(input, '\n'), io.Discard, stderr)
		if err == nil && !state.Success() {
			return fmt.Errorf("%s: %s", args[0], strings.TrimSpace(state.String()+"\n"+stderr.String()))
		}
		return err
	}
}

// guard keeps sandboxed commands from changing a file or folder.
func (l *loader) guard(path string) {
	if path, err := filepath.Abs(path); err == nil && !slices.Contains(l.guarded, path) {
		l.guarded = append(l.guarded, path)
	}
}

// guardFolder guards a folder of agents, unless the whole root is in it.
func (l *loader) guardFolder(dir string) {
	root, _ := filepath.Abs(l.Root) // whose failure has been reported
	dir, _ = filepath.Abs(dir)
	if below, err := filepath.Rel(dir, root); err != nil || !filepath.IsLocal(below) {
		l.guard(dir)
	}
}

// guardCommand guards the program of a command that runs outside any sandbox, and the script that it is given.
func (l *loader) guardCommand(args []string, dir string) {
	for _, path := range args[:min(len(args), 2)] {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			l.guard(path)
		}
	}
}
