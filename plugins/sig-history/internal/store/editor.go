package store

// editor changes the sealed part of the store in one transaction.
type editor struct {
	store *Store
	tx    *transaction
	// changed and events are what the series' sealed states and the events' totals will be after the commit.
	changed map[*Series]*sealedState
	events  eventTotals
	cutter  *cutter
}

// edit runs work in a transaction. If that succeeds, the caller must settle the editor.
func (s *Store) edit(work func(*editor)) (*editor, error) {
	e := &editor{store: s, changed: map[*Series]*sealedState{}, events: s.events.saved, cutter: cutters.Get().(*cutter)}
	defer cutters.Put(e.cutter)
	err := s.db.write(func(tx *transaction) {
		e.tx = tx
		work(e)
		for _, state := range e.changed {
			tx.exec(`UPDATE terminals SET sealed_end = ?, last_time = ?, last_run = ?, signals = ?, bytes = ?, keys = ?, own_times = ? WHERE id = ?`,
				state.end, state.lastTime, state.lastRun, state.signals, state.bytes, state.keys, state.ownTimes, state.id)
		}
		if e.events != s.events.saved {
			e.events.save(tx)
		}
	})
	return e, err
}

// change returns the state of a series, to be changed.
func (e *editor) change(series *Series) *sealedState {
	if e.changed[series] == nil {
		state := series.sealed
		if state.id == 0 {
			_, state.id = e.tx.exec(`INSERT INTO terminals (name) VALUES (?)`, series.name)
		}
		e.changed[series] = &state
	}
	return e.changed[series]
}

// settle brings memory in line with an edit.
func (s *Store) settle(e *editor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.apply()
}

// apply is settle for a caller that holds the mutex.
func (e *editor) apply() {
	for series, state := range e.changed {
		series.sealed = *state
	}
	e.store.events.saved = e.events
}
