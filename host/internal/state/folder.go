// Package state keeps what must outlast the host: the commit log, with the state of services and what
// waits for sinks and followers, and a folder for each module that keeps files.
package state

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/durable"
)

// DefaultName is the folder's name inside the project, unless the operator names another.
const DefaultName = ".state"

// Folder is the state folder. One host at a time holds it. Any goroutine may use it.
type Folder struct {
	dir  string
	disk Disk
	log  hclog.Logger

	mu      sync.Mutex
	lock    *os.File // nil until the folder is held
	private bool     // it needs no lock
	problem error    // why state is not kept now
	damage  string
}

// Open takes the folder if it exists or the operator has named it; the default one is otherwise
// made on first need. Only a named folder that cannot be used is an error: see [Folder.Problem].
func Open(dir string, explicit bool, log hclog.Logger) (*Folder, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{dir: dir, disk: directory(dir), log: log}
	if explicit {
		f.lock, err = take(dir)
		if err != nil {
			return nil, err
		}
		return f, nil
	}
	_, err = os.Stat(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		_ = f.claim() // It is logged, and shown by Problem.
	}
	return f, nil
}

// On returns a folder that is only a disk for the log.
func On(disk Disk, log hclog.Logger) *Folder { return &Folder{disk: disk, log: log, private: true} }

func (f *Folder) logger() hclog.Logger {
	if f == nil {
		return hclog.NewNullLogger()
	}
	return f.log
}

// Dir returns the folder's absolute path.
func (f *Folder) Dir() string { return f.dir }

// Problem returns why state is not kept, or nil.
func (f *Folder) Problem() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.problem
}

// Damage says why the state that the host started with is stale, or is empty.
func (f *Folder) Damage() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.damage
}

func (f *Folder) setDamage(report string) {
	f.log.Error("some kept state is lost", "reason", report)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.damage = report
}

// ModuleDir makes a module's own folder, and returns its path.
func (f *Folder) ModuleDir(name string) (string, error) {
	if err := f.claim(); err != nil {
		return "", err
	}
	dir := filepath.Join(f.dir, "modules", name)
	return dir, os.MkdirAll(dir, 0o700)
}

// WriteFile replaces a small file of the host's own.
func (f *Folder) WriteFile(name string, data []byte) error {
	if err := f.claim(); err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(f.dir, name), data, 0o600)
}

// Used reports whether a host or a module has kept anything in the folder.
func (f *Folder) Used() bool {
	files := os.DirFS(f.dir)
	_, err := fs.Stat(files, fileName)
	ofModules, _ := fs.Glob(files, "modules/*/*") // The pattern is well formed.
	return err == nil || len(ofModules) > 0
}

// Close lets another host take the folder.
func (f *Folder) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lock == nil {
		return
	}
	// A child between its fork and its exec shares the descriptor, so closing is not enough.
	_ = syscall.Flock(int(f.lock.Fd()), syscall.LOCK_UN)
	f.lock.Close()
	f.lock, f.problem = nil, fs.ErrClosed
}

func (f *Folder) held() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lock != nil || f.private
}

// claim takes the folder unless it is held. A refusal is final: a host that began without the
// kept state must not write over it later.
func (f *Folder) claim() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lock != nil || f.private {
		return nil
	}
	if f.problem == nil {
		f.lock, f.problem = take(f.dir)
		if f.problem != nil {
			f.log.Warn("state is not kept", "reason", f.problem)
		}
	}
	return f.problem
}

// setProblem records whether the last write worked, and logs a change.
func (f *Folder) setProblem(problem error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case problem != nil && f.problem == nil:
		f.log.Warn("state is not kept", "reason", problem)
	case problem == nil && f.problem != nil:
		f.log.Info("state is kept again")
	}
	f.problem = problem
}

// take makes and locks the folder. The system releases the lock when the host dies.
func take(dir string) (*os.File, error) {
	lock, err := openLock(dir)
	if err != nil {
		return nil, fmt.Errorf("the state folder %s cannot be written: %w; choose another with --state-dir", dir, err)
	}
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		holder, _ := io.ReadAll(io.LimitReader(lock, 20))
		err = fmt.Errorf("it is held by another host, process %s", strings.TrimSpace(string(holder)))
	}
	if err == nil {
		err = sign(dir, lock)
	}
	if err != nil {
		lock.Close()
		return nil, fmt.Errorf("the state folder %s cannot be used: %w; choose another with --state-dir", dir, err)
	}
	return lock, nil
}

func openLock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
}

// sign names this process in the lock, and keeps the folder out of version control.
func sign(dir string, lock *os.File) error {
	// Padded, so that it overwrites a longer number without needing new space on a full disk.
	if _, err := lock.WriteAt(fmt.Appendf(nil, "%-10s\n", strconv.Itoa(os.Getpid())), 0); err != nil {
		return err
	}
	ignore := filepath.Join(dir, ".gitignore")
	_, err := os.Stat(ignore)
	if errors.Is(err, fs.ErrNotExist) {
		return os.WriteFile(ignore, []byte("*\n"), 0o600)
	}
	return err
}
