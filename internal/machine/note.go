package machine

import "slices"

// Notes are what a task's tools have noted, oldest first. They only grow, so steps can share them.
type Notes []map[string]string

// Get returns the latest note with a key, or "".
func (n Notes) Get(key string) string {
	for _, notes := range slices.Backward(n) {
		if value, ok := notes[key]; ok {
			return value
		}
	}
	return ""
}

// after returns the earlier notes followed by n.
func (n Notes) after(earlier Notes) Notes { return append(earlier, n...) }
