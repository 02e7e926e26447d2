package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// Events reads the data of server-sent events.
type Events struct {
	R          *bufio.Reader
	data, long []byte
	err        error
}

// Next returns the next event's data, which is valid until it is called again.
// A line that is no field counts as data, since servers write bare errors into streams.
func (e *Events) Next() ([]byte, error) {
	e.data = e.data[:0]
	for e.err == nil {
		line := e.line()
		if len(line) == 0 && len(e.data) > 0 {
			break
		}
		if rest, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			line = rest
		} else if name, _, _ := bytes.Cut(line, []byte(":")); isFieldName(name) {
			continue
		}
		if len(e.data) > 0 {
			e.data = append(e.data, '\n')
		}
		e.data = append(e.data, bytes.TrimSpace(line)...)
	}
	if len(e.data) > 0 && (e.err == nil || errors.Is(e.err, io.EOF)) {
		return e.data, nil
	}
	return nil, e.err
}

func isFieldName(name []byte) bool {
	return !bytes.ContainsFunc(name, func(r rune) bool { return (r < 'a' || r > 'z') && r != '-' && r != '_' })
}

func (e *Events) line() []byte {
	line, err := e.R.ReadSlice('\n')
	if err == bufio.ErrBufferFull { //nolint:errorlint // bufio returns it bare
		e.long = append(e.long[:0], line...)
		line, err = e.R.ReadBytes('\n')
		e.long = append(e.long, line...)
		line = e.long
	}
	e.err = err
	return bytes.TrimPrefix(bytes.TrimRight(line, "\r\n"), []byte("\ufeff"))
}

// Broken describes a reply that ended, or became unreadable, before its terminal signal.
func Broken(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("the reply broke off: %w", err)
}
