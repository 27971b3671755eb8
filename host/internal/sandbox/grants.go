package sandbox

import (
	"io/fs"
	"os"
	"slices"
)

// Grants records which file each of a policy's paths led to. Landlock allows files, not names: one that
// is renamed over an allowed file, or a device that is plugged in again, stays closed to a process
// that is already confined.
type Grants []grant

type grant struct {
	path     string
	file     fs.FileInfo // nil if there was none
	writable bool
}

// Grants returns what a process that is started now is allowed. It is nil where nothing is confined.
func (p *Policy) Grants() Grants {
	if p == nil || !Available() {
		return nil
	}
	var grants Grants
	for i, path := range slices.Concat(p.Paths, systemPaths()) {
		file, _ := os.Stat(path)
		grants = append(grants, grant{path: path, file: file, writable: i < len(p.Paths)})
	}
	return grants
}

// Replaced returns a path that now leads to a file that was not granted, or "" if there is none.
func (grants Grants) Replaced() string {
	for _, g := range grants {
		now, err := os.Stat(g.path)
		if err == nil && !os.SameFile(now, g.file) && !grants.cover(g) {
			return g.path
		}
	}
	return ""
}

// cover reports whether the file lies in another granted folder, which allows as much.
func (grants Grants) cover(file grant) bool {
	target := realPath(file.path)
	return slices.ContainsFunc(grants, func(dir grant) bool {
		if dir.file == nil || !dir.file.IsDir() || file.writable && !dir.writable {
			return false
		}
		root := realPath(dir.path)
		return root != target && contains(root, target)
	})
}
