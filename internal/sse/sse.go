// Package sse writes Server-Sent Events.
package sse

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"
)

const (
	heartbeat = 15 * time.Second // keeps proxies from closing a quiet stream
	patience  = time.Minute      // with a client that does not read
)

// A Stream is a response made of events. Events that come in a burst share a flush.
// After a failed write it does nothing: the request's context ends then.
type Stream struct {
	mu      sync.Mutex
	w       http.ResponseWriter
	written chan struct{}
	closed  chan struct{}
}

// Open sends the response's header. The stream must be closed before the handler returns.
func Open(w http.ResponseWriter) *Stream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache, no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	w.WriteHeader(http.StatusOK)
	s := &Stream{w: w, written: make(chan struct{}, 1), closed: make(chan struct{})}
	s.written <- struct{}{}
	go s.flush()
	return s
}

// Send sends a value as JSON. It panics if the value cannot be encoded.
func (s *Stream) Send(value any) {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	s.SendLine(data)
}

// SendLine sends data that has no line break.
func (s *Stream) SendLine(data []byte) {
	s.mu.Lock()
	fmt.Fprintf(s.w, "data: %s\n\n", data)
	s.mu.Unlock()
	select {
	case s.written <- struct{}{}:
	default:
	}
}

// Close waits until all that was sent has been flushed.
func (s *Stream) Close() {
	close(s.written)
	<-s.closed
}

func (s *Stream) flush() {
	defer close(s.closed)
	control := http.NewResponseController(s.w)
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for open := true; open; {
		beat := false
		select {
		case _, open = <-s.written:
		case <-ticker.C:
			beat = true
		}
		s.mu.Lock()
		_ = control.SetWriteDeadline(time.Now().Add(patience)) // in place of the server's WriteTimeout, where it can be set
		if beat {
			fmt.Fprint(s.w, ":\n\n")
		}
		_ = control.Flush()
		s.mu.Unlock()
	}
	_ = control.SetWriteDeadline(time.Time{}) // the connection may serve another request
}
