package child

import "syscall"

// processAttributes has a frozen module thawed when the host dies, so that it sees its lifeline end.
// The signal also comes when just the spawning thread ends, which is why it is a harmless one.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGCONT}
}
