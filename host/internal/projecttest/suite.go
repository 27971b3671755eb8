// Package projecttest runs a project's own tests, tests/*.yaml, on a virtual clock. The capsules of
// modules are stood in for, so a test needs no broker and opens no port.
package projecttest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
)

const folder = "tests"

// Suite is all of a project's tests, checked and ready to run.
type Suite struct {
	tests      []*test
	passedOver []string
}

// Load reads the tests of the project in dir, or reports every problem, one a line.
func Load(dir string, loaded *project.Loaded) (*Suite, error) {
	entries, err := os.ReadDir(filepath.Join(dir, folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	suite := new(Suite)
	var reports []*document.Report
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		switch extension := path.Ext(name); {
		case strings.HasPrefix(entry.Name(), "."), strings.HasSuffix(name, "~"):
		case extension != ".yaml" && extension != ".yml":
			suite.passedOver = append(suite.passedOver, fmt.Sprintf("%q", name))
		default:
			r := reader{Report: &document.Report{File: name}, project: loaded}
			root, err := project.ReadYAML(filepath.Join(dir, name))
			if err != nil {
				r.Add(err)
			}
			suite.tests = append(suite.tests, r.readFile(root)...)
			reports = append(reports, r.Report)
		}
	}
	return suite, document.Refusal(reports...)
}

// Run runs every test, and writes a line for each to out. Only the capsule types in builtIn run as
// they are. It is an error if a test fails, or if there is none.
func (s *Suite) Run(ctx context.Context, builtIn []capsule.Type, out io.Writer) error {
	if len(s.passedOver) > 0 {
		fmt.Fprintf(out, "passed over %s (read are tests/*.yaml and *.yml)\n", hint.List(s.passedOver))
	}
	if len(s.tests) == 0 {
		return errors.New("the project has no tests in tests/*.yaml; `sigctl new project DIR` writes one to start from")
	}
	failed := 0
	for _, t := range s.tests {
		failure := t.run(ctx, builtIn)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case failure == nil:
			fmt.Fprintf(out, "ok    %s: %s\n", t.file, t.name)
		default:
			failed++
			fmt.Fprintf(out, "FAIL  %s:%d: %s\n", t.file, failure.line, t.name)
			for _, line := range failure.details {
				fmt.Fprintf(out, "      %s\n", line)
			}
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, counted(len(s.tests), "test"))
	}
	fmt.Fprintf(out, "%s passed\n", counted(len(s.tests), "test"))
	return nil
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
