package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/text"
)

// maxFileSize leaves room for the indentation of the largest body that the API takes.
const maxFileSize = 16 << 20

var errTooLarge = fmt.Errorf("is over the limit of %d MiB", maxFileSize>>20)

// disk is a project's folder.
type disk string

func (d disk) path(at place) string { return filepath.Join(string(d), at.String()) }

// load reads the project as it will be once an interrupted edit is finished. It writes nothing.
func (d disk) load(types map[string]capsule.Type) (contents, error) {
	paths, err := d.list()
	if err == nil {
		err = d.overlayJournal(paths)
	}
	if err != nil {
		return contents{}, fault.New(fault.InvalidConfig, "%v", err)
	}
	sources := make([]source, 0, len(paths))
	for at, path := range paths {
		sources = append(sources, source{at, func() ([]byte, error) { return readFile(path) }})
	}
	return assemble(sources, types)
}

func (d disk) list() (map[place]string, error) {
	if info, err := os.Stat(string(d)); err != nil {
		return nil, fmt.Errorf("cannot open the project folder %s: %w; name the project with -p", d, cause(err))
	} else if !info.IsDir() {
		return nil, fmt.Errorf("the project %s is a file; give -p the folder that holds configurations/ and services/", d)
	}
	paths := map[place]string{}
	for _, folder := range folders {
		entries, err := os.ReadDir(filepath.Join(string(d), folder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: cannot read the folder: %w", folder, cause(err))
		}
		for _, entry := range entries {
			if name, ours := strings.CutSuffix(entry.Name(), extension); ours && !strings.HasPrefix(entry.Name(), ".") {
				paths[place{folder, name}] = d.path(place{folder, name})
			}
		}
	}
	return paths, nil
}

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, cause(err)
	case !info.Mode().IsRegular(): // Opening a pipe would block.
		return nil, errors.New("is not a regular file")
	case info.Size() > maxFileSize:
		return nil, errTooLarge
	}
	data, err := text.ReadFile(path)
	return data, cause(err)
}

// holds reports whether a file has the document with that ETag; for "", whether there is no file.
func (d disk) holds(at place, etag string) bool {
	data, err := readFile(d.path(at))
	if err != nil {
		return etag == "" && errors.Is(err, fs.ErrNotExist)
	}
	tree, err := parseTree(data)
	return err == nil && documentOf(at, tree).ETag == etag
}

// cause leaves out the path of a system call's error, for a message that names the file itself.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	if failed, ok := errors.AsType[*os.LinkError](err); ok {
		return failed.Err
	}
	return err
}
