// Package history checks histories, for errandtest and for the tests of the packages that it imports.
package history

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/errand-go/errand/chat"
)

// Check returns why some provider would refuse a history, or nil.
func Check(history []chat.Message) error {
	seen := map[string]bool{}
	var open []*chat.Call
	for i, m := range history {
		results := m.Results()
		switch {
		case len(m.Parts) == 0:
			return fmt.Errorf("message %d is empty", i)
		case len(results) != len(open):
			return fmt.Errorf("message %d has %d results for %d calls", i, len(results), len(open))
		case (m.Role == chat.Tool) != (len(results) > 0), len(results) > 0 && len(results) != len(m.Parts):
			return fmt.Errorf("message %d must have results, and only those, if and only if its role is %q", i, chat.Tool)
		}
		for j, r := range results {
			if r.CallID != open[j].ID {
				return fmt.Errorf("message %d has the result of %q where that of %q belongs", i, r.CallID, open[j].ID)
			}
			if !slices.Contains([]chat.Outcome{chat.Success, chat.Failed, chat.Denied, chat.Interrupted, chat.Open}, r.Outcome) {
				return fmt.Errorf("message %d has a result whose outcome is %q", i, r.Outcome)
			}
		}
		open = m.Calls()
		for _, c := range open {
			var args map[string]json.RawMessage
			switch {
			case m.Role != chat.Assistant:
				return fmt.Errorf("message %d has a call, but its role is %q", i, m.Role)
			case c.ID == "" || seen[c.ID]:
				return fmt.Errorf("message %d has a call whose id %q is empty or repeated", i, c.ID)
			case json.Unmarshal(c.Args, &args) != nil || args == nil:
				return fmt.Errorf("message %d has a call whose arguments are no JSON object: %s", i, c.Args)
			}
			seen[c.ID] = true
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the last message has %d calls without results", len(open))
	}
	return nil
}
