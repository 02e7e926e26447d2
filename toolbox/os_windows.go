package toolbox

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

func keepOwner(*os.File, fs.FileInfo) error { return nil }

// replaceable is false, since a new file would lose the old one's access list and streams.
func replaceable(*os.File, fs.FileInfo) bool { return false }

// tryLock reports false if another process has locked f. It locks a byte far past the end, which keeps no reader out.
func tryLock(f *os.File) bool {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, &windows.Overlapped{OffsetHigh: 1 << 30})
	return !errors.Is(err, windows.ERROR_LOCK_VIOLATION)
}

// privateFile returns a temporary file that ends when it is closed or its process dies.
func privateFile() (*os.File, error) {
	return os.OpenFile(filepath.Join(os.TempDir(), "errand-"+rand.Text()),
		os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}

func listFolder(f *os.File) ([]fs.DirEntry, error) { return f.ReadDir(-1) }
