package gctune

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/sighost/sighost/sdk/moduletest"
)

func TestOnlyASmallHeapGetsHeadroom(t *testing.T) {
	await := func(percent uint64) {
		moduletest.Eventually(t, "the collector to be set", func() bool {
			runtime.GC()
			setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(setting)
			return setting[0].Value.Uint64() == percent
		})
	}
	KeepHeadroom(Thrifty)
	await(maxPercent)
	large := make([]byte, 3*room)
	await(Thrifty)
	runtime.KeepAlive(large)
	await(maxPercent)
}
