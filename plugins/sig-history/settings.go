package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/base/calendar"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
)

const (
	// minBytes leaves room beside the tables of an empty store.
	minBytes = 128 << 10
	// defaultKeep also holds where the setting has only patterns.
	defaultKeep = 7 * 24 * time.Hour
)

func declareSettings(m *module.Module, options *store.Options) {
	terminals, keep, keepAlarms, maxBytes := []string{"*/*/*"}, "7d", "400d", "1GiB"
	module.Setting(m, &terminals, "terminals", "The outputs to record, as SERVICE/INSTANCE/TERMINAL with * for a part")
	module.Setting(m, &keep, "keep", "Age at which signals are deleted, and ages for patterns, as in 7d,cold/hourly/*=1825d; each key's newest stays")
	module.Setting(m, &keepAlarms, "keep_alarms", "Age at which the events of the alarms' journal are deleted")
	module.Setting(m, &maxBytes, "max_bytes", "Size on disk, such as 500MiB, past which the oldest signals of the largest terminals are deleted")
	m.OnConfigure(func() (err error) {
		options.Terminals, err = terminal.ParsePatterns(terminals)
		if err != nil {
			return fmt.Errorf("history.terminals: %w", err)
		}
		if len(terminals) == 0 {
			return errors.New("history.terminals needs a pattern, such as plant/*/*")
		}
		options.Keep, options.KeepFor, err = parseKeep(keep)
		if err != nil {
			return fmt.Errorf("history.keep %w", err)
		}
		options.KeepAlarms, err = parseAge(keepAlarms)
		if err != nil {
			return fmt.Errorf("history.keep_alarms %w", err)
		}
		options.MaxBytes = parseSize(maxBytes)
		if options.MaxBytes < minBytes {
			return fmt.Errorf("history.max_bytes must be a size from 128KiB on, such as 500MiB or 2000000000, not %.200q", maxBytes)
		}
		return nil
	})
}

func parseAge(text string) (time.Duration, error) {
	age, valid := calendar.ParseDuration(strings.TrimSpace(text))
	if !valid || age < time.Second {
		return 0, fmt.Errorf("must be a duration from 1s on, such as 12h or 30d, not %.200q", text)
	}
	return age, nil
}

// parseKeep reads such as 7d,cold/hourly/*=1825d.
func parseKeep(text string) (keep time.Duration, keepFor map[terminal.Ref]time.Duration, err error) {
	keepFor = map[terminal.Ref]time.Duration{}
	everything := terminal.Ref{Service: "*", Instance: "*", Terminal: "*"}
	for item := range strings.SplitSeq(text, ",") {
		pattern := everything
		path, age, hasPattern := strings.Cut(item, "=")
		if hasPattern {
			pattern, err = parsePattern(strings.TrimSpace(path))
		} else {
			age = item
		}
		if err != nil {
			return 0, nil, fmt.Errorf("has a wrong pattern: %w", err)
		}
		if keepFor[pattern] != 0 {
			return 0, nil, fmt.Errorf("has two ages for %v", pattern)
		}
		keepFor[pattern], err = parseAge(age)
		if err != nil {
			return 0, nil, err
		}
	}
	keep = cmp.Or(keepFor[everything], defaultKeep)
	delete(keepFor, everything)
	return keep, keepFor, nil
}

// parsePattern takes SERVICE/INSTANCE for all of its terminals.
func parsePattern(path string) (terminal.Ref, error) {
	if strings.Count(path, "/") == 1 {
		path += "/*"
	}
	patterns, err := terminal.ParsePatterns([]string{path})
	if err != nil {
		return terminal.Ref{}, err
	}
	return patterns[0], nil
}

var (
	sizeForm  = regexp.MustCompile(`^(\d{1,15}(?:\.\d+)?) ?([A-Za-z]*)$`)
	sizeUnits = map[string]float64{
		"": 1, "B": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40,
	}
)

// parseSize returns 0 for what is no size.
func parseSize(text string) int64 {
	parts := sizeForm.FindStringSubmatch(text)
	if parts == nil {
		return 0
	}
	number, _ := strconv.ParseFloat(parts[1], 64) // The form admits only numbers.
	return int64(min(number*sizeUnits[parts[2]], 1<<60))
}
