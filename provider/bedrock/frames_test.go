package bedrock

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"reflect"
	"strings"
	"testing"

	"github.com/aws/smithy-go/eventstream"
)

func encoded(t testing.TB, kind, payload string) []byte {
	var out bytes.Buffer
	m := eventstream.Message{Payload: []byte(payload)}
	if kind != "" {
		m.Headers.Set(":event-type", eventstream.StringValue(kind))
	}
	if err := eventstream.NewEncoder().Encode(&out, m); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// sealed gives a frame the right checksums, whatever its lengths say.
func sealed(frame []byte) []byte {
	if end := len(frame) - checksumSize; end >= preludeSize {
		binary.BigEndian.PutUint32(frame[8:], crc32.ChecksumIEEE(frame[:8]))
		binary.BigEndian.PutUint32(frame[end:], crc32.ChecksumIEEE(frame[:end]))
	}
	return frame
}

func FuzzFramesAreReadAsTheSDKReadsThem(f *testing.F) {
	delta := encoded(f, "delta", "text")
	for _, frame := range [][]byte{
		delta, encoded(f, "delta", ""), encoded(f, "delta", strings.Repeat("long", 100)), encoded(f, "other", "text"),
		encoded(f, "", ""),
	} {
		f.Add(frame, false)
	}
	for i := range delta {
		changed := bytes.Clone(delta)
		changed[i] ^= 0x20
		f.Add(changed, false)
		f.Add(changed, true)
		f.Add(delta[:i], false)
	}
	f.Fuzz(func(t *testing.T, frame []byte, seal bool) {
		if seal {
			frame = sealed(bytes.Clone(frame))
		}
		data := bytes.Join([][]byte{delta, frame, frame, delta, delta}, nil)
		ours, theirs := frames{r: bufio.NewReaderSize(bytes.NewReader(data), 128)}, bytes.NewReader(data)
		for i := 0; ; i++ {
			got, err := ours.next()
			want, wantErr := eventstream.NewDecoder().Decode(theirs, nil)
			if err != nil && wantErr != nil {
				return
			}
			if err != nil || wantErr != nil || !bytes.Equal(got.Payload, want.Payload) ||
				!reflect.DeepEqual(got.Headers, want.Headers) {
				t.Fatalf("frame %d is %v, %v; want %v, %v", i, got, err, want, wantErr)
			}
		}
	})
}
