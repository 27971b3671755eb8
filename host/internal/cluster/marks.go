package cluster

import "time"

const (
	// keptTime is how far back the log reaches, unless it has more than keptBytes.
	keptTime  = 10 * time.Minute
	keptBytes = 256 << 20
	// A snapshot is due after snapshotInterval, or after commits of snapshotBytes and twice its size.
	snapshotInterval = 5 * time.Minute
	snapshotBytes    = 32 << 20
)

// marks are where the log's snapshots begin, oldest first. It is trimmed only to one of them.
type marks struct {
	all   []mark
	bytes int // of all bodies so far
	// sinceLast counts from the end of the newest.
	sinceLast int
}

type mark struct {
	number uint64
	time   time.Time
	bytes  int // before it
}

// next returns the mark of a message that is about to be counted.
func (m *marks) next(h header) mark { return mark{h.Number, time.Unix(0, h.Time), m.bytes} }

func (m *marks) count(bytes int) {
	m.bytes += bytes
	m.sinceLast += bytes
}

// add is for a snapshot that is whole. The one before it always stays, for a standby that has yet to get here.
func (m *marks) add(newest mark) {
	m.all, m.sinceLast = append(m.all, newest), 0
	for len(m.all) > 2 && (time.Since(m.all[1].time) >= keptTime || m.bytes-m.all[0].bytes > keptBytes) {
		m.all = m.all[1:]
	}
}

func (m *marks) due(size int) bool {
	return len(m.all) == 0 || time.Since(m.all[len(m.all)-1].time).Abs() >= snapshotInterval || m.sinceLast > max(snapshotBytes, 2*size)
}

// first returns the number of the oldest message that is needed, or 0 if that is not known.
func (m *marks) first() uint64 {
	if len(m.all) == 0 {
		return 0
	}
	return m.all[0].number
}
