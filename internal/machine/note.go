package machine

import (
	"maps"
	"slices"
)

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

// latest returns the latest note with each key.
func (n Notes) latest() map[string]string {
	all := map[string]string{}
	for _, notes := range n {
		maps.Copy(all, notes)
	}
	return all
}

// after returns the earlier notes followed by n.
func (n Notes) after(earlier Notes) Notes { return append(earlier, n...) }
