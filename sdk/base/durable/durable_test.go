package durable

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAWriteReplacesTheFileAndLeavesNothingElse(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a")
	for _, leftover := range []string{path, Staged(path)} {
		if err := os.WriteFile(leftover, []byte("older and longer"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := WriteFile(path, []byte("new"), 0o600); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(dir)
	info, err := os.Stat(path)
	if err != nil || string(data) != "new" || len(entries) != 1 || info.Mode() != 0o600 {
		t.Errorf("got %q, %v, %v", data, entries, err)
	}
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	folder := filepath.Join(dir, "a")
	if err := os.Mkdir(folder, 0o755); err != nil {
		t.Fatal(err)
	}
	err := WriteFile(folder, nil, 0o600)
	entries, _ := os.ReadDir(dir)
	if err == nil || len(entries) != 1 {
		t.Errorf("got %v, %v", entries, err)
	}
}
