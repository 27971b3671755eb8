//go:build !linux

package child

// MeasuresUsage says whether [UsageOf] works on this system.
const MeasuresUsage = false

// UsageOf returns nothing.
func UsageOf(...int) map[int]Usage { return nil }

func preferAsOOMVictim(int) {}
