package main

import (
	"strconv"
	"sync"
	"time"

	"github.com/sighost/sighost/plugins/internal/recent"
)

// message is an entry on its way to clients. All who wait for it share one encoding.
type message struct {
	recent.Entry
	once sync.Once
	json []byte
}

func (m *message) body() []byte {
	m.once.Do(func() {
		const envelope = 112
		b := make([]byte, 0, envelope+m.Value.Size())
		b = strconv.AppendInt(append(b, `{"idx":`...), m.Index, 10)
		b = strconv.AppendInt(append(b, `,"t":`...), m.Time/int64(time.Millisecond), 10)
		b = append(append(b, `,"type":"`...), m.Value.Kind().String()...)
		b = m.Value.AppendJSON(append(b, `","value":`...))
		if m.Unindexed > 0 {
			b = strconv.AppendUint(append(b, `,"dropped":`...), m.Unindexed, 10)
		}
		b = append(b, '}')
		m.json = b
	})
	return m.json
}
