package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"strconv"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// FormatVersion is the version of the stored format, which docs/history.md specifies.
const FormatVersion = 1

const (
	applicationID = 0x53494748 // "SIGH"
	pageBytes     = 4096
	maxReaders    = 4
)

const schema = `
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
`

// database is the SQLite file. Every transaction is short, and none waits for a client, so the
// write-ahead log stays small.
type database struct {
	path           string
	writer, reader *sql.DB
	// logBytes is the size at which the write-ahead log is copied into the file.
	logBytes int64
	// created says that the tables exist. On a full disk they may have to wait. The writer owns it.
	created bool
}

// openDatabase shares the file with other programs, such as a backup, unless alone is set. Sharing
// needs an index file, for which a full disk has no room.
func openDatabase(path string, logBytes int64, alone bool) (*database, error) {
	query := url.Values{"_pragma": {
		"busy_timeout(250)", "temp_store(MEMORY)", "wal_autocheckpoint(" + strconv.FormatInt(logBytes/pageBytes, 10) + ")",
		"synchronous(FULL)",
	}}
	if alone {
		query.Add("_pragma", "locking_mode(EXCLUSIVE)") // The driver runs them in alphabetical order, so before any read.
	}
	source := (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String()
	writer, err := sql.Open("sqlite", source)
	if err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1)
	db := &database{path: path, writer: writer, reader: writer, logBytes: logBytes}
	if alone {
		return db, nil
	}
	db.reader, err = sql.Open("sqlite", source)
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	db.reader.SetMaxOpenConns(maxReaders)
	db.reader.SetMaxIdleConns(maxReaders)
	return db, nil
}

func (db *database) close() error { return errors.Join(db.reader.Close(), db.writer.Close()) }

// checkFormat sets created.
func (db *database) checkFormat() error {
	var application, version, tables int
	err := db.writer.QueryRow(`SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version`).
		Scan(&application, &version, &tables)
	switch {
	case err != nil:
		return err
	case tables == 0:
		return nil
	case application != applicationID:
		return errors.New("it is the database of another program")
	case version != FormatVersion:
		return fmt.Errorf("it has format %d, and this release reads format %d; use a newer release, or move the file away", version, FormatVersion)
	}
	db.created = true
	// A restored backup has another mode. That works too, if a full disk prevents the change.
	_, _ = db.writer.Exec("PRAGMA journal_mode=WAL")
	return nil
}

func (db *database) create() error {
	_, err := db.writer.Exec(fmt.Sprintf("PRAGMA page_size=%d; PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL", pageBytes))
	if err != nil {
		return err
	}
	err = db.write(func(tx *transaction) {
		_, tx.err = tx.Exec(fmt.Sprintf("%s PRAGMA application_id=%d; PRAGMA user_version=%d", schema, applicationID, FormatVersion))
	})
	db.created = err == nil
	return err
}

// trimLog empties a write-ahead log that a large transaction has grown. If a reader is in the way, a later call does it.
func (db *database) trimLog() {
	if fileSize(db.path+"-wal") > 2*db.logBytes {
		_, _ = db.writer.Exec("PRAGMA wal_checkpoint(TRUNCATE)")
	}
}

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// hasCode reports whether err is SQLite's, with that primary result code.
func hasCode(err error, code int) bool {
	failure, isSQLite := errors.AsType[*sqlite.Error](err)
	return isSQLite && failure.Code()&0xff == code
}

func isDamage(err error) bool {
	return hasCode(err, sqlite3.SQLITE_CORRUPT) || hasCode(err, sqlite3.SQLITE_NOTADB)
}

func isDiskTrouble(err error) bool {
	return hasCode(err, sqlite3.SQLITE_FULL) || hasCode(err, sqlite3.SQLITE_IOERR)
}

// transaction keeps its first error, and does nothing after it.
type transaction struct {
	*sql.Tx
	statements map[string]*sql.Stmt
	err        error
}

func (db *database) write(work func(*transaction)) error {
	return transact(context.Background(), db.writer, work)
}

func (db *database) read(ctx context.Context, work func(*transaction)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// A read is short, and cancelling it would cost its connection.
	return transact(context.WithoutCancel(ctx), db.reader, work)
}

func transact(ctx context.Context, pool *sql.DB, work func(*transaction)) error {
	begun, err := pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	tx := &transaction{Tx: begun, statements: map[string]*sql.Stmt{}}
	work(tx)
	if tx.err != nil {
		_ = tx.Rollback() // After some errors SQLite has rolled back by itself.
		return tx.err
	}
	return tx.Commit()
}

// prepare returns nil once the transaction has failed.
func (tx *transaction) prepare(query string) *sql.Stmt {
	if tx.err == nil && tx.statements[query] == nil {
		tx.statements[query], tx.err = tx.Prepare(query)
	}
	if tx.err != nil {
		return nil
	}
	return tx.statements[query]
}

// exec returns the number of rows changed, and the id of the last row inserted.
func (tx *transaction) exec(query string, args ...any) (changed, id int64) {
	statement := tx.prepare(query)
	if statement == nil {
		return 0, 0
	}
	result, err := statement.Exec(args...)
	if err != nil {
		tx.err = err
		return 0, 0
	}
	changed, _ = result.RowsAffected() // The driver has both at hand.
	id, _ = result.LastInsertId()
	return changed, id
}

// scan copies the columns of a row into targets. A failure ends the loop over the rows.
type scan func(targets ...any)

// query yields a scan for each row.
func (tx *transaction) query(query string, args ...any) iter.Seq[scan] {
	return func(yield func(scan) bool) {
		statement := tx.prepare(query)
		if statement == nil {
			return
		}
		rows, err := statement.Query(args...)
		if err != nil {
			tx.err = err
			return
		}
		defer rows.Close()
		read := func(targets ...any) { tx.fail(rows.Scan(targets...)) }
		for tx.err == nil && rows.Next() {
			if !yield(read) {
				return
			}
		}
		tx.fail(rows.Err())
	}
}

// number returns the one value of a query, or 0 after a failure.
func (tx *transaction) number(query string, args ...any) (n int64) {
	for row := range tx.query(query, args...) {
		row(&n)
	}
	return n
}

func (tx *transaction) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}
