package process

import (
	"encoding/binary"
	"fmt"
	"runtime"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// socketFilter returns a seccomp program that refuses the sockets which a network namespace does not hold
// in: those to a virtual machine's host and, unless local is set, those to a file.
// It refuses the kernel's keyrings too.
func socketFilter(local bool) ([]byte, error) {
	architecture, ok := architectures[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("it needs amd64 or arm64, not %s", runtime.GOARCH)
	}
	const number, arch, firstArg, secondArg = 0, 4, 16, 24 // in struct seccomp_data
	const x32, typeBits = 0x40000000, 0xf
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	refuse := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	localVerdict := refuse
	if local {
		localVerdict = allow
	}
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	// when skips the next n instructions unless the loaded value is the given one.
	when := func(value uint32, n uint8) bpf.Instruction {
		return bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: n}
	}
	program, err := bpf.Assemble([]bpf.Instruction{
		load(arch), bpf.JumpIf{Cond: bpf.JumpEqual, Val: architecture, SkipTrue: 1}, refuse,
		load(number), bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: x32, SkipFalse: 1}, refuse,
		when(unix.SYS_IO_URING_SETUP, 1), refuse, // which can make sockets
		when(unix.SYS_KEYCTL, 1), refuse,
		when(unix.SYS_ADD_KEY, 1), refuse,
		when(unix.SYS_REQUEST_KEY, 1), refuse,

		when(unix.SYS_SOCKET, 10), load(firstArg),
		when(unix.AF_INET, 1), allow,
		when(unix.AF_INET6, 1), allow,
		when(unix.AF_NETLINK, 1), allow,
		when(unix.AF_UNIX, 1), localVerdict,
		refuse,

		// A pair of datagram sockets could still send to a file.
		when(unix.SYS_SOCKETPAIR, 7), load(secondArg), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: typeBits},
		when(unix.SOCK_STREAM, 1), allow,
		when(unix.SOCK_SEQPACKET, 1), allow,
		localVerdict,

		allow,
	})
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, program)
}
