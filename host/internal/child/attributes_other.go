//go:build !linux

package child

import "syscall"

// processAttributes leaves it to the system to thaw a frozen module whose group the host's death has orphaned.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
