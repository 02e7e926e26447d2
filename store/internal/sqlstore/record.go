package sqlstore

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/errand-go/errand/journal"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A record is JSON with its checksum.
type record struct {
	checksum int64
	data     []byte
}

func seal[T any](v T) (record, error) {
	data, err := json.Marshal(v, journal.Format())
	if len(data) > maxRecord {
		return record{}, fmt.Errorf("cannot store %d MiB at once: the limit is %d MiB", len(data)>>20, maxRecord>>20)
	}
	return record{int64(crc32.Checksum(data, castagnoli)), data}, err
}

func (r record) verify() error {
	if r.checksum != int64(crc32.Checksum(r.data, castagnoli)) {
		return errors.New("wrong checksum")
	}
	return nil
}

func unseal[T any](r record, v *T) error {
	if err := r.verify(); err != nil {
		return err
	}
	return json.Unmarshal(r.data, v, journal.Format())
}

// digest stands for text of any length in an index.
func digest(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:16]
}

func labelDigest(key, value string) []byte {
	return digest(fmt.Sprintf("%d:%s%s", len(key), key, value))
}

// nanos returns a time as the tables hold it. One that is centuries away gives the nearest that they can.
func nanos(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

// scan reads a row. It fails only if a column holds a value of the wrong type.
func scan(row Row, columns ...any) error {
	if err := row.Scan(columns...); err != nil {
		return fmt.Errorf("%w: %w", journal.ErrDamaged, err)
	}
	return nil
}

func damaged(run, format string, args ...any) error {
	return fmt.Errorf("%w: run %q: %w", journal.ErrDamaged, run, fmt.Errorf(format, args...))
}

func refusal(reason error, run string) error { return fmt.Errorf("%w: %q", reason, run) }
