// Package headroom tunes the garbage collector for a server that keeps little and allocates much.
// By default such a process collects after every few hundred requests.
package headroom

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	smallHeap     = 8 << 20
	smallPercent  = 400
	normalPercent = 100
)

// Keep makes collections rarer for as long as the heap is small, which costs some tens of MiB at most,
// and only under load. Call it once.
func Keep() { adjust(normalPercent) }

func adjust(current int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	wanted := normalPercent
	if live[0].Value.Uint64() < smallHeap {
		wanted = smallPercent
	}
	if wanted != current {
		debug.SetGCPercent(wanted)
	}
	runtime.AddCleanup(new(*byte), adjust, wanted) // Runs after the next collection.
}
