package skills

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/toolbox"
)

type args struct {
	Name   string `json:"name" jsonschema:"the skill's name"`
	File   string `json:"file,omitempty" jsonschema:"leave out to load the skill; else one of its files to read"`
	Offset int    `json:"offset,omitempty" jsonschema:"the file's first line to return"`
}

// Tool returns the tool "skill". Its description lists the skills, and a call loads one, whose instructions
// compaction then keeps. The model reads a skill's files with this tool or, once it is loaded, with [toolbox.Read].
// Rules name skills, as in skill(pdf). A skill grants no permission.
//
// root is that of the file tools, from which rules about "read" name a skill's files too.
func Tool(root string, skills []Skill) errand.Tool {
	skills = slices.Clone(skills)
	var description strings.Builder
	description.WriteString("Loads a skill: instructions for one kind of task. " +
		"When a task fits a skill, load it first.\n\nSkills:")
	names := make([]string, len(skills))
	for i, s := range skills {
		names[i] = s.Name
		fmt.Fprintf(&description, "\n- %s: %s", s.Name, s.Description)
	}
	t := errand.NewTool("skill", description.String(), func(ctx context.Context, in args) (errand.Content, error) {
		i := slices.Index(names, in.Name)
		if i < 0 {
			return errand.Content{}, errand.Retry("There is no skill %.80q. The skills are: %s.",
				in.Name, strings.Join(names, ", "))
		}
		return skills[i].use(ctx, root, in)
	})
	t.Idempotent = true
	t.Subject = func(ctx context.Context, data json.RawMessage) (s errand.Subject, err error) {
		err = errand.Validator(func(_ context.Context, in args) error {
			s = errand.Subject{Text: in.Name, Targets: []errand.Target{{Text: in.Name}}}
			return nil
		})(ctx, data)
		return s, err
	}
	return t
}

func (s Skill) use(ctx context.Context, root string, in args) (errand.Content, error) {
	if s.Dir != "" {
		toolbox.Share(ctx, s.Dir)
	}
	files := s.files()
	if in.File != "" && !strings.EqualFold(in.File, "SKILL.md") && files != nil {
		return s.read(ctx, root, in, files)
	}
	errand.Instruct(ctx, "skill "+s.Name, s.text(files))
	return errand.Content{Text: "The skill is loaded."}, nil // told to follow it, a small model loads it again
}

func (s Skill) read(ctx context.Context, root string, in args, files []string) (errand.Content, error) {
	if filepath.IsLocal(in.File) {
		if _, err := os.Stat(filepath.Join(s.Dir, in.File)); errors.Is(err, fs.ErrNotExist) {
			return errand.Content{}, errand.Fail("The skill has no file %.200q. To load it, call skill(name=%q). Its files: %s",
				in.File, s.Name, strings.Join(files, ", "))
		}
	}
	return toolbox.ReadUnder(ctx, root, s.Dir, in.File, in.Offset)
}

// Text returns what a model is given when it loads the skill: its instructions, and where its files are.
// To preload a skill, add this to an agent's instructions.
func (s Skill) Text() string { return s.text(s.files()) }

func (s Skill) text(files []string) string {
	text := cmp.Or(s.Instructions, s.Description)
	if s.Dir != "" {
		text = strings.ReplaceAll(text, "${CLAUDE_SKILL_DIR}", s.Dir)
	}
	if files == nil {
		return text
	}
	return fmt.Sprintf("%s\n\nThe skill's paths are relative to %s. "+
		"To read one of its files, call skill(name=%q, file=PATH). Its files: %s",
		text, s.Dir, s.Name, strings.Join(files, ", "))
}

const maxListed = 50

// files returns the first of the skill's other files.
func (s Skill) files() (files []string) {
	if s.Dir == "" {
		return nil
	}
	_ = fs.WalkDir(os.DirFS(s.Dir), ".", func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil, path == ".", strings.EqualFold(path, "SKILL.md"): // what cannot be listed is left out
		case len(files) == maxListed:
			files = append(files, "…")
			return fs.SkipAll
		case strings.HasPrefix(e.Name(), "."), e.Name() == "node_modules", e.Name() == "__pycache__":
			if e.IsDir() {
				return fs.SkipDir
			}
		case !e.IsDir():
			files = append(files, path)
		}
		return nil
	})
	return files
}
