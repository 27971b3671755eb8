package sandbox

import (
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// auditArch is seccomp's name for this processor, or 0 where the filter has not been written for it.
// All of these are little-endian, and have one system call for each operation on a socket.
var auditArch = map[string]uint32{
	"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64, "arm": unix.AUDIT_ARCH_ARM, "riscv64": unix.AUDIT_ARCH_RISCV64,
}[runtime.GOARCH]

// refusal makes a system call fail if one of its arguments passes a test.
type refusal struct {
	call     uint32
	argument uint32
	test     bpf.JumpTest
	value    uint32
	errno    unix.Errno
}

func always(call uint32, errno unix.Errno) refusal {
	return refusal{call, 0, bpf.JumpGreaterOrEqual, 0, errno}
}

const ipprotoSMC = 256

// refusals close what Landlock leaves open.
var refusals = []refusal{
	// Ways to a TCP port that its check of connect does not see. Each fails as on a kernel without it.
	{unix.SYS_SOCKET, 0, bpf.JumpEqual, unix.AF_SMC, unix.EAFNOSUPPORT},
	{unix.SYS_SOCKET, 2, bpf.JumpEqual, ipprotoSMC, unix.EPROTONOSUPPORT},
	{unix.SYS_SOCKET, 2, bpf.JumpEqual, unix.IPPROTO_MPTCP, unix.EPROTONOSUPPORT},
	{unix.SYS_SENDTO, 3, bpf.JumpBitsSet, unix.MSG_FASTOPEN, unix.EOPNOTSUPP},
	{unix.SYS_SENDMSG, 2, bpf.JumpBitsSet, unix.MSG_FASTOPEN, unix.EOPNOTSUPP},
	{unix.SYS_SENDMMSG, 3, bpf.JumpBitsSet, unix.MSG_FASTOPEN, unix.EOPNOTSUPP},
	always(unix.SYS_IO_URING_SETUP, unix.ENOSYS),
	// Leaving the process group, which is what the host measures and kills.
	always(unix.SYS_SETSID, unix.EPERM),
	always(unix.SYS_SETPGID, unix.EPERM),
	// Lowering another process's limits, which can end it as surely as a signal.
	{unix.SYS_PRLIMIT64, 0, bpf.JumpNotEqual, 0, unix.EPERM},
}

func filterProgram() []bpf.Instruction {
	// Offsets in struct seccomp_data.
	const callAt, archAt, argumentsAt = 0, 4, 16
	// From here on, amd64 numbers the calls of x32 programs.
	const firstForeignCall = 0x4000_0000
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	fail := func(errno unix.Errno) bpf.Instruction {
		return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}

	// Calls under another architecture's numbers would get past the refusals.
	program := []bpf.Instruction{
		load(archAt), bpf.JumpIf{Cond: bpf.JumpEqual, Val: auditArch, SkipTrue: 1}, fail(unix.ENOSYS),
		load(callAt), bpf.JumpIf{Cond: bpf.JumpLessThan, Val: firstForeignCall, SkipTrue: 1}, fail(unix.ENOSYS),
	}
	for _, r := range refusals {
		program = append(program,
			load(callAt), bpf.JumpIf{Cond: bpf.JumpEqual, Val: r.call, SkipFalse: 3},
			load(argumentsAt+8*r.argument), bpf.JumpIf{Cond: r.test, Val: r.value, SkipFalse: 1},
			fail(r.errno))
	}
	return append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW})
}

// filterSystemCalls binds the calling thread, and all that it starts, to the refusals.
func filterSystemCalls() error {
	if auditArch == 0 {
		return nil
	}
	assembled, err := bpf.Assemble(filterProgram())
	if err != nil {
		return err
	}
	filter := make([]unix.SockFilter, len(assembled))
	for i, step := range assembled {
		filter[i] = unix.SockFilter{Code: step.Op, Jt: step.Jt, Jf: step.Jf, K: step.K}
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}
