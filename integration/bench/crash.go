package main

import (
	"errors"
	"fmt"
	"os"
	"time"
)

// startAfterCrash kills a host whose alarm has so many keys, and times the next until it has taken a reading.
func startAfterCrash(keys int) measure {
	return func(s *stage) (figures, error) {
		h, err := startAlarmHost(s, properties{"max_keys": keys})
		if err != nil {
			return nil, err
		}
		if err := h.send(freezers(keys, 100)); err != nil {
			return nil, err
		}
		s.sleep(1500 * time.Millisecond) // A release without the commit writes its state some time after the answer.
		s.counted[0].kill()
		began := time.Now()
		h, err = startAlarmHost(s, properties{"max_keys": keys})
		if err != nil {
			return nil, err
		}
		temp := 100
		changeOneKey := func() error {
			temp++
			return h.send(fmt.Appendf(nil, `{"id":"freezer-0","temp":%d}`, temp))
		}
		if err := changeOneKey(); err != nil {
			return nil, err
		}
		took := time.Since(began)
		state, err := h.client.Manage().InstanceState(s.ctx, serviceName, alarmName, "")
		if err != nil {
			return nil, err
		}
		if state.KeyCount != keys {
			return nil, fmt.Errorf("%d of %d keys were kept", state.KeyCount, keys)
		}
		f, err := medianTime(101, changeOneKey)
		return figures{startTime: took.Seconds(), oneChange: f[p50]}, err
	}
}

// timeSyncs appends a short record to a file and syncs it, as the log does.
func timeSyncs(s *stage) (figures, error) {
	file, err := os.Create(s.path("log"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	times := make([]time.Duration, 200)
	for i := range times {
		s.sleep(2 * time.Millisecond)
		began := time.Now()
		_, err := file.Write(make([]byte, 256))
		if err := errors.Join(err, file.Sync()); err != nil {
			return nil, err
		}
		times[i] = time.Since(began)
	}
	return figures{p50: percentile(times, 50), p99: percentile(times, 99)}, nil
}
