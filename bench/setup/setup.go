// Package setup builds the systems that the benchmarks run, into the folder bin.
package setup

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// Go builds the program in a folder, and returns its path.
func Go(dir string) (string, error) {
	program, err := filepath.Abs(filepath.Join("bin", strings.ReplaceAll(dir, "/", "-")))
	if err != nil {
		return "", err
	}
	return program, run("go", "build", "-C", dir, "-o", program, ".")
}

// Python installs the requirements of a folder, and returns the path of the interpreter that has them.
func Python(dir string) (string, error) {
	env := filepath.Join("bin", strings.ReplaceAll(dir, "/", "-"))
	if err := run("python3", "-m", "venv", env); err != nil {
		return "", err
	}
	return env + "/bin/python", run(env+"/bin/pip", "install", "-qr", dir+"/requirements.txt")
}

func run(program string, args ...string) error {
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, out)
	}
	return nil
}
