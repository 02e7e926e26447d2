package machine

import (
	"fmt"
)

// random returns a number that depends only on the run's seed and its position.
func (m *Machine) random(salt int) uint64 {
	x := m.Run.Seed + (uint64(m.Seq)+uint64(salt)<<40)*0x9e3779b97f4a7c15 // SplitMix64
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// newID returns an id that no task or parked call of the run has.
func (m *Machine) newID() string {
	for salt := 0; ; salt++ {
		id := fmt.Sprintf("%08x", uint32(m.random(salt)))
		if _, used := m.byPendingID[id]; !used && m.tasks[id] == nil {
			return id
		}
	}
}
