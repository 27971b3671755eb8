package brokers_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

func TestAnEdgeEmitsOwnTimes(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "nats").start()
	_, copied := b.edge("main/timed")
	core := b.host(project(`timed timestamp "time":"input"`), "export=main/timed/*").connected()
	at := time.Now().Add(-time.Hour)
	core.send("main/timed", strconv.FormatInt(at.UnixMilli(), 10), "0")
	copied.ExpectAt(at, value.Int(at.UnixMilli()))
	copied.ExpectAt(time.UnixMilli(0), value.Int(0))
}
