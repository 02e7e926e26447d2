package replay

import (
	jsonv1 "encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

const (
	fileVersion  = 1
	maxFileBytes = 1 << 30
	fileNote     = "This holds real prompts, results and errors."
)

// A file is a recording as it is written.
type file struct {
	Version int       `json:"errand_recording"`
	Note    string    `json:"note,omitempty"`
	Masks   []string  `json:"redacted,omitempty"`
	Turns   [][]entry `json:"turns"`
}

// An entry is an event without what would only be noise in a diff: it has a number only if it is a step,
// and a time only if that is a new one.
type entry struct {
	Seq  int       `json:"seq,omitzero"`
	Time time.Time `json:"time,omitzero"`
	journal.Event
}

func (r *Recording) file() *file {
	f := &file{Version: fileVersion, Note: fileNote, Masks: r.masks}
	for _, events := range r.turns {
		entries := make([]entry, len(events))
		for i := range events {
			e := &events[i]
			entries[i].Event = *e
			if machine.IsStep(e) {
				entries[i].Seq = e.Seq
			}
			if i == 0 || !e.Time.Equal(events[i-1].Time) {
				entries[i].Time = e.Time
			}
		}
		f.Turns = append(f.Turns, entries)
	}
	return f
}

func (f *file) recording() (*Recording, error) {
	r := &Recording{masks: f.Masks}
	for _, entries := range f.Turns {
		events := make([]journal.Event, len(entries))
		var now time.Time
		for i := range entries {
			en := &entries[i]
			if !en.Time.IsZero() {
				now = en.Time
			}
			if en.Seq != 0 && en.Seq != i+1 {
				return nil, fmt.Errorf("%w: events were added or removed before step %d", journal.ErrDamaged, en.Seq)
			}
			events[i] = en.Event
			events[i].Seq, events[i].Time = i+1, now
		}
		r.turns = append(r.turns, events)
	}
	return r, r.check()
}

var (
	writing = json.JoinOptions(journal.Format(), jsontext.WithIndent(" "), json.Deterministic(true),
		json.WithMarshalers(json.MarshalToFunc(writeLines)))
	reading = json.JoinOptions(journal.Format(),
		json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFromFunc(readLines), json.UnmarshalFromFunc(readRaw))))
)

// writeLines writes a text of several lines as an array of them, so that a diff shows which has changed.
func writeLines(enc *jsontext.Encoder, text string) error {
	if !strings.Contains(text, "\n") || atName(enc) {
		return enc.WriteToken(jsontext.String(text))
	}
	return json.MarshalEncode(enc, strings.Split(text, "\n"))
}

// atName reports whether the next token is the name of an object's member.
func atName(enc *jsontext.Encoder) bool {
	kind, tokens := enc.StackIndex(enc.StackDepth())
	return kind == '{' && tokens%2 == 0
}

func readLines(dec *jsontext.Decoder, text *string) error {
	if dec.PeekKind() != '[' {
		return errors.ErrUnsupported // which has it read as usual
	}
	var lines []string
	err := json.UnmarshalDecode(dec, &lines)
	*text = strings.Join(lines, "\n")
	return err
}

// readRaw takes the indentation out of arguments and schemas again.
func readRaw(dec *jsontext.Decoder, raw *jsonv1.RawMessage) error {
	value, err := dec.ReadValue()
	if err != nil {
		return err
	}
	value = value.Clone()
	err = value.Compact()
	*raw = jsonv1.RawMessage(value)
	return err
}

// WriteTo writes the recording as indented JSON.
func (r *Recording) WriteTo(w io.Writer) (int64, error) {
	data, err := json.Marshal(r.file(), writing)
	if err != nil {
		return 0, err
	}
	n, err := w.Write(append(data, '\n'))
	return int64(n), err
}

// WriteFile writes the recording to a file that only its user can read, and replaces any other whole or not at all.
func (r *Recording) WriteFile(name string) error {
	f, err := os.CreateTemp(filepath.Dir(name), ".recording-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name()) // which is gone if all went well
	_, err = r.WriteTo(f)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), name)
}

// Read reads what [Recording.WriteTo] wrote, up to 1 GiB. If that is no sound recording, the error
// wraps [journal.ErrDamaged] or [journal.ErrNewer].
func Read(r io.Reader) (*Recording, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, errors.New("the recording is over the limit of 1 GiB")
	}
	var f file
	err = json.Unmarshal(data, &f, reading) // the version comes first, and is read whatever follows
	switch {
	case f.Version > fileVersion:
		return nil, fmt.Errorf("%w: the recording's format is %d, and this one reads up to %d",
			journal.ErrNewer, f.Version, fileVersion)
	case f.Version < 1:
		return nil, fmt.Errorf(`%w: it is no recording, as "errand export" writes them`, journal.ErrDamaged)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", journal.ErrDamaged, err)
	}
	rec, err := f.recording()
	if err != nil {
		return nil, err
	}
	return rec, nil
}

// ReadFile is [Read] for a file.
func ReadFile(name string) (*Recording, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return r, nil
}
