package bedrock

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/aws/smithy-go/eventstream"

	"github.com/errand-go/errand/provider/internal/wire"
)

// A frame is a prelude (its length, that of its headers, and their checksum), headers, a payload and a
// checksum of it all.
const preludeSize, checksumSize = 12, 4

// frames reads an event stream. Decoding a frame's headers costs more than all else that is done
// with a delta, so a frame that repeats those of the one before takes them from it.
type frames struct {
	r       *bufio.Reader
	encoded []byte
	headers eventstream.Headers
}

// next returns a frame whose payload is valid until it is called again.
func (f *frames) next() (eventstream.Message, error) {
	frame, err := f.peek()
	if err != nil {
		return eventstream.Message{}, err
	}
	headers, payload := split(frame)
	if len(headers) > 0 && bytes.Equal(headers, f.encoded) {
		_, err := f.r.Discard(len(frame))
		return eventstream.Message{Headers: f.headers, Payload: payload}, err
	}
	f.encoded = append(f.encoded[:0], headers...)
	m, err := eventstream.NewDecoder().Decode(f.r, nil)
	f.headers = m.Headers
	return m, err
}

// peek returns the next frame without reading past it, or nil if it does not fit the reader's buffer.
func (f *frames) peek() ([]byte, error) {
	prelude, err := f.r.Peek(preludeSize)
	if err != nil {
		return nil, err
	}
	if size := binary.BigEndian.Uint32(prelude); intact(prelude) && int64(size) <= int64(f.r.Size()) {
		return f.r.Peek(int(size))
	}
	return nil, nil
}

// split returns nothing unless the frame is sound. It is for the decoder to say what is wrong.
func split(frame []byte) (headers, payload []byte) {
	if len(frame) < preludeSize+checksumSize || !intact(frame) {
		return nil, nil
	}
	size, body := binary.BigEndian.Uint32(frame[4:]), frame[preludeSize:len(frame)-checksumSize]
	if int64(size) > int64(len(body)) {
		return nil, nil
	}
	return body[:size], body[size:]
}

// intact reports whether data ends in the checksum of the rest.
func intact(data []byte) bool {
	end := len(data) - checksumSize
	return crc32.ChecksumIEEE(data[:end]) == binary.BigEndian.Uint32(data[end:])
}

func failureIn(frame eventstream.Message) *wire.Failure {
	var f *wire.Failure
	if name := frame.Headers.Get(":exception-type"); name != nil {
		f = wire.ParseFailure(frame.Payload)
		f.Type = name.String()
	} else if name := frame.Headers.Get(":error-code"); name != nil {
		f = wire.ParseFailure(fmt.Append(nil, cmp.Or(frame.Headers.Get(":error-message"), name)))
		f.Type = name.String()
	}
	return f
}
