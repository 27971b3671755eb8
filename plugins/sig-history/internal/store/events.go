package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/journal"
)

// events is the alarms' journal. It has a table of its own, so that no eviction of signals touches it.
// The store's mutex guards it.
type events struct {
	// unsaved is only appended to, or replaced.
	unsaved []journal.Event
	saved   eventTotals
}

// eventTotals is the one row of its table.
type eventTotals struct{ lastID, completeFrom, bytes int64 }

func (t *eventTotals) load(tx *transaction) {
	for row := range tx.query(`SELECT last_id, complete_from, bytes FROM event_totals`) {
		row(&t.lastID, &t.completeFrom, &t.bytes)
	}
}

func (t *eventTotals) save(tx *transaction) {
	tx.exec(`UPDATE event_totals SET last_id = ?, complete_from = ?, bytes = ?`, t.lastID, t.completeFrom, t.bytes)
}

// completeSince begins a journal that has not begun.
func (t *eventTotals) completeSince(time int64) {
	if t.completeFrom == 0 {
		t.completeFrom = time
	}
}

// storedEvent is a row. It concerns a report whose span meets the time from since to until.
type storedEvent struct {
	time, since, until int64
	// period is that which the event begins, and rise the id if it is one.
	period sql.NullString
	rise   sql.NullInt64
	data   []byte
}

// eventBytes is about what a row takes with its indexes. insert counts the same.
const eventBytes = `96 + length(data) + 2 * coalesce(octet_length(period), 0)`

func (t *eventTotals) insert(tx *transaction, e *storedEvent) {
	tx.exec(`INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)`, t.lastID, e.time, e.since, e.until, e.period, e.rise, e.data)
	t.bytes += int64(96 + len(e.data) + 2*len(e.period.String))
}

// AppendEvents records events of the alarms' journal, which end at a position of their log.
func (s *Store) AppendEvents(batch value.Batch, reached Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for signal := range batch.All() {
		e := journal.Parse(signal.Value)
		if signal.Lost > 0 {
			e = journal.Event{Time: s.now(), Kind: journal.Lost, Service: journal.AllServices, Count: int64(signal.Lost), Uncertain: signal.Inexact}
		}
		s.events.unsaved = append(s.events.unsaved, e)
	}
	s.reached.Events = reached
	s.noteArrival(len(batch.Packed()))
}

const (
	newestOfPeriod = `id = (SELECT max(id) FROM events WHERE period = ?1)`
	newestOfRise   = `id = (SELECT max(id) FROM events WHERE rise = ?1)`
)

func (e *editor) saveEvent(event *journal.Event) {
	row := storedEvent{time: event.Time, since: min(event.Time, event.When()), until: max(event.Time, event.When()), data: value.BatchOf(event.Value()).Packed()}
	e.endPeriods(event, row.until)
	if period := event.Begins(); period != "" {
		hasBegun := event.Kind != journal.Raised && e.tx.number(`SELECT until FROM events WHERE `+newestOfPeriod, string(period)) == Forever
		if hasBegun {
			return
		}
		row.until, row.period = Forever, sql.NullString{String: string(period), Valid: true}
	}
	row.rise = sql.NullInt64{Int64: event.ID, Valid: event.Kind == journal.Raised}
	if event.Kind == journal.Acknowledged {
		rose := e.tx.number(`SELECT since FROM events WHERE `+newestOfRise, event.ID)
		row.since = min(row.since, cmp.Or(rose, row.since))
	}
	e.events.lastID++
	e.events.insert(e.tx, &row)
}

func (e *editor) endPeriods(event *journal.Event, time int64) {
	// The + keeps SQLite from going through all open periods.
	const end = `UPDATE events SET until = max(time, ?2) WHERE +until = ?3 AND `
	for _, period := range event.Ends() {
		e.tx.exec(end+newestOfPeriod, string(period), time, Forever)
	}
	if event.EndsRise() {
		e.tx.exec(end+newestOfRise, event.ID, time, Forever)
	}
	if prefix := event.EndsAll(); prefix != "" {
		e.tx.exec(end+`period >= ?1 AND period < ?1 || '~'`, string(prefix), time, Forever)
	}
}

