package headroom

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
	Keep()
	await(smallPercent)
	large := make([]byte, smallHeap)
	await(normalPercent)
	runtime.KeepAlive(large)
	await(smallPercent)
}
