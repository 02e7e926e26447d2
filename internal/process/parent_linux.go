package process

import "syscall"

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// sweepScript kills what has left the group: whatever is in its session, or has its mark in the
// environment. It goes round again for processes that were started meanwhile.
const sweepScript = `
for round in 1 2 3 4 5 6 7 8; do
	found=$(grep -lsaE -e "^[0-9]+ \(.*\) [^Z] [0-9]+ [0-9]+ $group [^)]*\$" /proc/[0-9]*/stat
		grep -lsaF -e "$mark" /proc/[0-9]*/environ)
	[ -n "$found" ] || break
	for file in $found; do
		file=${file#/proc/}
		kill -s KILL "${file%/*}"
	done
done`
