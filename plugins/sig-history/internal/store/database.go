package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/base/durable"
)

const (
	pageBytes  = 4096
	maxReaders = 4
)

var errCutShort = fmt.Errorf("%w: the file is empty or cut short", codec.ErrDamaged)

// database is the SQLite file. Every transaction is short, and none waits for a client, so the
// write-ahead log stays small.
type database struct {
	path           string
	writer, reader *sql.DB
	// logBytes is the size at which the write-ahead log is copied into the file.
	logBytes int64
	// created says that the file exists. On a full disk it may have to wait. The writer owns it.
	created bool
}

// connect touches the file only when it is first used.
func connect(path string, pragmas ...string) (*sql.DB, error) {
	// On macOS a plain sync leaves the data in the drive's cache.
	query := url.Values{"_pragma": append(pragmas, "busy_timeout(250)", "temp_store(MEMORY)", "synchronous(FULL)", "fullfsync(1)")}
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
	if err == nil {
		pool.SetMaxOpenConns(1)
	}
	return pool, err
}

// openDatabase shares the file with other programs, such as a backup, unless alone is set. Sharing
// needs an index file, for which a full disk has no room.
func openDatabase(path string, logBytes int64, alone bool) (*database, error) {
	pragmas := []string{"wal_autocheckpoint(" + strconv.FormatInt(logBytes/pageBytes, 10) + ")"}
	if alone {
		pragmas = append(pragmas, "locking_mode(EXCLUSIVE)") // The driver runs them in alphabetical order, so before any read.
	}
	writer, err := connect(path, pragmas...)
	if err != nil {
		return nil, err
	}
	db := &database{path: path, writer: writer, reader: writer, logBytes: logBytes}
	if alone {
		return db, nil
	}
	db.reader, err = connect(path, pragmas...)
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	db.reader.SetMaxOpenConns(maxReaders)
	db.reader.SetMaxIdleConns(maxReaders)
	return db, nil
}

func (db *database) close() error { return errors.Join(db.reader.Close(), db.writer.Close()) }

// checkFormat sets created, and returns the file's format, or 0 if there is no file.
func (db *database) checkFormat() (version int, err error) {
	info, err := os.Stat(db.path)
	isMissing := errors.Is(err, os.ErrNotExist)
	switch {
	case isMissing && fileSize(db.path+"-wal") == 0:
		return 0, nil
	case isMissing || (err == nil && info.Size() < pageBytes):
		return 0, errCutShort // SQLite would take it for a new one, and delete its log.
	}
	var application, bytes int64
	err = db.writer.QueryRow(`SELECT application_id, user_version, page_count * page_size
		FROM pragma_application_id, pragma_user_version, pragma_page_count, pragma_page_size, (SELECT count(*) FROM sqlite_schema)`).Scan(&application, &version, &bytes)
	switch {
	case err != nil:
		return 0, err
	case bytes == pageBytes || bytes > fileSize(db.path)+fileSize(db.path+"-wal"):
		return 0, errCutShort
	case application != applicationID:
		return 0, errors.New("it is the database of another program")
	case version < 1 || version > FormatVersion:
		return 0, fmt.Errorf("it has format %d, and this release reads formats up to %d; use a newer release, or move the file away", version, FormatVersion)
	}
	db.created = true
	// A restored backup has another mode. That works too, if a full disk prevents the change.
	_, _ = db.writer.Exec("PRAGMA journal_mode=WAL")
	return version, nil
}

// create makes the file under another name first, so that one without tables is always a damaged one.
func (db *database) create() error {
	draft := durable.Staged(db.path)
	defer os.Remove(draft)
	if err := writeEmpty(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, db.path); err != nil {
		return err
	}
	db.created = true
	return durable.SyncFolder(filepath.Dir(db.path))
}

func writeEmpty(path string) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	pool, err := connect(path)
	if err != nil {
		return err
	}
	_, err = pool.Exec(fmt.Sprintf("PRAGMA page_size=%d; PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=MEMORY", pageBytes))
	if err == nil {
		err = transact(context.Background(), pool, func(tx *transaction) { upgrade(tx, 0) })
	}
	if err == nil {
		_, err = pool.Exec("PRAGMA journal_mode=WAL")
	}
	return errors.Join(err, pool.Close())
}

// trimLog empties a write-ahead log that a large transaction has grown, or that has freed pages: only then does
// the file shrink. If a reader is in the way, a later call does it.
func (db *database) trimLog(freed bool) {
	if freed || fileSize(db.path+"-wal") > 2*db.logBytes {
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
	return errors.Is(err, codec.ErrDamaged) || hasCode(err, sqlite3.SQLITE_CORRUPT) || hasCode(err, sqlite3.SQLITE_NOTADB)
}

func isDiskTrouble(err error) bool {
	return hasCode(err, sqlite3.SQLITE_FULL) || hasCode(err, sqlite3.SQLITE_IOERR) || errors.Is(err, syscall.ENOSPC)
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

// script runs several statements.
func (tx *transaction) script(statements string) {
	if tx.err == nil {
		_, tx.err = tx.Exec(statements)
	}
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
		read := func(targets ...any) { tx.failAsDamaged(rows.Scan(targets...)) }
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

// failAsDamaged takes an error that comes of what is stored, or nil.
func (tx *transaction) failAsDamaged(err error) {
	if err != nil {
		tx.fail(fmt.Errorf("%w: %w", codec.ErrDamaged, err))
	}
}

func (tx *transaction) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}
