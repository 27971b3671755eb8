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

// snapshots knows where those in the log start, oldest first. The log is trimmed only to one of them.
type snapshots struct {
	all   []start
	bytes int // of all bodies so far
	// sinceLast counts from the end of the newest.
	sinceLast int
}

type start struct {
	number uint64
	time   time.Time
	bytes  int // before it
}

// next returns the start of a message that is about to be counted.
func (s *snapshots) next(h header) start { return start{h.Number, time.Unix(0, h.Time), s.bytes} }

func (s *snapshots) count(bytes int) {
	s.bytes += bytes
	s.sinceLast += bytes
}

// add is for a snapshot that is whole. The one before it always stays, for a standby that has yet to get here.
func (s *snapshots) add(newest start) {
	s.all, s.sinceLast = append(s.all, newest), 0
	for len(s.all) > 2 && (time.Since(s.all[1].time) >= keptTime || s.bytes-s.all[0].bytes > keptBytes) {
		s.all = s.all[1:]
	}
}

func (s *snapshots) due(size int) bool {
	return len(s.all) == 0 || time.Since(s.all[len(s.all)-1].time).Abs() >= snapshotInterval || s.sinceLast > max(snapshotBytes, 2*size)
}

// first returns the number of the oldest message that is needed, or 0 if that is not known.
func (s *snapshots) first() uint64 {
	if len(s.all) == 0 {
		return 0
	}
	return s.all[0].number
}
