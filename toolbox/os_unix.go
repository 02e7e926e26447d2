//go:build unix

package toolbox

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// keepOwner gives f the owner of the file that it replaces.
func keepOwner(f *os.File, old fs.FileInfo) error {
	stat := old.Sys().(*syscall.Stat_t)
	if err := f.Chown(int(stat.Uid), int(stat.Gid)); err != nil {
		return fs.ErrPermission
	}
	return nil
}

// replaceable reports whether a new file could stand in for f: it has no other name, and no
// attributes such as an access list. The label of SELinux is one that a new file gets too.
func replaceable(f *os.File, info fs.FileInfo) bool {
	attributes, _ := unix.Flistxattr(int(f.Fd()), nil) // the size of their names, if the file system has any
	labelled, _ := unix.Fgetxattr(int(f.Fd()), "security.selinux", nil)
	if labelled > 0 {
		attributes -= len("security.selinux\x00")
	}
	return info.Sys().(*syscall.Stat_t).Nlink == 1 && attributes <= 0
}

// tryLock reports false if another process has locked f.
func tryLock(f *os.File) bool {
	return !errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// privateFile returns a temporary file that has no name, and so ends when it is closed or its process dies.
func privateFile() (*os.File, error) {
	f, err := os.CreateTemp("", "errand-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// listFolder returns names and types. It reads through a copy of f, since package os would
// also stat every entry of a folder that was opened in a root.
func listFolder(f *os.File) ([]fs.DirEntry, error) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	plain := os.NewFile(uintptr(fd), f.Name())
	defer plain.Close()
	return plain.ReadDir(-1)
}
