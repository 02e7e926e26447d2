// Package skills embeds the skill that teaches a coding assistant to build with errand.
package skills

import _ "embed"

// Errand is errand/SKILL.md, in the Agent Skills format.
//
//go:embed errand/SKILL.md
var Errand []byte
