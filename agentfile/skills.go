package agentfile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/skills"
)

// addSkills gives an agent the skills that its key names, and their tool.
func (l *loader) addSkills(a *errand.Agent, spec *agentSpec, own *scope, parent scope) {
	found, preloaded := l.skillsOf(spec, parent)
	a.Instructions = strings.TrimPrefix(a.Instructions+preloaded, "\n\n")
	own.skills = parent.skills
	if found == nil {
		return
	}
	own.skills = found
	if mine := find(own.tools, "skill"); mine != nil && parent.skills == nil {
		l.fail(spec.at("skills"), "an agent with skills cannot have a tool of its own named skill")
	} else if mine != nil && spec.markdown { // as in Claude Code, where the key only adds to what an agent knows
		own.skills = append(found, slices.DeleteFunc(slices.Clone(parent.skills), func(s skills.Skill) bool {
			return hasSkill(found, s.Name)
		})...)
	}
	own.tools = slices.DeleteFunc(own.tools, func(t errand.Tool) bool { return t.Name == "skill" })
	if !matches(spec.denied, "skill") {
		own.tools = append(own.tools, skills.Tool(l.Root, own.skills))
	}
}

func hasSkill(all []skills.Skill, name string) bool {
	return slices.ContainsFunc(all, func(s skills.Skill) bool { return s.Name == name })
}

// skillsOf returns the skills that an agent's key names, and the text of those that it has from the start.
// An item is a folder, or the name of a skill: one of the parent's or, in a Markdown file, of Claude Code's.
func (l *loader) skillsOf(spec *agentSpec, parent scope) (found []skills.Skill, preloaded string) {
	at := spec.at("skills")
	var folders []string
	for _, item := range spec.Skills {
		known := parent.skills
		isName := !strings.ContainsAny(item, `/\`)
		name := item[strings.LastIndex(item, ":")+1:] // without its plugin's
		named := func(s skills.Skill) bool { return isName && (s.Name == name || filepath.Base(s.Dir) == name) }
		if spec.markdown && isName && !slices.ContainsFunc(known, named) {
			known = l.usualSkills(at.file, name)
		}
		folder := skillFolder(item, at.file)
		switch i := slices.IndexFunc(known, named); {
		case i >= 0:
			found = append(found, known[i])
			if spec.markdown {
				preloaded += "\n\nThe skill " + known[i].Name + " is loaded:\n\n" + known[i].Text()
			}
		case isFolder(folder):
			folders = append(folders, folder)
			l.guardFolder(folder)
		case spec.markdown:
			l.warn(at, "there is no skill or folder %.80q, so it is left out", item)
		default:
			l.fail(at, "%.200s is no folder of skills, nor a skill of the parent", folder)
		}
	}
	for _, s := range l.loadSkills(folders...) {
		if !hasSkill(found, s.Name) {
			found = append(found, s)
		}
	}
	if folders != nil && found == nil {
		l.warn(at, "no skill was found: each is a folder with a SKILL.md")
	}
	return found, preloaded
}

// skillFolder returns the folder that an item of an agent file names.
func skillFolder(item, file string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(item, "~/") {
		return filepath.Join(home, item[2:])
	}
	if filepath.IsAbs(item) {
		return item
	}
	return filepath.Join(filepath.Dir(file), item)
}

// loadSkills warns of each skill that is broken, and returns the rest.
func (l *loader) loadSkills(folders ...string) []skills.Skill {
	found, err := skills.Load(folders...)
	if broken, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range broken.Unwrap() {
			if text := "a skill is left out: " + err.Error(); l.isNew(text) {
				l.Warn(text)
			}
		}
	}
	return found
}

// usualSkills returns the skills in the places where Claude Code and others keep them, nearest first. It only
// warns of a broken one in a folder of the given name.
func (l *loader) usualSkills(file, name string) []skills.Skill {
	file, _ = filepath.Abs(file) // it has been read
	places := []string{filepath.Join(l.Root, ".claude"), filepath.Join(l.Root, ".agents")}
	for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) == "agents" {
			places = slices.Insert(places, 0, filepath.Dir(dir))
			break
		}
	}
	if home, err := os.UserHomeDir(); err == nil {
		places = append(places, filepath.Join(home, ".claude"), filepath.Join(home, ".agents"))
	}
	for i := range places {
		places[i] = filepath.Join(places[i], "skills")
		if own := filepath.Join(places[i], name); filepath.IsLocal(name) && isFolder(own) {
			l.guard(own)
			return l.loadSkills(own)
		}
	}
	found, _ := skills.Load(places...) // one whose folder has another name
	return found
}
