package project

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/durable"
	"github.com/sighost/sighost/sdk/fault"
)

// disk is a project's folder.
type disk struct {
	dir string
	// cache has the services, configurations and parameters, and commonCache the tables and blueprints.
	cache, commonCache fileCache
	log                hclog.Logger
	// syncFolder makes a folder's entries durable. A test replaces it with one that fails.
	syncFolder func(path string) error
}

func newDisk(dir string, log hclog.Logger) *disk {
	if log == nil {
		log = hclog.NewNullLogger()
	}
	return &disk{dir: dir, cache: newFileCache(), commonCache: newFileCache(), log: log, syncFolder: durable.SyncFolder}
}

func (d *disk) path(name fileName) string {
	return filepath.Join(d.dir, name.Folder, name.Name+name.Extension)
}

// read returns nil if there is no such file.
func (d *disk) read(name fileName) *file { return d.cache.read(d.path(name), name) }

// find reads a service or a configuration in whichever format it has, or returns nil.
func (d *disk) find(at place) *file { return d.readOneOf(at, extensions[at.Folder]) }

func (d *disk) readOneOf(at place, extensions []string) *file {
	var found *file
	for _, extension := range extensions {
		f := d.read(fileName{at, extension})
		switch {
		case f == nil:
		case found != nil:
			return sameName(found, f)
		default:
			found = f
		}
	}
	return found
}

func sameName(first, second *file) *file {
	return &file{fileName: second.fileName, err: fmt.Errorf("has the same name as %s; remove or rename one of them", first)}
}

// holds reports whether a place has the document with that ETag; for "", whether it has no file.
func (d *disk) holds(at place, etag string) bool {
	f := d.find(at)
	return f.tag() == etag && (f == nil || f.err == nil)
}

// listing is what a project's folder holds.
type listing struct {
	files map[place]*file
	// passedOver are the files that are not read, though someone may have meant them to be.
	passedOver []string
}

// scan reads the project as it will be once an interrupted edit is finished. It writes nothing.
func (d *disk) scan() (listing, error) {
	names, passedOver, err := d.list()
	if err != nil {
		return listing{}, fault.New(fault.InvalidConfig, "%v", err)
	}
	files := d.readAll(&d.cache, names)
	if err := d.overlayJournal(files); err != nil {
		return listing{}, fault.New(fault.InvalidConfig, "%v", err)
	}
	maps.DeleteFunc(files, func(_ place, f *file) bool { return f == nil })
	d.cache.keepOnly(files)
	return listing{files, passedOver}, nil
}

func (d *disk) readAll(cache *fileCache, names []fileName) map[place]*file {
	read := make([]*file, len(names))
	inParallel(len(names), func(i int) { read[i] = cache.read(d.path(names[i]), names[i]) })
	files := make(map[place]*file, len(names))
	for _, f := range read {
		switch {
		case f == nil:
		case files[f.place] == nil:
			files[f.place] = f
		default:
			files[f.place] = sameName(files[f.place], f)
		}
	}
	return files
}

// list returns the files that are to be read, and those that are not.
func (d *disk) list() (names []fileName, passedOver []string, err error) {
	info, err := os.Stat(d.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil, fmt.Errorf("there is no project at %s; name its folder with -p, or make one with: sigctl new project %[1]s", d.dir)
	case err != nil:
		return nil, nil, fmt.Errorf("cannot open the project folder %s: %w", d.dir, cause(err))
	case !info.IsDir():
		return nil, nil, fmt.Errorf("the project %s is a file; give -p the folder that holds services/", d.dir)
	}
	for _, folder := range folders {
		more, others, err := d.listFolder(folder, extensions[folder])
		if err != nil {
			return nil, nil, err
		}
		names, passedOver = append(names, more...), append(passedOver, others...)
	}
	hasServices := slices.ContainsFunc(names, func(name fileName) bool { return name.Folder == servicesFolder })
	return names, append(passedOver, d.strays(hasServices)...), nil
}

func (d *disk) listFolder(folder string, readable []string) (names []fileName, passedOver []string, err error) {
	entries, err := visibleEntries(filepath.Join(d.dir, folder))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: cannot read the folder: %w", folder, cause(err))
	}
	for _, entry := range entries {
		extension := path.Ext(entry)
		if slices.Contains(readable, extension) {
			names = append(names, fileName{place{folder, strings.TrimSuffix(entry, extension)}, extension})
		} else {
			passedOver = append(passedOver, path.Join(folder, entry))
		}
	}
	return names, passedOver, nil
}

// strays returns what stands at the top of the project and looks like parameters, or, if there are no
// services, like one of those.
func (d *disk) strays(hasServices bool) []string {
	entries, _ := visibleEntries(d.dir) // They are only a hint.
	var strays []string
	for _, entry := range entries {
		lower := strings.ToLower(entry)
		extension := path.Ext(entry)
		switch {
		case entry == servicesFolder, entry == paramsName+extension && slices.Contains(paramsExtensions, extension):
		case strings.HasPrefix(lower, "param"):
			strays = append(strays, entry)
		case hasServices:
		case strings.HasPrefix(lower, "service"), slices.Contains(extensions[servicesFolder], extension):
			strays = append(strays, entry)
		}
	}
	return strays
}

// visibleEntries leaves out dot files, editors' backups and spreadsheets' locks. A missing folder is empty. They are sorted.
func visibleEntries(folder string) ([]string, error) {
	dir, err := os.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	isHidden := func(name string) bool {
		return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || strings.HasSuffix(name, "~")
	}
	return slices.DeleteFunc(names, isHidden), err
}

// workers is how many files are read, or checked by a module, at once.
const workers = 8

func inParallel(count int, do func(i int)) {
	var group sync.WaitGroup
	for first := range min(workers, count) {
		group.Go(func() {
			for i := first; i < count; i += workers {
				do(i)
			}
		})
	}
	group.Wait()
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
