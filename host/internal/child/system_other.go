//go:build !linux

package child

import (
	"syscall"
)

// MeasuresUsage says whether [UsageOf] works on this system.
const MeasuresUsage = false

// UsageOf returns nothing.
func UsageOf(...int) map[int]Usage { return nil }

func preferAsOOMVictim(int) {}

// processAttributes leaves it to the system to thaw a frozen module whose group the host's death has orphaned.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
