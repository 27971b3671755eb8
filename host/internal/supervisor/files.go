package supervisor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"time"
)

// maxSettingFile is far above any certificate or list of tokens. A larger file is taken for the
// module's data, and its content is not followed.
const maxSettingFile = 16 << 20

// fileHashes are those of the files that path settings name, by the setting.
type fileHashes = map[string][sha256.Size]byte

// readFiles hashes the files that the settings name, to tell later whether they have changed.
// It leaves out folders and devices, and a pipe, which can be read only once.
func (u *setup) readFiles() fileHashes {
	hashes := fileHashes{}
	for key, path := range u.pathSettings() {
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() && info.Size() <= maxSettingFile {
			content, _ := os.ReadFile(path) // The module reports what it cannot read.
			hashes[key] = sha256.Sum256(content)
		}
	}
	return hashes
}

// changedFiles names the settings whose files differ from what the process has read.
func (p *process) changedFiles() []string { return changedKeys(*p.files.Load(), p.readFiles()) }

// outdated names what has changed on disk, and takes effect only in a new process. p may be nil.
func (p *process) outdated() []string {
	if p == nil {
		return nil
	}
	var names []string
	if !p.GetGateway() { // It reads its files again by itself.
		names = p.changedFiles()
	}
	if p.grants.Replaced() != "" {
		names = append(names, "sandbox")
	}
	return names
}

// sandboxWatch notices that a file has been replaced under a process's sandbox.
type sandboxWatch struct {
	set     *Set
	process *process
	nextTry time.Time
}

// check returns errOutdated once a new process would work. Until then the old one is of more use, as
// when a certificate has been replaced and its key not yet.
func (w *sandboxWatch) check(ctx context.Context) error {
	path := w.process.grants.Replaced()
	if path == "" || time.Now().Before(w.nextTry) {
		return nil
	}
	err := w.set.tryOut(ctx, w.process.setup)
	if err == nil {
		return fmt.Errorf("%w: %s is a new file, which its sandbox does not open", errOutdated, path)
	}
	if w.nextTry.IsZero() && ctx.Err() == nil {
		w.set.log.Warn("the module's sandbox does not open a new file, and a new process would not start",
			"module", w.process.GetName(), "path", path, "error", err)
	}
	w.nextTry = time.Now().Add(maxBackoff)
	return nil
}
