// Package httpbody reads the bodies of requests, within bounds of size and time.
package httpbody

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"
	"unicode/utf8"
)

// Patience is how long a body may take, besides a second for each minRate bytes that have come.
const Patience = 20 * time.Second

const minRate = 16 << 10

// ErrNotUTF8 is the error for a body whose text a JSON decoder would change.
var ErrNotUTF8 = errors.New("the request is not UTF-8")

// Read returns a request's body, which must be text. Past limit, the error is an [*http.MaxBytesError].
func Read(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	control, deadline := http.NewResponseController(w), time.Now().Add(Patience)
	source := http.MaxBytesReader(w, r.Body, limit)
	var body bytes.Buffer
	for {
		_ = control.SetReadDeadline(deadline) // a writer that is wrapped may have none
		_, err := io.CopyN(&body, source, minRate)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		deadline = deadline.Add(time.Second)
	}
	_ = control.SetReadDeadline(time.Time{}) // or it would end a long response
	if !utf8.Valid(body.Bytes()) {
		return nil, ErrNotUTF8
	}
	return body.Bytes(), nil
}

// Status returns the HTTP status for an error of [Read].
func Status(err error) int {
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusBadRequest
}

// Handler reads the body of each POST before next is given it.
func Handler(next http.Handler, limit int64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			body, err := Read(w, r, limit)
			if err != nil {
				http.Error(w, "the request could not be read: "+err.Error(), Status(err))
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		next.ServeHTTP(w, r)
	})
}
