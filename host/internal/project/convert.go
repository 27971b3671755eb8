package project

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/base/durable"
	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

// converter converts one project. Its files' names are below dir.
type converter struct {
	dir string
	out io.Writer
	// The configurations that converted services list, and those that the other services do.
	copied, needed map[string]bool
	converted      int
}

// Convert rewrites each service that lists configurations as one YAML file, and tells out what it did.
// A service's old files are removed only once its new one is on disk, and compiles to the same plan.
func Convert(dir string, out io.Writer) error {
	folder, err := claimProject(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	c := converter{dir: dir, out: out, copied: map[string]bool{}, needed: map[string]bool{}}
	services, err := c.readServices()
	if err != nil {
		return fmt.Errorf("%w\nNothing was converted", err)
	}
	var problems []error
	for _, file := range slices.Sorted(maps.Keys(services)) {
		err := c.convertService(file, services[file])
		if err != nil {
			problems = append(problems, fmt.Errorf("%s is left as it is: %w", file, err))
		}
	}
	problems = append(problems, c.removeCopied())
	err = errors.Join(problems...)
	switch {
	case c.converted > 0:
		fmt.Fprintln(out, "Remove `keep_state: false` from a service to keep its state across restarts. Next, check the project with sighost --check.")
	case err == nil:
		fmt.Fprintln(out, "There is nothing to convert.")
	}
	return err
}

// claimProject takes the lock that a host holds for as long as it may write.
func claimProject(dir string) (*os.File, error) {
	folder, err := lockFolder(dir)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("a host has %s open; stop it first", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open and lock %s: %w", dir, cause(err))
	}
	if _, err := os.Lstat(filepath.Join(dir, journalName)); err == nil {
		folder.Close()
		return nil, fmt.Errorf("a crash has interrupted an edit of %s; start a host on it once, which finishes the edit", dir)
	}
	return folder, nil
}

func (c *converter) path(file string) string { return filepath.Join(c.dir, file) }

// readServices fails for any that cannot be read, since that one may need any configuration.
func (c *converter) readServices() (map[string]*document.Node, error) {
	entries, err := os.ReadDir(c.path("services"))
	if err != nil {
		return nil, err
	}
	services := map[string]*document.Node{}
	for _, entry := range entries {
		file := "services/" + entry.Name()
		if strings.HasPrefix(entry.Name(), ".") || !slices.Contains([]string{".cfg", ".yaml", ".yml"}, path.Ext(file)) {
			continue
		}
		services[file], err = c.read(file)
		if err != nil {
			return nil, err
		}
	}
	return services, nil
}

func (c *converter) read(file string) (*document.Node, error) {
	format := document.YAML
	if path.Ext(file) == ".cfg" {
		format = document.JSON
	}
	data, err := text.ReadFile(c.path(file))
	if err != nil {
		return nil, err
	}
	root, err := format.Parse(data)
	r := &document.Report{File: file}
	if err != nil {
		r.Add(err)
	}
	return root, document.Refusal(r)
}

func configurationFile(name string) string { return "configurations/" + name + ".cfg" }

func (c *converter) convertService(file string, root *document.Node) (err error) {
	stem, isJSON := strings.CutSuffix(file, ".cfg")
	users := c.needed
	if isJSON && !plan.IsOneFile(root) {
		err = c.replace(stem, root)
		if err == nil {
			fmt.Fprintf(c.out, "%s -> %s.yaml\n", file, stem)
			users = c.copied
			c.converted++
		}
	}
	for _, name := range plan.Listed(root) {
		users[name] = true
	}
	return err
}

// replace writes STEM.yaml, and then removes STEM.cfg.
func (c *converter) replace(stem string, root *document.Node) error {
	sources := []string{stem + ".cfg"}
	configurations := map[string]*document.Node{}
	for _, name := range plan.Listed(root) {
		if !terminal.ValidName(name) {
			continue // Compiling reports it.
		}
		var err error
		configurations[name], err = c.read(configurationFile(name))
		if err != nil {
			return err
		}
		sources = append(sources, configurationFile(name))
	}
	converted, err := plan.Convert(path.Base(stem), root, configurations)
	if err != nil {
		return err
	}
	// Nobody may read the new file who could not read all that goes into it.
	permissions := fs.FileMode(0o666)
	for _, source := range sources {
		info, err := os.Stat(c.path(source))
		if err != nil {
			return err
		}
		permissions &= info.Mode().Perm()
	}
	if err := c.writeNew(stem, converted, permissions); err != nil {
		return err
	}
	err = os.Remove(c.path(stem + ".cfg"))
	if err != nil {
		return errors.Join(err, os.Remove(c.path(stem+".yaml")))
	}
	return durable.SyncFolder(c.path("services"))
}

// writeNew makes STEM.yaml durable. One that says the same is what an interrupted run has left.
func (c *converter) writeNew(stem string, data []byte, permissions fs.FileMode) error {
	for _, file := range []string{stem + ".yml", stem + ".yaml"} {
		existing, err := os.ReadFile(c.path(file))
		if !errors.Is(err, fs.ErrNotExist) && (path.Ext(file) == ".yml" || !bytes.Equal(existing, data)) {
			return fmt.Errorf("%s is there already", file)
		}
	}
	return durable.WriteFile(c.path(stem+".yaml"), data, permissions)
}

// removeCopied leaves the configurations that a service still lists, and those that none ever did.
func (c *converter) removeCopied() error {
	for name := range c.copied {
		if c.needed[name] {
			continue
		}
		if err := os.Remove(c.path(configurationFile(name))); err != nil {
			return err
		}
	}
	if c.converted > 0 {
		_ = syscall.Rmdir(c.path("configurations")) // Only if it is empty.
	}
	return nil
}

// Converted returns a service in one document, with its configurations copied in, and the ETag of the
// one that it would replace. It changes nothing.
func (p *Project) Converted(name string) (Document, error) {
	l := p.loaded.Load()
	s := l.services[name]
	if s == nil {
		return Document{}, l.missing(place{servicesFolder, name})
	}
	if plan.IsOneFile(s.file.root) {
		return s.Document, nil
	}
	configurations := map[string]*document.Node{}
	for at, f := range l.filesOf(s) {
		if at.Folder == configurationsFolder {
			configurations[at.Name] = f.root
		}
	}
	text, err := plan.Convert(name, s.file.root, configurations)
	if err != nil {
		return Document{}, fault.New(fault.InvalidConfig, "%s cannot be converted: %v", s.file, err)
	}
	root, err := document.YAML.Parse(text)
	if err != nil {
		return Document{}, err
	}
	return Document{Name: name, JSON: root.JSON(), ETag: s.ETag}, nil
}
