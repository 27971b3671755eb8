package sandbox

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// abi is the kernel's version of Landlock, or 0 if it has none.
var abi = sync.OnceValue(func() int {
	version, err := llsyscall.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return version
})

// The versions of Landlock that brought what a policy relies on.
const (
	abiRefer    = 2
	abiTruncate = 3
	abiTCP      = 4
	abiSignals  = 6
	abiSockets  = 9
)

// Available reports whether the kernel can confine a process at all.
func Available() bool { return abi() > 0 }

// Gaps says what this kernel cannot enforce of the policy, or "" if there is nothing.
func (p *Policy) Gaps() string { return p.gapsAt(abi()) }

func (p *Policy) gapsAt(version int) string {
	if version == 0 {
		return "this kernel has no Landlock, or has it turned off, so nothing is confined"
	}
	var open []string
	if version < abiTruncate {
		open = append(open, "emptying files")
	}
	if (p.NoTCP || p.ClosedPort > 0) && (version < abiTCP || auditArch == 0) {
		open = append(open, "using the host's port as an admin (give the host a token file)")
	}
	if version < abiSignals {
		open = append(open, "signalling the host")
	}
	if version < abiSockets {
		open = append(open, "connecting to unix sockets that do not check their peer")
	}
	if len(open) == 0 {
		return ""
	}
	return fmt.Sprintf("this kernel's Landlock, version %d, cannot stop it from: %s", version, strings.Join(open, "; "))
}

// helperName is argument 0 of a process that is to confine itself. The others are the descriptor of
// its ruleset, whether it mounts a /dev/shm, the program to become, and that program's arguments from 0 on.
const helperName = "sighost-sandbox"

// Start starts the command confined, and changes it to do so. The command may read and run its own program.
func (p *Policy) Start(command *exec.Cmd) error {
	if !Available() {
		return command.Start()
	}
	ruleset, err := p.ruleset(command.Path)
	if err != nil {
		return fmt.Errorf("cannot make its sandbox: %w", err)
	}
	defer ruleset.Close()

	const firstExtraFile = 3
	descriptor := strconv.Itoa(firstExtraFile + len(command.ExtraFiles))
	command.ExtraFiles = append(command.ExtraFiles, ruleset)
	ownShm := p.getsOwnShm(command.Path)
	if ownShm {
		unshareMounts(command.SysProcAttr)
	}
	command.Args = append([]string{helperName, descriptor, strconv.FormatBool(ownShm), command.Path}, command.Args...)
	command.Path = "/proc/self/exe"
	// In a session of its own it has no terminal to type into, and leads its process group all the same.
	command.SysProcAttr.Setpgid, command.SysProcAttr.Setsid = false, true
	return command.Start()
}

func (p *Policy) ruleset(program string) (*os.File, error) {
	var rules []landlock.Rule
	for _, path := range append(systemPaths(), program) {
		rules = append(rules, readable(path).IgnoreIfMissing())
	}
	for _, path := range append([]string{os.DevNull}, p.Paths...) {
		rules = append(rules, writable(path).IgnoreIfMissing())
	}
	config := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS, Scoped: landlock.V9.Scoped}
	if p.NoTCP || p.ClosedPort > 0 {
		config.HandledAccessNet = llsyscall.AccessNetConnectTCP
	}
	fd, _, err := config.BestEffort().NewRulesetFD(rules...)
	if err != nil {
		return nil, err
	}
	ruleset := os.NewFile(uintptr(fd), "ruleset")
	if p.NoTCP || p.ClosedPort == 0 || abi() < abiTCP {
		return ruleset, nil
	}
	if err := allowOtherPorts(fd, p.ClosedPort); err != nil {
		ruleset.Close()
		return nil, err
	}
	return ruleset, nil
}

// allowOtherPorts closes one port, in the only way that Landlock has. As the library's rules, these
// would take megabytes of the host's memory.
func allowOtherPorts(ruleset, closed int) error {
	rule := llsyscall.NetPortAttr{AllowedAccess: llsyscall.AccessNetConnectTCP}
	for port := 1; port <= math.MaxUint16; port++ {
		if port == closed {
			continue
		}
		rule.Port = uint64(port)
		if err := llsyscall.LandlockAddNetPortRule(ruleset, &rule, 0); err != nil {
			return err
		}
	}
	return nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func readable(path string) landlock.FSRule {
	if isDir(path) {
		return landlock.RODirs(path)
	}
	return landlock.ROFiles(path)
}

func writable(path string) landlock.FSRule {
	if !isDir(path) {
		return landlock.RWFiles(path).WithIoctlDev().WithResolveUnix()
	}
	rule := landlock.RWDirs(path).WithIoctlDev().WithResolveUnix()
	if abi() < abiRefer {
		return rule // Asked for a right that such a kernel lacks, the library would confine nothing.
	}
	return rule.WithRefer()
}

func init() {
	if len(os.Args) == 1 && os.Args[0] == shmProbeName {
		if err := mountShm(); err != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	if len(os.Args) < 5 || os.Args[0] != helperName {
		return
	}
	err := confineAndExec(os.Args[1], os.Args[2] == "true", os.Args[3], os.Args[4:])
	fmt.Fprintf(os.Stderr, "cannot run %s in its sandbox: %v\n", os.Args[4], err)
	os.Exit(1)
}

// confineAndExec returns only if it fails. Each step binds the calling thread alone, which is the one
// that the exec leaves.
func confineAndExec(descriptor string, ownShm bool, program string, args []string) error {
	runtime.LockOSThread()
	ruleset, err := strconv.Atoi(descriptor)
	if err != nil {
		return err
	}
	unix.CloseOnExec(ruleset)
	if ownShm {
		if err := allowOwnShm(ruleset); err != nil {
			return err
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	// With root's capabilities it could load a kernel module, or forge packets to the host's port.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return os.NewSyscallError("capset", err)
	}
	if err := llsyscall.LandlockRestrictSelf(ruleset, 0); err != nil {
		return os.NewSyscallError("landlock_restrict_self", err)
	}
	if err := filterSystemCalls(); err != nil {
		return os.NewSyscallError("seccomp", err)
	}
	return unix.Exec(program, args, os.Environ())
}
