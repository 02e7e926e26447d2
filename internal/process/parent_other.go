//go:build unix && !linux

package process

import "syscall"

func dieWithParent(*syscall.SysProcAttr) {}

// Only Linux shows which processes have left the group.
const sweepScript = ""
