package toolbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes bounds a text file, and what is saved of a command's output.
const maxFileBytes = 32 << 20

// readFile reads a regular file into buf's memory. Its errors need [failure].
func readFile(root *os.Root, name string, buf []byte) ([]byte, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a named pipe would block
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err = cmp.Or(err, regular(info)); err != nil {
		return nil, err
	}
	if info.Size() > maxFileBytes {
		return nil, fmt.Errorf("it is too large: %d bytes, and the limit is %d MiB", info.Size(), maxFileBytes>>20)
	}
	b := bytes.NewBuffer(buf[:0])
	b.Grow(int(info.Size()) + bytes.MinRead)
	_, err = b.ReadFrom(f)
	return b.Bytes(), err
}

func regular(info fs.FileInfo) error {
	switch {
	case info == nil || info.Mode().IsRegular():
		return nil
	case info.IsDir():
		return errors.New("it is a folder, not a file")
	}
	return errors.New("it is not a regular file")
}

var errBinary = errors.New("it is a binary file, not text")

// isBinary uses Git's test.
func isBinary(data []byte) bool { return bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0 }

// decodeText returns a file's text without its byte order mark, or errBinary.
func decodeText(data []byte) (_ []byte, err error) {
	if len(data) > 0 && data[0] >= 0xEF { // as every mark does; other files need no copy
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil || isBinary(data) {
		return nil, errBinary
	}
	return data, nil
}
