// Package gctune tunes the garbage collector for a server. By default one that keeps little collects
// after every few hundred requests, and one that keeps many connections doubles its memory with garbage.
package gctune

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between collections the heap may grow by about room, within these shares of what is in use.
const (
	room         = 16 << 20
	mostPercent  = 400
	leastPercent = 40
)

// KeepHeadroom makes collections rarer while the heap is small, and more frequent once it is large. Call it once.
func KeepHeadroom() { adjust(100) }

func adjust(current int) {
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(inUse)
	const step = 20 // Each change stops the world for a moment.
	wanted := int(100 * room / (1 + inUse[0].Value.Uint64() + inUse[1].Value.Uint64()))
	if wanted = max(leastPercent, min(wanted/step*step, mostPercent)); wanted != current {
		debug.SetGCPercent(wanted)
	}
	runtime.AddCleanup(new(*byte), adjust, wanted) // Runs after the next collection.
}
