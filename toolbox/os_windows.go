package toolbox

import (
	"io/fs"
	"os"
)

func keepOwner(*os.File, fs.FileInfo) {}

func listFolder(f *os.File) ([]fs.DirEntry, error) { return f.ReadDir(-1) }
