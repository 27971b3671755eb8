package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sighost/sighost/sdk/base/durable"
)

const (
	recordVersion = 1
	recordSuffix  = ".json"
	// publisherFile holds [publisher.session], in digits.
	publisherFile = "publisher.began"
)

// records is the folder with a file SERVICE.json for each session at the broker. It is "" if the host has none to give.
type records string

type record struct {
	Version  int      `json:"version"`
	ClientID string   `json:"client_id"`
	Filters  []string `json:"filters"`
}

// load returns the records by service. The error tells of those that it could not read.
func (dir records) load() (map[string]record, error) {
	if dir == "" {
		return nil, nil
	}
	files, err := os.ReadDir(string(dir))
	loaded, problems := map[string]record{}, []error{err}
	for _, file := range files {
		service, isRecord := strings.CutSuffix(file.Name(), recordSuffix)
		if !isRecord {
			continue
		}
		r, err := dir.read(service)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", dir.path(service), err))
			continue
		}
		loaded[service] = r
	}
	return loaded, errors.Join(problems...)
}

func (dir records) path(service string) string {
	return filepath.Join(string(dir), service+recordSuffix)
}

func (dir records) read(service string) (r record, err error) {
	text, err := os.ReadFile(dir.path(service))
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(text, &r)
	if err != nil {
		return r, err
	}
	if r.Version != recordVersion {
		return r, fmt.Errorf("it has version %d, not %d", r.Version, recordVersion)
	}
	for _, filter := range r.Filters {
		err = errors.Join(err, checkFilter(filter))
	}
	return r, err
}

// save replaces a record, or removes one that has no filters.
func (dir records) save(service string, r record) error {
	if dir == "" {
		return nil
	}
	path := dir.path(service)
	if len(r.Filters) == 0 {
		err := os.Remove(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	r.Version = recordVersion
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, text, 0o600)
}

// publisherSession returns 0 if there is no record.
func (dir records) publisherSession() int64 {
	if dir == "" {
		return 0
	}
	text, _ := os.ReadFile(filepath.Join(string(dir), publisherFile))
	began, _ := strconv.ParseInt(string(text), 10, 64)
	return began
}

func (dir records) savePublisherSession(began int64) error {
	if dir == "" {
		return nil
	}
	return durable.WriteFile(filepath.Join(string(dir), publisherFile), strconv.AppendInt(nil, began, 10), 0o600)
}
