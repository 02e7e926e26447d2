package wire

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A Span is a JSON value that knows where in its event it stood.
type Span struct {
	Value jsontext.Value
	end   int
}

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (s *Span) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	v, err := dec.ReadValue()
	s.Value, s.end = v.Clone(), int(dec.InputOffset())
	return err
}

// A Template saves decoding the envelope of every delta. Most events of a stream repeat the
// one before, byte for byte, but for their text and some padding or a counter.
type Template struct {
	event []byte
	holes []hole
	text  []byte
}

type hole struct {
	start, end int
	isText     bool
}

// Learn remembers an event whose only effect was to add text. Those that differ from it
// only in text and in the ignored values will match.
func (t *Template) Learn(event []byte, text Span, ignored ...Span) {
	t.Forget()
	if text.Value.Kind() != '"' {
		return
	}
	t.event = append(t.event[:0], event...)
	t.holes = append(t.holes, hole{text.end - len(text.Value), text.end, true})
	for _, s := range ignored {
		if len(s.Value) > 0 {
			t.holes = append(t.holes, hole{s.end - len(s.Value), s.end, false})
		}
	}
	slices.SortFunc(t.holes, func(a, b hole) int { return cmp.Compare(a.start, b.start) })
}

// Forget makes no event match.
func (t *Template) Forget() { t.holes = t.holes[:0] }

// Match returns the text of an event that is like the one learnt.
func (t *Template) Match(event []byte) (text string, ok bool) {
	if len(t.holes) == 0 {
		return "", false
	}
	if event, ok = bytes.CutPrefix(event, t.event[:t.holes[0].start]); !ok {
		return "", false
	}
	for i, h := range t.holes {
		var value []byte
		if i+1 < len(t.holes) {
			value, event, ok = bytes.Cut(event, t.event[h.end:t.holes[i+1].start])
		} else {
			value, ok = bytes.CutSuffix(event, t.event[h.end:])
		}
		if ok && h.isText {
			var err error
			t.text, err = jsontext.AppendUnquote(t.text[:0], value)
			ok = err == nil
		} else if ok {
			ok = jsontext.Value(value).IsValid()
		}
		if !ok {
			return "", false
		}
	}
	return string(t.text), true
}
