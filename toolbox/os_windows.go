package toolbox

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

func keepOwner(*os.File, fs.FileInfo) {}

// privateFile returns a temporary file that ends when it is closed or its process dies.
func privateFile() (*os.File, error) {
	return os.OpenFile(filepath.Join(os.TempDir(), "errand-"+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}

func listFolder(f *os.File) ([]fs.DirEntry, error) { return f.ReadDir(-1) }
