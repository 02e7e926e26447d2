package machine

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/errand-go/errand/chat"
)

// A tool can give its model instructions that hold for the rest of the task, such as a skill's. They are
// notes, so they last as notes do. The model reads them after the call's result and, once a compaction has
// removed that, in the reminder.

// InstructionNote begins the key of such a note. The rest is a title for them.
const InstructionNote = "errand.instructions "

// instructionsPercent is the most of the room that they may take in a reminder.
const instructionsPercent = 30

// instruct adds to a call's result the instructions in its notes that the model does not have before it.
// It returns the notes that are to be recorded.
func (m *Machine) instruct(c *call, r *chat.Result, notes map[string]string) map[string]string {
	for _, key := range instructionKeys(notes) {
		text := toValidUTF8(notes[key])
		notes[key] = text
		switch quoted := quoteInstructions(key, text); {
		case c.outer == nil && strings.Contains(r.Text, quoted): // as a replayed result does
		case c.outer != nil || m.hasBeforeIt(c.task, key, text):
			delete(notes, key)
		default:
			r.Text += "\n\n" + quoted
		}
	}
	return notes
}

func instructionKeys(notes map[string]string) (keys []string) {
	for key := range notes {
		if strings.HasPrefix(key, InstructionNote) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func quoteInstructions(key, text string) string {
	return fmt.Sprintf(textInstructions, strings.TrimPrefix(key, InstructionNote), text)
}

// hasBeforeIt reports whether t's next request holds some instructions already.
func (m *Machine) hasBeforeIt(t *Task, key, text string) bool {
	if m.scope(t) == nil { // as for a late result: its settings decide what a request holds
		return false
	}
	quoted := quoteInstructions(key, text)
	inReply := func(c *call) bool { return c.result != nil && strings.Contains(c.result.Text, quoted) }
	return t.notes.Get(key) == text && (slices.ContainsFunc(t.replyCalls, inReply) || holdsText(m.shown(t), quoted))
}

func holdsText(messages []chat.Message, text string) bool {
	for _, message := range messages {
		for _, p := range message.Parts {
			if strings.Contains(p.Text, text) || p.Result != nil && strings.Contains(p.Result.Text, text) {
				return true
			}
		}
	}
	return false
}

// keptInstructions returns what the reminder of a draft says of t's instructions: the latest that fit, and the
// titles of the rest. It leaves out those whose results stay whole.
func (m *Machine) keptInstructions(t *Task, p *draft) string {
	var kept, left []string
	size, seen := p.percent(instructionsPercent)*bytesPerToken, map[string]bool{}
	shown := sync.OnceValue(func() []chat.Message {
		without := *p
		without.Instructions = ""
		return t.viewUnder(&without).of(t.Messages)
	})
	for _, notes := range slices.Backward(t.notes) {
		for _, key := range slices.Backward(instructionKeys(notes)) {
			switch quoted := quoteInstructions(key, notes[key]); {
			case seen[key], holdsText(shown(), quoted):
			case len(quoted) <= size:
				kept = append(kept, quoted)
				size -= len(quoted)
			default:
				left = append(left, strings.TrimPrefix(key, InstructionNote))
			}
			seen[key] = true
		}
	}
	slices.Reverse(kept)
	if left != nil {
		kept = append(kept, fmt.Sprintf(textInstructionsLeft, beginning(list(left), 1000)))
	}
	return strings.Join(kept, "\n\n")
}

const (
	textInstructions     = "<instructions from=%q>\n%s\n</instructions>"
	textInstructionsKept = "Instructions that you were given along the way, which still hold:\n"
	textInstructionsLeft = "There is no room to repeat these. Load or read them again if you need them: %s."
)
