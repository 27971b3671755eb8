package sandbox

import (
	"encoding/binary"
	"strings"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

func TestAnOlderKernelsGapsAreNamed(t *testing.T) {
	policy := &Policy{ClosedPort: 8080}
	for gap, closedAt := range map[string]int{"nothing is confined": 1, "emptying": 3, "host's port": 4, "signalling": 6, "unix sockets": 9} {
		if before, after := policy.gapsAt(closedAt-1), policy.gapsAt(closedAt); !strings.Contains(before, gap) || strings.Contains(after, gap) {
			t.Errorf("%s: version %d gives %q, and the next %q", gap, closedAt-1, before, after)
		}
	}
	if gaps := new(Policy).gapsAt(3); strings.Contains(gaps, "port") {
		t.Errorf("with tokens the port needs no closing, but got %q", gaps)
	}
}

func TestTheFilterRefusesOnlyWhatItNames(t *testing.T) {
	machine, err := bpf.NewVM(filterProgram())
	if err != nil {
		t.Fatal(err)
	}
	// The library's machine reads words as big-endian, where the kernel reads them as the processor does.
	allows := func(arch, call uint32, arguments ...uint32) bool {
		data := make([]byte, 64)
		binary.BigEndian.PutUint32(data, call)
		binary.BigEndian.PutUint32(data[4:], arch)
		for i, argument := range arguments {
			binary.BigEndian.PutUint32(data[16+8*i:], argument)
		}
		verdict, err := machine.Run(data)
		if err != nil {
			t.Fatal(err)
		}
		return verdict == unix.SECCOMP_RET_ALLOW
	}
	for name, asWanted := range map[string]bool{
		"a read":               allows(auditArch, unix.SYS_READ),
		"another architecture": !allows(auditArch+1, unix.SYS_READ),
		"a TCP socket":         allows(auditArch, unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_TCP),
		"a multipath socket":   !allows(auditArch, unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP),
		"a send":               allows(auditArch, unix.SYS_SENDMSG, 3, 0, unix.MSG_NOSIGNAL),
		"a send that connects": !allows(auditArch, unix.SYS_SENDMSG, 3, 0, unix.MSG_NOSIGNAL|unix.MSG_FASTOPEN),
		"its own limits":       allows(auditArch, unix.SYS_PRLIMIT64, 0),
		"another's limits":     !allows(auditArch, unix.SYS_PRLIMIT64, 7),
		"a new process group":  !allows(auditArch, unix.SYS_SETPGID),
	} {
		if !asWanted {
			t.Errorf("the filter is wrong about %s", name)
		}
	}
}