// deleteEvents deletes some of the events that concern no time after the given one, oldest first.
// It reports whether there was one.
func (e *editor) deleteEvents(time int64) (found bool) {
	const batch = 256
	var until int64
	for row := range e.tx.query(`DELETE FROM events WHERE id IN (SELECT id FROM events WHERE until <= ? ORDER BY until, since LIMIT ?)
		RETURNING until, `+eventBytes, time, batch) {
		var ended, bytes int64
		row(&ended, &bytes)
		until, found = max(until, ended), true
		e.events.bytes -= bytes
	}
	if found {
		e.events.completeFrom = max(e.events.completeFrom, min(until, e.store.now())+1)
	}
	return found
}

// eventView is the alarms' journal at one moment.
type eventView struct {
	db *database
	events
	horizon int64
}

// Events returns the alarms' journal as it is now.
func (s *Store) Events() journal.Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &eventView{s.db, events{slices.Clip(s.events.unsaved), s.events.saved}, s.horizon(s.options.KeepAlarms.Milliseconds())}
}

func (v *eventView) CompleteFrom() int64 { return max(v.saved.completeFrom, v.horizon) }

func (v *eventView) Between(ctx context.Context, from, to int64, visit func(*journal.Event) error) error {
	from = max(from, v.horizon)
	var next, last sql.NullInt64
	err := v.read(ctx, func(tx *transaction) {
		for row := range tx.query(`SELECT min(id), max(id) FROM events INDEXED BY events_by_time
			WHERE until >= ?1 AND time >= ?1 AND time < ?2 AND id <= ?3`, from, to, v.saved.lastID) {
			row(&next, &last)
		}
	})
	const pageRows = 2048
	for ; err == nil && next.Valid && next.Int64 <= last.Int64; next.Int64 += pageRows {
		var page journal.List
		keep := func(e *journal.Event) error {
			page.Events = append(page.Events, *e)
			return nil
		}
		err = v.each(ctx, keep, `id >= ? AND id <= ? AND time >= ?`, next.Int64, min(next.Int64+pageRows-1, last.Int64), from)
		if err == nil {
			err = page.Between(ctx, from, to, visit)
		}
	}
	if err != nil {
		return err
	}
	return journal.List{Events: v.unsaved}.Between(ctx, from, to, visit)
}

func (v *eventView) Concerning(ctx context.Context, from, to int64, visit func(*journal.Event) error) error {
	err := v.each(ctx, visit, `id IN (SELECT id FROM events INDEXED BY events_by_time WHERE until >= ? AND since < ? AND id <= ?)`, from, to, v.saved.lastID)
	if err != nil {
		return err
	}
	return journal.List{Events: v.unsaved}.Concerning(ctx, from, to, visit)
}

// each visits the events that meet a condition, within one transaction.
func (v *eventView) each(ctx context.Context, visit func(*journal.Event) error, condition string, args ...any) error {
	return v.read(ctx, func(tx *transaction) {
		var packed []byte
		for row := range tx.query(`SELECT data FROM events WHERE `+condition+` ORDER BY id`, args...) {
			row(&packed)
			stored, whole := unpack(packed)
			if !whole {
				tx.fail(fmt.Errorf("an event of the alarms' journal: %w", codec.ErrDamaged))
				return
			}
			tx.fail(visit(new(journal.Parse(stored))))
		}
	})
}

// read does nothing while no event is saved, since there may be no file yet.
func (v *eventView) read(ctx context.Context, work func(*transaction)) error {
	if v.saved.lastID == 0 {
		return nil
	}
	return v.db.read(ctx, work)
}
