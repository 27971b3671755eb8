package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
)

// minBytes leaves room beside the tables of an empty store.
const minBytes = 128 << 10

func declareSettings(m *module.Module, options *store.Options) {
	terminals, keep, maxBytes := []string{"*/*/*"}, "7d", "1GiB"
	module.Setting(m, &terminals, "terminals", "The outputs to record, as SERVICE/INSTANCE/TERMINAL with * for a part")
	module.Setting(m, &keep, "keep", "Age at which signals are deleted, such as 12h or 30d; each key's newest stays")
	module.Setting(m, &maxBytes, "max_bytes", "Size on disk, such as 500MiB, past which the oldest signals of the largest terminals are deleted")
	m.OnConfigure(func() (err error) {
		options.Terminals, err = terminal.ParsePatterns(terminals)
		if err != nil {
			return fmt.Errorf("history.terminals: %w", err)
		}
		if len(terminals) == 0 {
			return errors.New("history.terminals needs a pattern, such as plant/*/*")
		}
		var valid bool
		options.Keep, valid = parseDuration(keep)
		if !valid || options.Keep < time.Second {
			return fmt.Errorf("history.keep must be a duration from 1s on, such as 12h or 30d, not %.200q", keep)
		}
		options.MaxBytes = parseSize(maxBytes)
		if options.MaxBytes < minBytes {
			return fmt.Errorf("history.max_bytes must be a size from 128KiB on, such as 500MiB or 2000000000, not %.200q", maxBytes)
		}
		return nil
	})
}

var durationForm = regexp.MustCompile(`^(?:([\d.]+)w)?(?:([\d.]+)d)?((?:[\d.]+(?:h|ms|m|s))*)$`)

// parseDuration reads such as 500ms, 1h30m, 7d or 2w. A day is 24 hours.
func parseDuration(text string) (sum time.Duration, valid bool) {
	const longest = 200 * 365 * 24 * time.Hour
	parts := durationForm.FindStringSubmatch(text)
	if parts == nil || text == "" {
		return 0, false
	}
	for _, part := range []struct {
		text, unit string
		times      time.Duration
	}{{parts[1], "h", 7 * 24}, {parts[2], "h", 24}, {parts[3], "", 1}} {
		if part.text == "" {
			continue
		}
		d, err := time.ParseDuration(part.text + part.unit)
		if err != nil || d > (longest-sum)/part.times {
			return 0, false
		}
		sum += d * part.times
	}
	return sum, true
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
