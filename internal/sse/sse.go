// Package sse writes Server-Sent Events.
package sse

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	heartbeat = 15 * time.Second // keeps proxies from closing a quiet stream
	patience  = time.Minute      // with a client that does not read
	parting   = time.Second      // with such a client, once the stream's context has ended
)

// A Stream is a response made of events of one type. Events that come in a burst share a flush.
//
// It queues nothing: sending waits for the client, and gives up on one that does not read.
// After a failed write it does nothing, and the request's context ends.
type Stream[E any] struct {
	mu      sync.Mutex // held while writing
	w       http.ResponseWriter
	event   E // here, so that sending allocates nothing
	frame   bytes.Buffer
	encoder *json.Encoder

	control *http.ResponseController
	written chan struct{}
	closing chan struct{}
	helpers sync.WaitGroup

	deadline sync.Mutex // held while setting it, which must not wait for a write
	parted   bool
}

// Open sends the response's header. The stream must be closed before the handler returns.
// Once ctx has ended, the client has a second to take the last events.
func Open[E any](ctx context.Context, w http.ResponseWriter) *Stream[E] {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache, no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	w.WriteHeader(http.StatusOK)
	s := &Stream[E]{
		w: w, control: http.NewResponseController(w), written: make(chan struct{}, 1), closing: make(chan struct{}),
	}
	s.encoder = json.NewEncoder(&s.frame)
	s.allow(patience)
	s.written <- struct{}{}
	s.helpers.Go(s.flush)
	s.helpers.Go(func() {
		select {
		case <-ctx.Done():
			s.allow(parting)
		case <-s.closing:
		}
	})
	return s
}

// Send sends an event as JSON. It panics if the event cannot be encoded.
func (s *Stream[E]) Send(event E) {
	s.mu.Lock()
	defer s.release()
	s.event = event
	s.frame.Reset()
	s.frame.WriteString("data: ")
	if err := s.encoder.Encode(&s.event); err != nil {
		panic(err)
	}
	s.frame.WriteByte('\n')
	_, _ = s.w.Write(s.frame.Bytes())
}

// SendLine sends text that has no line break.
func (s *Stream[E]) SendLine(text string) {
	s.mu.Lock()
	defer s.release()
	_, _ = io.WriteString(s.w, "data: "+text+"\n\n")
}

// release ends a write, and has it flushed soon.
func (s *Stream[E]) release() {
	s.mu.Unlock()
	select {
	case s.written <- struct{}{}:
	default:
	}
}

// Close waits until all that was sent has been flushed.
func (s *Stream[E]) Close() {
	close(s.written)
	s.helpers.Wait()
	_ = s.control.SetWriteDeadline(time.Time{}) // the connection may serve another request
}

// allow gives the client time to read, in place of the server's WriteTimeout, where that can be set.
func (s *Stream[E]) allow(d time.Duration) {
	s.deadline.Lock()
	defer s.deadline.Unlock()
	if !s.parted {
		s.parted = d == parting
		_ = s.control.SetWriteDeadline(time.Now().Add(d))
	}
}

func (s *Stream[E]) flush() {
	defer close(s.closing)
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
		s.allow(patience)
		if beat {
			_, _ = io.WriteString(s.w, ":\n\n")
		}
		_ = s.control.Flush()
		s.mu.Unlock()
	}
}
