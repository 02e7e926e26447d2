package process

import (
	"os"
	"path/filepath"
	"sync"
)

// Limits say what a command in a [Jail] can reach. It can read whatever they do not name.
type Limits struct {
	// Places are absolute. The longest that holds a file decides, and of equal ones the last.
	Places           []Place
	Network, Sockets bool
}

// A Place is a file, or a folder with all that is in it.
type Place struct {
	Path   string
	Access Access
}

// An Access is what a command can do with a place.
type Access int

// The kinds of access. Unless one says otherwise, it does nothing for a place that is missing.
const (
	Readable Access = iota
	Writable        // made as a folder if it is missing
	Scratch         // an empty folder of the command's own stands in for it
	Hidden
	Guarded  // it cannot be changed or replaced, and is no easier to read than it was
	Reserved // it is Guarded, and cannot be made if it is missing
)

// stores are the paths of the SQLite files that no jail of this process shows.
var stores sync.Map

// HideStore hides a SQLite store, with the files beside it, from every jail of this process.
func HideStore(path string) {
	if path, err := filepath.Abs(path); err == nil {
		stores.Store(path, true)
	}
}

func storePlaces() (places []Place) {
	for key := range stores.Range {
		named := key.(string)
		path, err := filepath.EvalSymlinks(named)
		if err != nil {
			continue
		}
		places = append(places, Place{named, Guarded})
		for _, ending := range []string{"", "-wal", "-shm", "-journal", "-owners"} {
			places = append(places, Place{path + ending, Hidden})
		}
		// SQLite would play back a journal that a command had made. It ignores an empty one.
		if f, err := os.OpenFile(path+"-journal", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
			f.Close()
		}
		_ = os.Mkdir(path+"-owners", 0o700) // what fails here would fail for a command too
	}
	return places
}
