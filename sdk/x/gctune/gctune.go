// Package gctune tunes the garbage collector for a server. By default one that keeps little collects
// after every few hundred requests, and one that keeps many connections doubles its memory with garbage.
package gctune

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between collections the heap may grow by about room, but by no more than maxPercent of what is in use.
const (
	room       = 16 << 20
	maxPercent = 400
)

// How much a large heap may grow between collections, in percent.
const (
	// Thrifty is for a program whose memory is mostly connections and buffers.
	Thrifty = 40
	// Fast is for one whose memory is many small objects, which are costly to collect.
	Fast = 100
)

// KeepHeadroom makes collections rarer while the heap is small. Call it once.
func KeepHeadroom(minPercent int) { adjust(setting{current: 100, minPercent: minPercent}) }

type setting struct{ current, minPercent int }

func adjust(s setting) {
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(inUse)
	const step = 20 // Each change stops the world for a moment.
	wanted := int(100 * room / (1 + inUse[0].Value.Uint64() + inUse[1].Value.Uint64()))
	wanted = max(s.minPercent, min(wanted/step*step, maxPercent))
	if wanted != s.current {
		debug.SetGCPercent(wanted)
		s.current = wanted
	}
	runtime.AddCleanup(new(*byte), adjust, s) // Runs after the next collection.
}
