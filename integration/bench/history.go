package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/client"
)

const (
	day = 24 * time.Hour
	// pastInterval lies between two readings of the past.
	pastInterval = 100 * time.Millisecond
)

// historyHost is the release binary, with the history and a capsule of the benchmark's that makes its signals.
type historyHost struct {
	*stage
	client *client.Client
}

func startHistoryHost(s *stage, capsuleType string) (historyHost, error) {
	if err := s.write(oneFileService(step{name: sourceName, kind: capsuleType})); err != nil {
		return historyHost{}, err
	}
	address, err := startSighost(s, "project", "--module", "history", "--module", self())
	if err != nil {
		return historyHost{}, err
	}
	c, err := s.connect(address)
	return historyHost{s, c}, err
}

// queryDay records a day of one freezer, and times queries of it.
func queryDay(s *stage) (figures, error) {
	h, err := startHistoryHost(s, pastType.Name)
	if err != nil {
		return nil, err
	}
	end := time.Now().Truncate(time.Second)
	if err := h.recordDay(end); err != nil {
		return nil, err
	}
	hour, hourErr := h.timeQuery(end, time.Hour, "", int(time.Hour/pastInterval))
	steps, stepsErr := h.timeQuery(end, day, (day / 1000).String(), 1000)
	bytes, sizeErr := sizeOf(s.path("project/.state/modules/history"))
	return figures{lastHour: hour, allInSteps: steps, diskPerSignal: bytes / float64(day/pastInterval)}, errors.Join(hourErr, stepsErr, sizeErr)
}

// recordDay ends with a restart of the module, which seals what a running one seals by age.
func (h historyHost) recordDay(end time.Time) error {
	const slice = 30 * time.Minute
	for done := slice; done <= day; done += slice {
		until := end.Add(done - day)
		order := fmt.Sprintf("[%d,%d]", until.Add(-slice).UnixMilli(), until.UnixMilli())
		if _, err := h.client.Send(h.ctx, entry, strings.NewReader(order)); err != nil {
			return err
		}
		if err := h.awaitRoom(float64(done / pastInterval)); err != nil {
			return err
		}
	}
	if _, err := h.client.Manage().StopModule(h.ctx, "history"); err != nil {
		return err
	}
	_, err := h.client.Manage().StartModule(h.ctx, "history")
	return err
}

// timeQuery returns the median time of a query, whose answer must have so many rows.
func (h historyHost) timeQuery(end time.Time, span time.Duration, step string, rows int) (float64, error) {
	q := client.HistoryQuery{From: fmt.Sprint(end.Add(-span).UnixMilli()), To: fmt.Sprint(end.UnixMilli()), Step: step}
	f, err := medianTime(5, func() error {
		answer, err := h.client.History(h.ctx, entry, q)
		if err != nil {
			return err
		}
		defer answer.Close()
		var body strings.Builder
		if _, err := io.Copy(&body, answer); err != nil {
			return err
		}
		// A span that does not begin with a step has one more.
		if found := strings.Count(body.String(), `"t":`); found < rows || found > rows+1 {
			return fmt.Errorf("the answer has %d rows, not %d", found, rows)
		}
		return nil
	})
	return f[p50], err
}

func sizeOf(dir string) (bytes float64, err error) {
	err = filepath.Walk(dir, func(_ string, file fs.FileInfo, err error) error {
		if err == nil && !file.IsDir() {
			bytes += float64(file.Size())
		}
		return err
	})
	return bytes, err
}
