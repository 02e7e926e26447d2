package process

import (
	"fmt"
	"strings"
	"sync"
)

// A Capture keeps the first Head and the last Tail bytes written to it. It is safe for concurrent use.
type Capture struct {
	Head, Tail int

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

func (c *Capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total += int64(len(p))
	n := min(len(p), c.Head-len(c.head))
	c.head = append(c.head, p[:n]...)
	c.tail = append(c.tail, p[n:]...)
	if len(c.tail) > 2*c.Tail {
		c.tail = append(c.tail[:0], c.tail[len(c.tail)-c.Tail:]...)
	}
	return len(p), nil
}

// String returns what was kept, as valid UTF-8, with a note where something was left out.
func (c *Capture) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	tail, note := c.tail[max(0, len(c.tail)-c.Tail):], ""
	if lost := c.total - int64(len(c.head)+len(tail)); lost > 0 {
		note = fmt.Sprintf("\n[%d bytes left out]\n", lost)
	}
	return strings.ToValidUTF8(string(c.head)+note+string(tail), "\uFFFD")
}
