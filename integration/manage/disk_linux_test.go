package manage_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestAWriteThatFailsHalfWayChangesNothing(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	limit := func(bytes uint64) {
		must(t, unix.Prlimit(a.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	limit(10)
	a.wantEditsRefused(fault.Internal, "file too large")
	limit(150) // The rename's first file fits, and its second does not.
	a.do("POST /configurations/Big/rename", `{"name":"X"}`).WantError(t, fault.Internal, "cannot save services/main.cfg")
	wantEqual(t, a.onDisk(), smallProject)
	limit(unix.RLIM_INFINITY)
	a.ok("POST /configurations/Big/rename", `{"name":"X"}`)
}

func TestAFullAndThenReadOnlyDisk(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		t.Skipf("this user cannot mount a small disk: %v", err)
	}
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	must(t, os.CopyFS(dir, os.DirFS(moduletest.WriteProject(t, "", smallProject))))
	filler := filepath.Join(dir, "filler")
	if err := os.WriteFile(filler, make([]byte, 1<<20), 0o644); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	a := startIn(t, dir)
	a.wantEditsRefused(fault.Internal, "no space left on device")

	// Each page more lets the rename get one file further, the last being its journal.
	for pages := 1; ; pages++ {
		info, err := os.Stat(filler)
		must(t, err)
		must(t, os.Truncate(filler, info.Size()-int64(os.Getpagesize())))
		if a.do("POST /configurations/Big/rename", `{"name":"X"}`).Status == http.StatusOK {
			wantEqual(t, pages, 4)
			break
		}
		wantEqual(t, a.onDisk(), smallProject)
	}
	a.ok("POST /configurations/X/rename", `{"name":"Big"}`)
	a.Stop()

	must(t, unix.Mount("", dir, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	startIn(t, dir).wantEditsRefused(fault.ReadOnly, "read-only file system")
}
