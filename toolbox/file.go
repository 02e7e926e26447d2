package toolbox

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes bounds a text file, and what is saved of a command's output.
const maxFileBytes = 32 << 20

// openFile opens a regular file that is not too large. Its errors need [failure].
func openFile(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a named pipe would block
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err = cmp.Or(err, regular(info)); err == nil && info.Size() > maxFileBytes {
		err = tooLarge(info)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

func tooLarge(info fs.FileInfo) error {
	return fmt.Errorf("it is too large: %d bytes, and the limit is %d MiB", info.Size(), maxFileBytes>>20)
}

// searching holds a value for each call that reads whole files. More would take memory, and be no faster.
var searching = make(chan struct{}, 2)

// awaitTurn waits until a call may read whole files. It then has to call done.
func awaitTurn(ctx context.Context) (done func(), err error) {
	select {
	case searching <- struct{}{}:
		return func() { <-searching }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// readFile reads a file into buf's memory. Its errors need [failure].
func readFile(root *os.Root, name string, buf []byte) ([]byte, error) {
	f, info, err := openFile(root, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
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
		return errFolder
	}
	return errors.New("it is not a regular file")
}

var (
	errFolder = errors.New("it is a folder, not a file")
	errBinary = errors.New("it is a binary file, not text")
)

// isBinary uses Git's test.
func isBinary(data []byte) bool { return bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0 }

// textReader is [decodeText] for a file that is not read whole.
func textReader(f io.Reader) (*bufio.Reader, error) {
	r := bufio.NewReaderSize(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), 32<<10)
	if start, _ := r.Peek(r.Size()); isBinary(start) { // an error comes again with the next read
		return nil, errBinary
	}
	return r, nil
}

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
