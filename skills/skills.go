// Package skills loads Agent Skills, and offers them to a model: see [Load] and [Tool].
// It also embeds the skill that teaches a coding assistant to build with errand.
package skills

import _ "embed"

// Errand is errand/SKILL.md, in the Agent Skills format.
//
//go:embed errand/SKILL.md
var Errand []byte
