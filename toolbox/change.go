package toolbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// lockPatience is how long a change waits for another process to finish with its file.
const lockPatience = 30 * time.Second

// changing keeps this process's changes apart, also on file systems that have no locks.
var changing sync.Mutex

// changeFile gives a file the content that change makes of its old one, while no other errand
// process can. It writes through links. If whole is set the new content replaces all of the old,
// which is then nil for a file that does not exist, and only the beginning of one that is too large.
func changeFile(
	ctx context.Context, root *os.Root, name string, whole bool, change func(old []byte) ([]byte, error),
) error {
	changing.Lock()
	defer changing.Unlock()
	f, info, err := openLocked(ctx, root, name)
	if whole && errors.Is(err, fs.ErrNotExist) {
		content, err := change(nil)
		if err != nil {
			return err
		}
		return replace(root, name, content, nil)
	} else if err != nil {
		return err
	}
	defer f.Close()
	if info.Size() > maxFileBytes && !whole {
		return tooLarge(info)
	}
	old, err := io.ReadAll(io.LimitReader(f, maxFileBytes))
	if err != nil {
		return err
	}
	content, err := change(old)
	if err != nil {
		return err
	}
	if !replaceable(f, info) {
		return overwrite(f, old, info.Size(), content)
	}
	err = replace(root, name, content, info)
	if errors.Is(err, fs.ErrPermission) { // to write in its folder, or to give the new file its owner
		return overwrite(f, old, info.Size(), content)
	}
	return err
}

// openLocked opens a file for writing, and locks it until it is closed. The caller holds [changing].
func openLocked(ctx context.Context, root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	for giveUp := time.Now().Add(lockPatience); time.Now().Before(giveUp); {
		info, err := root.Stat(name)
		if err = cmp.Or(err, regular(info), ctx.Err()); err != nil {
			return nil, nil, err
		}
		if info.Mode().Perm()&0o200 == 0 {
			return nil, nil, errors.New("it is read-only")
		}
		f, err := root.OpenFile(name, os.O_RDWR|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, nil, err
		}
		if tryLock(f) {
			// Whoever had the lock may have put another file in this one's place.
			opened, _ := f.Stat()
			if named, err := root.Stat(name); err == nil && os.SameFile(opened, named) {
				return f, opened, nil
			}
		}
		f.Close()
		changing.Unlock() // other files need not wait for this one
		time.Sleep(time.Millisecond)
		changing.Lock()
	}
	return nil, nil, errors.New("another process keeps it locked")
}

// overwrite changes a file where it is, and puts the old content back if that fails.
func overwrite(f *os.File, old []byte, oldSize int64, content []byte) error {
	write := func(data []byte, size int64) error {
		if _, err := f.WriteAt(data, 0); err != nil {
			return err
		}
		return cmp.Or(f.Truncate(size), f.Sync())
	}
	err := write(content, int64(len(content)))
	if err != nil {
		_ = write(old, oldSize) // nothing more can be done
	}
	return err
}

// replace puts a new file in place of the old one, which is nil if there is none, all at once.
func replace(root *os.Root, name string, content []byte, old fs.FileInfo) error {
	dir, _ := path.Split(name)
	for range 8 { // Stat has refused a longer chain
		target, err := root.Readlink(name)
		if err != nil {
			break
		}
		name = dir + filepath.ToSlash(target) // not cleaned, since dir may hold links too
		dir, _ = path.Split(name)
	}
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	temp := dir + ".errand-" + rand.Text()
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err == nil && old != nil {
		err = cmp.Or(keepOwner(f, old), f.Chmod(old.Mode())) // whatever the umask
	}
	if err = cmp.Or(err, f.Sync(), f.Close()); err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp)
	}
	return err
}
