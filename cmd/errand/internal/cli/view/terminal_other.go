//go:build !windows

package view

import "os"

func enableEscapes(*os.File) bool { return true }
