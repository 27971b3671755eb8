package project

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sighost/sighost/sdk/capsule"
)

// readers is how many files are read and checked at once.
const readers = 8

// contents are a project's checked files.
type contents struct {
	configurations map[string]*Configuration
	services       map[string]*Service
	// users holds the names of the services that list each configuration.
	users map[string]map[string]bool
}

// source is a file to load. One that cannot be read is a problem like any other.
type source struct {
	place
	read func() ([]byte, error)
}

// assemble checks all the files, and reports every problem.
func assemble(sources []source, types map[string]capsule.Type) (contents, error) {
	slices.SortFunc(sources, func(a, b source) int {
		return cmp.Or(strings.Compare(a.Folder, b.Folder), strings.Compare(a.Name, b.Name))
	})
	c := contents{map[string]*Configuration{}, map[string]*Service{}, map[string]map[string]bool{}}
	configurations, first := readFolder(sources, configurationsFolder, func(name string, data []byte, r *report) *Configuration {
		return readConfiguration(name, data, types, r)
	})
	for _, configuration := range configurations {
		c.configurations[configuration.Name] = configuration
	}
	services, second := readFolder(sources, servicesFolder, func(name string, data []byte, r *report) *Service {
		return readService(name, data, catalog{types: types, configurations: c.configurations}, r)
	})
	for _, service := range services {
		c.putService(service)
	}
	return c, refusal(append(first, second...)...)
}

func readFolder[T any](sources []source, folder string, read func(string, []byte, *report) T) ([]T, []report) {
	sources = slices.DeleteFunc(slices.Clone(sources), func(s source) bool { return s.Folder != folder })
	results, reports := make([]T, len(sources)), make([]report, len(sources))
	var group sync.WaitGroup
	for first := range readers {
		group.Go(func() {
			for i := first; i < len(sources); i += readers {
				r := &reports[i]
				r.file = sources[i].String()
				data, err := sources[i].read()
				if err != nil {
					r.add("", err)
					r = new(report) // The name still counts, and nothing more needs saying.
				}
				results[i] = read(sources[i].Name, data, r)
			}
		})
	}
	group.Wait()
	return results, reports
}

func (c contents) putService(s *Service) {
	c.removeService(s.Name)
	c.services[s.Name] = s
	for _, instance := range s.Instances {
		if c.users[instance] == nil {
			c.users[instance] = map[string]bool{}
		}
		c.users[instance][s.Name] = true
	}
}

func (c contents) removeService(name string) {
	old := c.services[name]
	if old == nil {
		return
	}
	delete(c.services, name)
	for _, instance := range old.Instances {
		if delete(c.users[instance], name); len(c.users[instance]) == 0 {
			delete(c.users, instance)
		}
	}
}

func (c contents) usersOf(configuration string) []string {
	return slices.Sorted(maps.Keys(c.users[configuration]))
}

// document returns what is stored at a place. If that is nothing, it has no ETag.
func (c contents) document(at place) Document {
	if s := c.services[at.Name]; s != nil && at.Folder == servicesFolder {
		return s.Document
	}
	if configuration := c.configurations[at.Name]; configuration != nil && at.Folder == configurationsFolder {
		return configuration.Document
	}
	return Document{place: at}
}

func (c contents) sources() []source {
	var sources []source
	add := func(d Document) {
		sources = append(sources, source{d.place, func() ([]byte, error) { return d.JSON, nil }})
	}
	for _, configuration := range c.configurations {
		add(configuration.Document)
	}
	for _, service := range c.services {
		add(service.Document)
	}
	return sources
}
