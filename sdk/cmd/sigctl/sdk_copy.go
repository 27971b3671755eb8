package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// sdkFolder is where a new module keeps its copy of the SDK, so that it builds wherever it is moved.
const sdkFolder = "third_party/sighost"

// copySDK copies what a module can import: the Go packages of sdk and proto, without their tests.
func (c checkout) copySDK(to string) error {
	source := os.DirFS(c.Source)
	files := []string{"go.mod", "go.sum"}
	for _, root := range []string{"proto", "sdk"} {
		err := fs.WalkDir(source, root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case slices.Contains([]string{"sdk/cmd", "sdk/js"}, path) || entry.Name() == "testdata":
				return fs.SkipDir
			case !entry.IsDir() && !strings.HasSuffix(path, "_test.go"):
				files = append(files, path)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, path := range files {
		if err := copyFile(filepath.Join(c.Source, path), filepath.Join(to, path)); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o666)
}
