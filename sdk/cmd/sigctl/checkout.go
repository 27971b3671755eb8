package main

import (
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

const modulePath = "github.com/sighost/sighost"

// checkout is sighost's source, with what its go.mod says.
type checkout struct {
	Source, Go string
	Require    []module.Version
}

// findCheckout takes the given folder, or else looks where make install puts the source, and upwards from
// the executable and the working directory. An unpacked release archive is a checkout too.
func findCheckout(given string) (checkout, error) {
	if given != "" {
		if found, ok := readCheckout(given); ok {
			return found, nil
		}
		return checkout{}, usageError("--source %s is not a checkout of sighost: it has no go.mod of %s", given, modulePath)
	}
	// Where one of these is unknown, the search begins at ".".
	executable, _ := os.Executable()
	executable, _ = filepath.EvalSymlinks(executable)
	working, _ := os.Getwd()
	installed := filepath.Join(filepath.Dir(executable), "..", "share", "sighost")
	for _, dir := range []string{installed, filepath.Dir(executable), working} {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if found, ok := readCheckout(dir); ok {
				return found, nil
			}
		}
	}
	return checkout{}, usageError("a module is built against sighost's source; name an unpacked release archive or a clone with --source")
}

func readCheckout(dir string) (found checkout, ok bool) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return found, false
	}
	text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil || modfile.ModulePath(text) != modulePath {
		return found, false
	}
	file, err := modfile.ParseLax("go.mod", text, nil)
	if err != nil || file.Go == nil {
		return found, false
	}
	found = checkout{Source: dir, Go: file.Go.Version}
	for _, required := range file.Require {
		found.Require = append(found.Require, required.Mod)
	}
	return found, true
}
