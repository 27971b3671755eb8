package store

import (
	"fmt"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
)

// FormatVersion is the version of the stored format, which docs/formats.md specifies.
const FormatVersion = len(formats)

const applicationID = 0x53494748 // "SIGH"

// formats has the statements that lead to each format from the one before it. A new file goes through all.
var formats = [...]string{`
CREATE TABLE terminals (id INTEGER PRIMARY KEY, name TEXT NOT NULL, sealed_end INTEGER NOT NULL DEFAULT 0,
  last_time INTEGER NOT NULL DEFAULT 0, last_run INTEGER NOT NULL DEFAULT 0,
  signals INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0, keys INTEGER NOT NULL DEFAULT 0,
  evicted_end INTEGER NOT NULL DEFAULT 0, evicted_from INTEGER, evicted_to INTEGER);
CREATE TABLE segments (terminal INTEGER, end_at INTEGER, records INTEGER, signals INTEGER, bytes INTEGER,
  min_time INTEGER, max_time INTEGER, closed INTEGER, first_block INTEGER, blocks INTEGER, gaps BLOB,
  PRIMARY KEY (terminal, end_at)) WITHOUT ROWID;
CREATE INDEX segments_by_time ON segments (terminal, max_time, min_time, records);
CREATE TABLE blocks (id INTEGER PRIMARY KEY, summary BLOB, data BLOB);
CREATE TABLE latest (terminal INTEGER, key TEXT, time INTEGER, value BLOB, PRIMARY KEY (terminal, key)) WITHOUT ROWID;
CREATE TABLE journal (id INTEGER PRIMARY KEY, time INTEGER, stopped INTEGER, data BLOB);
CREATE TABLE runs (id INTEGER PRIMARY KEY, since INTEGER, started INTEGER, reason INTEGER, terminals TEXT);
`, `
ALTER TABLE terminals ADD own_times INTEGER NOT NULL DEFAULT 0;
ALTER TABLE terminals ADD evicted_from_at INTEGER;
ALTER TABLE terminals ADD evicted_to_at INTEGER;
UPDATE terminals SET evicted_from_at = evicted_from, evicted_to_at = evicted_to;
ALTER TABLE segments ADD own_times INTEGER NOT NULL DEFAULT 0;
CREATE TABLE parts (terminal INTEGER, end_at INTEGER, part INTEGER, min_at INTEGER, max_at INTEGER, revised INTEGER,
  first_block INTEGER, blocks INTEGER, PRIMARY KEY (terminal, end_at, part)) WITHOUT ROWID;
INSERT INTO parts SELECT terminal, end_at, 0, min_time, max_time, 0, first_block, blocks FROM segments;
CREATE INDEX parts_by_time ON parts (terminal, max_at, min_at);
ALTER TABLE latest ADD at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE journal ADD signals_epoch INTEGER NOT NULL DEFAULT 0;
ALTER TABLE journal ADD signals_offset INTEGER NOT NULL DEFAULT 0;
ALTER TABLE journal ADD events_epoch INTEGER NOT NULL DEFAULT 0;
ALTER TABLE journal ADD events_offset INTEGER NOT NULL DEFAULT 0;
CREATE TABLE events (id INTEGER PRIMARY KEY, time INTEGER, since INTEGER, until INTEGER, period TEXT, rise INTEGER, data BLOB);
CREATE INDEX events_by_time ON events (until, since, time);
CREATE INDEX events_by_period ON events (period) WHERE period IS NOT NULL;
CREATE INDEX events_by_rise ON events (rise) WHERE rise IS NOT NULL;
CREATE TABLE event_totals (last_id INTEGER, complete_from INTEGER, bytes INTEGER);
INSERT INTO event_totals VALUES (0, 0, 0);
`}

// upgrade brings the tables from a format to the present one. An empty file has format 0.
func upgrade(tx *transaction, from int) {
	for _, statements := range formats[from:] {
		tx.script(statements)
	}
	tx.script(fmt.Sprintf("PRAGMA application_id=%d; PRAGMA user_version=%d", applicationID, FormatVersion))
}

// respellKeys files the signals of format 1 under today's spelling of their keys. There, 7.0 was not 7.
func (e *editor) respellKeys(series *Series) {
	state := e.change(series)
	respelt := map[string]string{}
	for row := range e.tx.query(`SELECT key, value FROM latest WHERE terminal = ?`, state.id) {
		var key string
		var packed []byte
		row(&key, &packed)
		if v, whole := unpack(packed); whole && block.KeyOf(v) != key {
			respelt[key] = block.KeyOf(v)
		}
	}
	if len(respelt) == 0 {
		return
	}
	for old, key := range respelt {
		e.tx.exec(`UPDATE OR REPLACE latest SET key = ?3 WHERE terminal = ?1 AND key = ?2
			AND NOT EXISTS (SELECT 1 FROM latest other WHERE terminal = ?1 AND key = ?3 AND time > latest.time)`, state.id, old, key)
		e.tx.exec(`DELETE FROM latest WHERE terminal = ? AND key = ?`, state.id, old)
	}
	e.countKeys(state)
	e.rewriteSegments(series)
}

func (e *editor) rewriteSegments(series *Series) {
	state, latest := e.change(series), map[string]Record{}
	end := state.end
	var reader segmentReader
	for _, s := range findSegments(e.tx, `terminal = ? ORDER BY end_at`, state.id) {
		records, err := reader.load(e.tx, &s)
		if err != nil {
			clear(latest) // It stays and reads as a gap, but may have had a key's newest signal.
			continue
		}
		for _, r := range records {
			e.cutter.add(r)
		}
		e.deleteSegment(state, &s)
		state.end = s.first()
		e.writeSegment(state, 0, latest)
	}
	state.end = end
	e.saveLatest(series, latest)
}
