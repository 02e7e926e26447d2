package process

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// mounts are the file system of a jail.
type mounts struct {
	places       map[string]Access // by real path
	placeholders []*os.File
}

// resolve returns a path without links, or "" if nothing is there.
func resolve(path string) string {
	real, _ := filepath.EvalSymlinks(path)
	return real
}

// access returns what a command can do at a real path, by the places so far.
func (m *mounts) access(path string) Access {
	for {
		if access, ok := m.places[path]; ok {
			return access
		}
		if path == "/" {
			return Readable
		}
		path = filepath.Dir(path)
	}
}

func (m *mounts) plan(places []Place) error {
	// First the writable places alone, to learn which links a command could have made.
	for _, p := range places {
		if real := resolve(p.Path); p.Access == Writable && real != "" {
			m.places[real] = Writable
		}
	}
	for _, p := range places {
		if p.Access == Hidden || p.Access == Scratch {
			continue
		}
		if link := m.replaceableLink(p.Path, 0); link != "" {
			return fmt.Errorf("%s is a link, which a command could replace: use the path that it leads to", link)
		}
	}
	clear(m.places)
	for _, p := range places {
		if err := m.add(p); err != nil {
			return err
		}
	}
	for path, access := range maps.Clone(m.places) {
		if access == Guarded || access == Hidden {
			m.settle(path, access)
		}
	}
	// A folder that is a mount cannot be renamed, to put something else at a path below it.
	for path := range maps.Clone(m.places) {
		for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
			if m.access(dir) == Writable {
				m.places[dir] = Writable
			}
		}
	}
	return nil
}

// settle drops a place that the one around it already keeps from commands.
func (m *mounts) settle(path string, access Access) {
	around := m.access(filepath.Dir(path))
	if around == Hidden || around == Scratch || access == Guarded && around != Writable {
		delete(m.places, path)
	}
}

// replaceableLink returns a link on the way to a path that is in a writable folder, or "".
func (m *mounts) replaceableLink(path string, followed int) string {
	for ; path != "/" && followed < 40; path = filepath.Dir(path) {
		target, err := os.Readlink(path)
		dir := resolve(filepath.Dir(path))
		if err != nil || dir == "" {
			continue
		}
		if m.access(dir) == Writable {
			return path
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		if link := m.replaceableLink(target, followed+1); link != "" {
			return link
		}
	}
	return ""
}

func (m *mounts) add(p Place) error {
	switch p.Access {
	case Writable:
		if resolve(p.Path) == "" {
			if err := os.MkdirAll(p.Path, 0o777); err != nil {
				return err
			}
		}
	case Reserved:
		p.Access = Guarded
		if err := m.reserve(p.Path); err != nil {
			return err
		}
	}
	real := resolve(p.Path)
	switch was, named := m.places[real]; {
	case real == "", real == "/" && p.Access != Writable, named && was == Hidden && p.Access == Guarded:
	case named && p.Access == Guarded && was != Guarded && was != Scratch:
		m.places[real] = Readable // it stays in sight, whatever is around it
	case p.Access == Hidden && real == os.DevNull: // as a history file often is
	default:
		m.places[real] = p.Access
	}
	return nil
}

// placeholderMode marks an empty folder as one that was made only to be mounted over.
const placeholderMode = fs.ModeDir | fs.ModeSticky | 0o700

// reserve puts an empty folder at a path that has nothing. Each jail that uses it holds a
// shared lock, in whichever process, and the last one removes it.
func (m *mounts) reserve(path string) error {
	for {
		err := os.Mkdir(path, placeholderMode)
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, unix.EROFS) {
			return err
		}
		info, statErr := os.Lstat(path)
		if statErr != nil && (err == nil || errors.Is(err, fs.ErrExist)) {
			continue // another jail has just removed it
		} else if statErr != nil || info.Mode()&^fs.ModeSetgid != placeholderMode {
			return nil
		}
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if err := unix.Flock(int(f.Fd()), unix.LOCK_SH); err != nil && !errors.Is(err, unix.EINTR) {
			f.Close()
			return err
		} else if err == nil && stillAt(f) {
			m.placeholders = append(m.placeholders, f)
			return nil
		}
		f.Close()
	}
}

func stillAt(f *os.File) bool {
	opened, _ := f.Stat()
	named, err := os.Lstat(f.Name())
	return err == nil && os.SameFile(opened, named)
}

func (m *mounts) release() {
	for _, f := range m.placeholders {
		if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && stillAt(f) {
			_ = unix.Rmdir(f.Name()) // unless somebody has put it to use
		}
		f.Close()
	}
}

// options returns bubblewrap's options, with each folder before what is in it.
func (m *mounts) options() []string {
	options := []string{"--ro-bind", "/", "/"}
	last := []string{"--dev", "/dev", "--proc", "/proc"}
	for _, path := range slices.Sorted(maps.Keys(m.places)) {
		switch access := m.places[path]; {
		case access == Writable:
			options = append(options, "--bind", path, path)
		case access == Scratch:
			options = append(options, "--tmpfs", path)
		case access != Hidden:
			options = append(options, "--ro-bind", path, path)
		case isFolder(path):
			options = append(options, "--tmpfs", path)
			last = append(last, "--remount-ro", path)
		default:
			options = append(options, "--ro-bind", os.DevNull, path) // where a device cannot be opened
		}
	}
	return append(options, last...)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// environment returns the variables that lead programs to where they can write.
func (m *mounts) environment() map[string]string {
	env := map[string]string{"TMPDIR": "/tmp", "TMP": "/tmp", "TEMP": "/tmp"}
	if cache := resolve(filepath.Join(os.Getenv("HOME"), ".cache")); cache == "" {
		env["XDG_CACHE_HOME"] = "/tmp/.cache"
	}
	if len(m.placeholders) > 0 {
		env["GOFLAGS"] = "-buildvcs=false" // or go build takes an empty .git for a broken repository
	}
	return env
}
