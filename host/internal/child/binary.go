package child

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// Binary is a module's program as it was when it was opened. It can be run again whatever is on disk
// by then. Any goroutine may use it.
//
// It costs no copy while the module runs: the open file outlives its name, and the system refuses to
// write to a running program. It is run in place for as long as the path still leads to it, so that
// it finds whatever lies beside it.
type Binary struct {
	path   string
	opened fs.FileInfo
	// checksum tells a file that was only touched from one that was rewritten. SHA-256 would double the work of a start.
	checksum uint64
	pinned   bool
	// script marks a program that usually has further files, and so is always run as it is on disk.
	script bool

	mu     sync.Mutex
	file   *os.File
	sum    string // SHA-256 in hex, once it has been asked for
	copied bool   // file is a private copy, which has no name
}

// OpenBinary opens a program. If pin is not empty, it must be the program's SHA-256.
func OpenBinary(path, pin string) (*Binary, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	b := &Binary{path: path, file: file, pinned: pin != ""}
	if err := b.examine(pin); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Binary) examine(pin string) (err error) {
	b.opened, err = b.file.Stat()
	if err != nil {
		return err
	}
	if b.pinned {
		// The copy is what is hashed and run, so nothing can change between the two.
		if err := b.moveToCopy(); err != nil {
			return err
		}
	} else {
		start := make([]byte, 2)
		_, _ = b.file.ReadAt(start, 0) // What is shorter fails when it is run.
		b.script = bytes.Equal(start, []byte("#!"))
	}
	b.checksum = checksumOf(b.content())
	if b.script {
		b.SHA256() // Nothing keeps it from being written over.
	}
	if !b.IsPinnedTo(pin) {
		return fmt.Errorf("%s has the sha256 %s, but is pinned to %s; it was not run", b.path, b.sum, pin)
	}
	return nil
}

// Path returns where it was found.
func (b *Binary) Path() string { return b.path }

// SHA256 returns its hash in hex, or "" if it can no longer be read as it was.
func (b *Binary) SHA256() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sum != "" {
		return b.sum
	}
	hash := sha256.New()
	if checksumOf(io.TeeReader(b.content(), hash)) == b.checksum {
		b.sum = hex.EncodeToString(hash.Sum(nil))
	}
	return b.sum
}

// Same reports whether both are one program at one path.
func (b *Binary) Same(other *Binary) bool {
	return b.path == other.path && b.checksum == other.checksum
}

var checksumSeed = maphash.MakeSeed()

func checksumOf(content io.Reader) uint64 {
	var hash maphash.Hash
	hash.SetSeed(checksumSeed)
	_, _ = io.Copy(&hash, content) // What is cut short differs.
	return hash.Sum64()
}

func (b *Binary) content() io.Reader { return io.NewSectionReader(b.file, 0, b.opened.Size()) }

func (b *Binary) isUnchanged(now fs.FileInfo, err error) bool {
	return err == nil && os.SameFile(now, b.opened) && now.Size() == b.opened.Size() && now.ModTime().Equal(b.opened.ModTime())
}

// IsOnDisk reports whether its path still holds the same program.
func (b *Binary) IsOnDisk() bool {
	if !b.script && b.isUnchanged(os.Stat(b.path)) {
		return true
	}
	file, err := os.Open(b.path)
	if err != nil {
		return false
	}
	defer file.Close()
	return checksumOf(file) == b.checksum
}

// IsPinnedTo reports whether it is what [OpenBinary] would accept with that pin.
func (b *Binary) IsPinnedTo(pin string) bool {
	if pin == "" {
		return true
	}
	return !b.script && strings.EqualFold(b.SHA256(), pin)
}

// Intact reports whether it can be run again as it was.
func (b *Binary) Intact() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.intact()
}

func (b *Binary) intact() bool {
	switch {
	case b.script:
		return false
	case b.copied || b.isUnchanged(b.file.Stat()):
		return true
	default:
		return checksumOf(b.content()) == b.checksum
	}
}

// CopyPrivately makes a private copy. Call it when the program stops running for more than a moment, since
// its file can then be written over.
func (b *Binary) CopyPrivately() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.copied || !b.intact() {
		return nil
	}
	return b.moveToCopy()
}

func (b *Binary) moveToCopy() error {
	private, err := os.CreateTemp("", "sighost")
	if err != nil {
		return tempError("copy "+b.path, err)
	}
	err = os.Remove(private.Name())
	if err == nil {
		_, err = io.Copy(private, b.content())
	}
	if err != nil {
		private.Close()
		return tempError("copy "+b.path, err)
	}
	b.file.Close()
	b.file, b.copied = private, true
	return nil
}

// runnable returns a path that runs the program: its own, or that of a copy in the private folder dir.
func (b *Binary) runnable(dir string) (string, error) {
	if b.script || !b.pinned && b.IsOnDisk() {
		return b.path, nil
	}
	path := filepath.Join(dir, "program", filepath.Base(b.path))
	if err := b.copyTo(path); err != nil {
		return "", tempError("copy "+b.path, err)
	}
	const mayExecute = 1
	if err := syscall.Access(path, mayExecute); err != nil {
		return "", tempError("run the copy of "+b.path, fmt.Errorf("%w (is it mounted noexec?)", err))
	}
	return path, nil
}

func (b *Binary) copyTo(path string) error {
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	// A process forked while the copy is open would hold it for writing, and running it would fail.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	private, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	_, err = io.Copy(private, b.content())
	return errors.Join(err, private.Close())
}

// Close lets go of the program. A nil Binary may be closed.
func (b *Binary) Close() {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.file.Close()
}
