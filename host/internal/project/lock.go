package project

import (
	"errors"
	"os"
	"syscall"

	"github.com/sighost/sighost/sdk/fault"
)

// lock is the right to write to a project. It is held on the folder itself, so it leaves no file,
// and the system releases it when the host dies.
type lock struct {
	folder *os.File
	// refusal is why it is not held.
	refusal error
}

// take gets the lock if it can. A folder that has been replaced since the last time is locked anew.
func (l *lock) take(dir string) {
	if l.folder != nil {
		held, _ := l.folder.Stat()
		current, err := os.Stat(dir)
		if err == nil && os.SameFile(held, current) {
			return
		}
	}
	l.release()
	folder, err := lockFolder(dir)
	switch {
	case err == nil:
		l.folder, l.refusal = folder, nil
	case errors.Is(err, syscall.EWOULDBLOCK):
		l.refusal = fault.New(fault.ReadOnly, "the project is read-only here, because another host had it open first; edit it there, or stop that host and restart this runtime")
	default:
		l.refusal = fault.New(fault.ReadOnly, "the project is read-only, because its folder cannot be locked: %v", cause(err))
	}
}

func lockFolder(dir string) (*os.File, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err != nil {
		folder.Close()
		return nil, err
	}
	return folder, nil
}

func (l *lock) release() {
	if l.folder != nil {
		// A child between its fork and its exec shares the descriptor, so closing is not enough.
		_ = syscall.Flock(int(l.folder.Fd()), syscall.LOCK_UN)
		l.folder.Close()
	}
	l.folder, l.refusal = nil, ErrSuspended
}
