package logqueue

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/hashicorp/go-hclog"
)

func TestEachLineIsWrittenInOrderOrCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 6000
		reader, writer := io.Pipe()
		log := New(hclog.LoggerOptions{Output: writer, DisableTime: true})
		for i := range count {
			log.Info(fmt.Sprint(i, " ", strings.Repeat("x", 1000)))
		}
		go func() {
			log.Close()
			writer.Close()
		}()
		text, _ := io.ReadAll(reader)

		written, announced, last := 0, 0, -1
		for line := range strings.Lines(string(text)) {
			var number int
			if _, lines, isNotice := strings.Cut(line, "lines were dropped: lines="); isNotice {
				_, _ = fmt.Sscan(lines, &number)
				announced += number
				continue
			}
			if _, err := fmt.Sscanf(line, "[INFO] %d", &number); err != nil || number <= last {
				t.Fatalf("after %d came %.40q", last, line)
			}
			written, last = written+1, number
		}
		if announced == 0 || written+announced != count || log.Dropped() != uint64(announced) {
			t.Errorf("%d were written, %d announced as dropped and %d counted", written, announced, log.Dropped())
		}
	})
}

func TestCloseGivesUpOnAReaderThatHasStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		defer reader.Close()
		log := New(hclog.LoggerOptions{Output: writer})
		log.Info("stopped")
		began := time.Now()
		log.Close()
		if took := time.Since(began); took != stallLimit {
			t.Errorf("it took %v", took)
		}
	})
}

func TestNothingInTheLogSteersATerminal(t *testing.T) {
	const key = "Süd\u009b\u0085\u202e\U000e0041\x1b"
	for _, inJSON := range []bool{false, true} {
		var out strings.Builder
		log := New(hclog.LoggerOptions{Output: &out, JSONFormat: inJSON})
		log.Info(key, "key", key, "keys", []string{key})
		log.Close()
		line := strings.TrimSuffix(out.String(), "\n")
		if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) || strings.Count(line, `Süd\u009b\u0085\u202e`) != 3 {
			t.Errorf("got %q", line)
		}
		var fields map[string]any
		if err := json.Unmarshal([]byte(line), &fields); inJSON && (err != nil || fields["key"] != key) {
			t.Errorf("%s reads as %v, %v", line, fields, err)
		}
	}
}
