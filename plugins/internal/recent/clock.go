package recent

import (
	"sync"
	"time"
)

// lead is how far indices may run ahead of the clock. It lets a new run begin with a burst.
const lead = 5 * time.Millisecond

var processStart = time.Now()

// issued is above every index that this process has used.
var issued struct {
	sync.Mutex
	below int64
}

// clock is the time in microseconds. Within a process it ignores steps of the system's clock.
func clock() int64 { return processStart.UnixMicro() + time.Since(processStart).Microseconds() }

func firstIndex() int64 {
	time.Sleep(lead - time.Since(processStart)) // The process before this one may have used its lead.
	issued.Lock()
	defer issued.Unlock()
	return max(clock(), issued.below)
}

// reserve grants the indices below wanted and a few more, as far as the clock allows, and returns
// the first that it does not grant.
func reserve(wanted int64) int64 {
	const spare = 64
	granted := min(wanted+spare, clock()+lead.Microseconds())
	issued.Lock()
	defer issued.Unlock()
	issued.below = max(issued.below, granted)
	return granted
}
