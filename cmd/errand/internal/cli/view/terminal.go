package view

import (
	"os"

	"golang.org/x/term"
)

// IsTerminal reports whether a file is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// canDraw reports whether a file is a terminal that obeys escape sequences.
func canDraw(f *os.File) bool {
	return IsTerminal(f) && os.Getenv("TERM") != "dumb" && enableEscapes(f)
}

func wantsColour(f *os.File) bool { return os.Getenv("NO_COLOR") == "" && canDraw(f) }

func size(f *os.File) (width, height int) {
	width, height, err := term.GetSize(int(f.Fd()))
	if err != nil || width == 0 || height == 0 {
		return 80, 24
	}
	return max(width, 10), max(height, 4)
}
