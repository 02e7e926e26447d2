// Package statedir finds the folder in which errand keeps a user's runs and logins.
package statedir

import (
	"os"
	"path/filepath"
	"runtime"
)

// Path returns the path of a file or folder there. It makes nothing.
func Path(name string) (string, error) {
	folder, err := userFolder()
	return filepath.Join(folder, "errand", name), err
}

func userFolder() (string, error) {
	switch folder := os.Getenv("XDG_STATE_HOME"); {
	case filepath.IsAbs(folder):
		return folder, nil
	case runtime.GOOS == "darwin":
		return os.UserConfigDir() // Library/Application Support
	case runtime.GOOS == "windows":
		return os.UserCacheDir() // %LocalAppData%
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
