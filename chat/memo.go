package chat

import "sync"

// A Memo lets a model keep work, such as encoded messages, from one request of a
// conversation to the next. The zero value is empty and ready to use.
//
// A wrapper or hook may replace any part of a request, so what is kept must be checked
// against the request at hand. Messages do not change in place: two with the same role
// whose Parts are the same slice are the same message.
type Memo struct {
	mu    sync.Mutex
	owner Model
	kept  any
}

// Take removes and returns what owner last kept, or nil. The memo may be nil.
func (m *Memo) Take(owner Model) any {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.owner != owner {
		return nil
	}
	kept := m.kept
	m.owner, m.kept = nil, nil
	return kept
}

// Keep saves v for owner, which must be comparable, in place of anything kept before.
// The memo may be nil.
func (m *Memo) Keep(owner Model, v any) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owner, m.kept = owner, v
}
