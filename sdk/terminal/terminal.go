// Package terminal names the places where signals can be watched and injected.
package terminal

import (
	"fmt"
	"strings"
)

// Default is the terminal of a capsule that has only one input or output.
const Default = "__default_terminal_value"

// MaxNameLength is the longest name of a service, configuration or terminal, in bytes.
const MaxNameLength = 63

// NameRule describes [ValidName] for error messages.
const NameRule = "1 to 63 letters, digits, _ or -"

// Dir tells an input from an output. Left empty, it means the input if there is one, else the output.
type Dir string

// The directions.
const (
	In  Dir = "in"
	Out Dir = "out"
)

// Valid reports whether d is In, Out or empty.
func (d Dir) Valid() bool { return d == "" || d == In || d == Out }

// Ref names one terminal of one instance of one service.
type Ref struct {
	Service  string
	Instance string
	Terminal string
	Dir      Dir
}

// Parse reads SERVICE/INSTANCE[/TERMINAL]. A terminal left out is [Default].
func Parse(path string) (Ref, error) {
	parts := strings.Split(path, "/")
	if len(parts) == 2 {
		parts = append(parts, Default)
	}
	if len(parts) != 3 || !ValidName(parts[0]) || !ValidName(parts[1]) || !ValidName(parts[2]) {
		return Ref{}, fmt.Errorf("%.200q is not SERVICE/INSTANCE[/TERMINAL], each of %s", path, NameRule)
	}
	return Ref{Service: parts[0], Instance: parts[1], Terminal: parts[2]}, nil
}

// String returns SERVICE/INSTANCE/TERMINAL.
func (r Ref) String() string { return r.Service + "/" + r.Instance + "/" + r.Terminal }

// With returns r with its direction set.
func (r Ref) With(dir Dir) Ref {
	r.Dir = dir
	return r
}

// ValidName reports whether name may name a service, configuration, capsule, terminal or module.
func ValidName(name string) bool {
	for _, c := range []byte(name) {
		if (c|0x20)-'a' >= 26 && c-'0' >= 10 && c != '_' && c != '-' {
			return false
		}
	}
	return name != "" && len(name) <= MaxNameLength
}
