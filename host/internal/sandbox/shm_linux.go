package sandbox

import (
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// POSIX semaphores and shared memory, which Python's multiprocessing needs, are files in /dev/shm.
// The machine's own holds other programs' data, so a confined process gets an empty one in its place.
const (
	shmDir     = "/dev/shm"
	shmOptions = "size=64m,nr_inodes=4096,mode=0700"
	// shmProbeName is argument 0 of a process that only tries to mount it.
	shmProbeName = "sighost-shm-probe"
)

// canMountShm is false where namespaces are forbidden, as in most containers.
var canMountShm = sync.OnceValue(func() bool {
	probe := &exec.Cmd{Path: "/proc/self/exe", Args: []string{shmProbeName}, SysProcAttr: new(syscall.SysProcAttr)}
	unshareMounts(probe.SysProcAttr)
	return probe.Run() == nil
})

// getsOwnShm is false for a process that needs something in the machine's, which its own would hide.
func (p *Policy) getsOwnShm(program string) bool {
	inShm := func(path string) bool { return contains(realPath(shmDir), realPath(path)) }
	return !p.NoNamespace && !inShm(program) && !slices.ContainsFunc(p.Paths, inShm) && canMountShm()
}

// unshareMounts lets a new process mount what no other sees. It stays the same user.
func unshareMounts(attributes *syscall.SysProcAttr) {
	attributes.Cloneflags = unix.CLONE_NEWNS
	user, group := os.Geteuid(), os.Getegid()
	if user == 0 {
		return
	}
	attributes.Cloneflags |= unix.CLONE_NEWUSER
	attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: user, HostID: user, Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: group, HostID: group, Size: 1}}
	attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
}

// mountShm is for a process that was started with [unshareMounts].
func mountShm() error {
	// The machine's later mounts still reach this process, and its own do not reach the machine.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	return os.NewSyscallError("mount", unix.Mount("shm", shmDir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, shmOptions))
}

func allowOwnShm(ruleset int) error {
	if err := mountShm(); err != nil {
		return err
	}
	dir, err := os.Open(shmDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	rights := uint64(llsyscall.AccessFSReadDir | llsyscall.AccessFSMakeReg | llsyscall.AccessFSRemoveFile |
		llsyscall.AccessFSReadFile | llsyscall.AccessFSWriteFile)
	if abi() >= abiTruncate {
		rights |= llsyscall.AccessFSTruncate
	}
	return llsyscall.LandlockAddPathBeneathRule(ruleset, &llsyscall.PathBeneathAttr{AllowedAccess: rights, ParentFd: int(dir.Fd())}, 0)
}
