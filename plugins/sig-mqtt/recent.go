package main

// recentSize is more than the broker may have unacknowledged.
const recentSize = 1024

// recent remembers a session's last QoS 1 and 2 messages. After a broken connection the broker sends
// again all for which it has no acknowledgement, also those that the service has had.
type recent struct {
	marks  []mark // a ring
	oldest int
	// repeatable is what the marks were when the connection began, by packet id.
	repeatable map[uint16]uint64
}

type mark struct {
	packetID    uint16 // 0 for none
	fingerprint uint64
}

// add remembers a message, and reports whether it came before.
func (r *recent) add(m *incoming) (repeat bool) {
	added := mark{packetID: m.packetID, fingerprint: fingerprint(m)}
	if len(r.marks) < recentSize {
		r.marks = append(r.marks, added)
	} else {
		r.marks[r.oldest] = added
		r.oldest = (r.oldest + 1) % recentSize
	}
	before, known := r.repeatable[m.packetID]
	delete(r.repeatable, m.packetID)
	return known && m.duplicate && before == added.fingerprint
}

// forget is for a message that is wanted again.
func (r *recent) forget(packetID uint16) {
	for i := range r.marks {
		if r.marks[i].packetID == packetID {
			r.marks[i] = mark{}
		}
	}
}

// reconnect is told of each new connection.
func (r *recent) reconnect(resumed bool) {
	if !resumed {
		*r = recent{}
		return
	}
	r.repeatable = make(map[uint16]uint64, len(r.marks))
	for i := range r.marks {
		m := r.marks[(r.oldest+i)%len(r.marks)]
		r.repeatable[m.packetID] = m.fingerprint
	}
}
