//go:build !linux

package child

// MeasuresUsage says whether [Child.Usage] works on this system.
const MeasuresUsage = false

// Usage returns nothing.
func (*Child) Usage() Usage { return Usage{} }

func preferAsOOMVictim(int) {}
