//go:build unix

package main

import "testing"

func TestSkillInstallKeepsEdits(t *testing.T) {
	const file = ".agents/skills/errand/SKILL.md"
	p := newProject(t, lone, echo)
	p.run(0, "skill", "install")
	p.run(0, "skill", "install")
	contains(t, p.read(file), "---\nname: errand\ndescription: ")

	p.write(file, "mine")
	p.run(2, "skill", "install").says("--force")
	contains(t, p.read(file), "mine")
	p.run(0, "skill", "install", "--force")
	p.run(0, "skill", "install", "elsewhere")
	contains(t, p.read(file), "name: errand", p.read("elsewhere/errand/SKILL.md")[:100])
}
