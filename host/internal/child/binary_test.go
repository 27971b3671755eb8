package child

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestABinaryRunsAsItWasWhateverHappensOnDisk(t *testing.T) {
	later := time.Now().Add(time.Hour)
	for name, c := range map[string]struct {
		change  func(b *Binary) error
		inPlace bool
	}{
		"nothing":  {func(*Binary) error { return nil }, true},
		"touched":  {func(b *Binary) error { return os.Chtimes(b.path, later, later) }, true},
		"deleted":  {func(b *Binary) error { return os.Remove(b.path) }, false},
		"replaced": {func(b *Binary) error { return replace(b.path) }, false},
		"touched, then replaced": {func(b *Binary) error {
			must(t, os.Chtimes(b.path, later, later))
			return replace(b.path)
		}, false},
		"secured, then written over": {func(b *Binary) error {
			must(t, b.CopyPrivately())
			must(t, os.WriteFile(b.path, []byte("new"), 0o700))
			return os.Chtimes(b.path, later, later)
		}, false},
	} {
		path := filepath.Join(t.TempDir(), "sig-a")
		must(t, os.WriteFile(path, []byte("old"), 0o700))
		b, err := OpenBinary(path, "")
		must(t, err)
		must(t, c.change(b))
		runnable, err := b.runnable(t.TempDir())
		must(t, err)
		content, err := os.ReadFile(runnable)
		must(t, err)
		if !b.Intact() || string(content) != "old" || (runnable == path) != c.inPlace || b.IsOnDisk() != c.inPlace {
			t.Errorf("%s: it runs %q from %s; kept %v, on disk %v", name, content, runnable, b.Intact(), b.IsOnDisk())
		}
		b.Close()
	}
}

func replace(path string) error {
	if err := os.WriteFile(path+".new", []byte("new"), 0o700); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func TestACopyThatCannotBeMadeBlamesTMPDIR(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sig-a")
	must(t, os.WriteFile(path, []byte("old"), 0o700))
	t.Setenv("TMPDIR", path+"-missing")
	_, err := OpenBinary(path, strings.Repeat("0", 64))
	if err == nil || !strings.Contains(err.Error(), "temporary folder "+path+"-missing: no such file or directory; set TMPDIR") {
		t.Errorf("got %v", err)
	}
}
