package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
)

// The SDK ends a session at the first thing that it cannot decode. The readers here stand between
// it and a server, and pass on only what [messagesIn] could read.

// maxMessage has room for the largest result that a run keeps, in base64.
const maxMessage = 64 << 20

// A pull is a reader that gets its bytes from next, piece by piece.
type pull struct {
	io.Closer
	next func() ([]byte, error)
	left []byte
	err  error
}

func (p *pull) Read(to []byte) (int, error) {
	for len(p.left) == 0 && p.err == nil {
		p.left, p.err = p.next()
	}
	if len(p.left) == 0 {
		return 0, p.err
	}
	n := copy(to, p.left)
	p.left = p.left[n:]
	return n, nil
}

// A frame is a line, event or body that should be one message. Of one past maxMessage, only the ends are kept.
type frame struct {
	text []byte
	cut  bool
}

func (f *frame) Write(p []byte) (int, error) {
	const kept = 256
	f.text = append(f.text, p...)
	if f.cut || len(f.text) > maxMessage {
		f.text, f.cut = slices.Concat(f.text[:kept], f.text[len(f.text)-kept:]), true
	}
	return len(p), nil
}

func readLine(r *bufio.Reader) (line frame, err error) {
	for {
		part, err := r.ReadSlice('\n')
		_, _ = line.Write(part) // which cannot fail
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// readableLines filters a server's standard output.
func readableLines(from io.ReadCloser) io.ReadCloser {
	r := bufio.NewReaderSize(from, 64<<10)
	return &pull{Closer: from, next: func() (out []byte, err error) {
		line, err := readLine(r)
		for _, m := range messagesIn(line) {
			out = append(append(out, m.text...), '\n')
		}
		return out, err
	}}
}

// readableBody filters a response that is one message. pass has the last word on it.
func readableBody(from io.ReadCloser, pass func(message) []byte) io.ReadCloser {
	return &pull{Closer: from, next: func() ([]byte, error) {
		var body frame
		if _, err := io.Copy(&body, io.LimitReader(from, 16*maxMessage)); err != nil {
			return nil, err
		}
		for _, m := range messagesIn(body) {
			if m.Method == "" {
				return pass(m), io.EOF
			}
		}
		return pass(message{text: body.text}), io.EOF // for the SDK's error
	}}
}

// readableEvents filters an event stream. pass has the last word on each message.
func readableEvents(from io.ReadCloser, pass func(message) []byte) io.ReadCloser {
	r := bufio.NewReader(from)
	return &pull{Closer: from, next: func() ([]byte, error) {
		fields, data, err := readEvent(r)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		var out []byte
		for _, m := range messagesIn(data) {
			text := bytes.ReplaceAll(pass(m), []byte("\n"), []byte(" ")) // in JSON, either is only space
			out = slices.Concat(out, fields, []byte("data: "), text, []byte("\n\n"))
		}
		if out == nil && fields != nil { // its id is still where to resume
			out = append(fields, '\n')
		}
		return out, err
	}}
}

// readEvent returns the lines of the next event that the SDK reads, and apart from them its data.
func readEvent(r *bufio.Reader) (fields []byte, data frame, err error) {
	for err == nil {
		var line frame
		line, err = readLine(r)
		text := bytes.TrimRight(line.text, "\r\n")
		switch name, value, _ := bytes.Cut(text, []byte(":")); string(name) {
		case "data":
			_, _ = data.Write(append(value, '\n')) // which cannot fail
			data.cut = data.cut || line.cut
		case "event", "id", "retry":
			if len(fields)+len(text) < 64<<10 {
				fields = slices.Concat(fields, name, []byte(":"), value, []byte("\n"))
			}
		}
		if len(text) == 0 {
			break
		}
	}
	return fields, data, err
}
