package sse_test

import (
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand/internal/sse"
)

// A connection notes each write that could wait for ever.
type connection struct {
	*httptest.ResponseRecorder
	bounded atomic.Bool
	t       *testing.T
}

func (c *connection) SetWriteDeadline(at time.Time) error {
	c.bounded.Store(!at.IsZero())
	return nil
}

func (c *connection) Write(data []byte) (int, error) {
	if !c.bounded.Load() {
		c.t.Errorf("%q is written with no deadline", data)
		return 0, os.ErrDeadlineExceeded
	}
	return c.ResponseRecorder.Write(data)
}

func TestEveryWriteHasADeadlineThatEndsWithTheStream(t *testing.T) {
	c := &connection{ResponseRecorder: httptest.NewRecorder(), t: t}
	s := sse.Open[string](t.Context(), c)
	s.Send("two\nlines")
	s.SendLine("[DONE]")
	s.Close()
	if got := c.Body.String(); got != "data: \"two\\nlines\"\n\ndata: [DONE]\n\n" || c.bounded.Load() {
		t.Errorf("sent %q; the deadline is still set: %v", got, c.bounded.Load())
	}
}
