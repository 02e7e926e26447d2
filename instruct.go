package errand

import (
	"context"

	"github.com/errand-go/errand/internal/machine"
)

// Instruct gives a tool's model instructions that hold for the rest of its task, such as those of a skill.
// If the call succeeds they follow its result, unless the model has them already, and compaction keeps them.
// title says where they are from, and a later text with the same title replaces this one.
// Outside a tool, and in a tool that another tool calls, Instruct does nothing.
func Instruct(ctx context.Context, title, text string) {
	SetNote(ctx, machine.InstructionNote+title, text)
}
