package child

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// copyPinned copies a binary into the private folder dir while it hashes it, so that what was hashed
// is what runs.
func copyPinned(path, pin, dir string) (string, error) {
	source, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer source.Close()

	// A process forked while the copy is open would hold it for writing, and running it would fail.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	private, err := os.OpenFile(filepath.Join(dir, filepath.Base(path)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(private, hash), source)
	if err = errors.Join(err, private.Close()); err != nil {
		return "", err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(sum, pin) {
		return "", fmt.Errorf("%s has the sha256 %s, but is pinned to %s; it was not run", path, sum, pin)
	}
	return private.Name(), nil
}
