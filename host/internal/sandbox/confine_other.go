//go:build !linux

package sandbox

import "os/exec"

// Available reports whether the system can confine a process at all.
func Available() bool { return false }

// Gaps says what this system cannot enforce of the policy.
func (*Policy) Gaps() string { return "only Linux can confine a module, so nothing is confined" }

// Start starts the command as it is.
func (*Policy) Start(command *exec.Cmd) error { return command.Start() }
