package errand

import (
	"bytes"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Bounds on what one tool remembers.
const (
	maxShapes    = 64
	maxShapeSize = 512
)

// shapes remembers which shapes of arguments a schema has accepted, which spares most calls
// the validator. A shape is the JSON with the content of its strings and whole numbers taken out.
//
// That is sound only for a schema made from a Go type into which the arguments are then decoded:
// it says nothing of values but the range of an integer, which decoding checks too.
// A nil *shapes remembers nothing.
type shapes struct {
	mu    sync.RWMutex
	known map[string]bool
}

func (s *shapes) has(args []byte) bool {
	if s == nil {
		return false
	}
	shape := shapeOf(make([]byte, 0, 128), args)
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.known[string(shape)]
}

func (s *shapes) add(args []byte) {
	if s == nil {
		return
	}
	shape := shapeOf(nil, args)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[string]bool{}
	}
	if shape != nil && len(s.known) < maxShapes {
		s.known[string(shape)] = true
	}
}

type shapeReader struct {
	source bytes.Buffer
	tokens jsontext.Decoder
}

var shapeReaders = sync.Pool{New: func() any { return new(shapeReader) }}

// shapeOf appends the shape of one JSON value, or returns nil if it is malformed or too large.
func shapeOf(shape, value []byte) []byte {
	r := shapeReaders.Get().(*shapeReader)
	defer shapeReaders.Put(r)
	r.source = *bytes.NewBuffer(value)
	r.tokens.Reset(&r.source, repeatsAllowed)
	for from := int64(0); len(shape) < maxShapeSize; {
		token, err := r.tokens.ReadToken()
		if err == io.EOF { //nolint:errorlint // never wrapped
			return shape
		} else if err != nil {
			return nil
		}
		kind, text := token.Kind(), value[from:r.tokens.InputOffset()]
		from += int64(len(text))
		within, n := r.tokens.StackIndex(r.tokens.StackDepth())
		isName := within == '{' && n%2 == 1
		if shape = append(shape, byte(kind)); isName || kind == '0' && bytes.ContainsAny(text, ".eE") {
			shape = append(append(shape, text...), 0)
		}
	}
	return nil
}

// Names are part of a shape, so one that repeats a name is never among those that have passed.
var repeatsAllowed = jsontext.AllowDuplicateNames(true)
