package child

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
)

func FuzzOutput(f *testing.F) {
	for _, seed := range []string{"plain\r\n", `{"@message":1}`, `{"@message":"a\nb","@level":"off","k\u001b":{"x":"hunter22"}}`, strings.Repeat("x", 2*maxLineBytes) + "\nnext"} {
		f.Add(seed, 7)
	}
	secrets := strings.NewReplacer("hunter22", "[secret]")
	f.Fuzz(func(t *testing.T, written string, chunk int) {
		split := func(chunk int) (lines []string) {
			w := lineWriter{emit: func(line string) { lines = append(lines, line) }}
			for piece := range slices.Chunk([]byte(written), max(chunk, 1)) {
				_, _ = w.Write(piece)
			}
			w.flush()
			return lines
		}
		lines := split(chunk)
		if !slices.Equal(lines, split(len(written))) {
			t.Error("the lines depend on the size of the writes")
		}
		for _, line := range lines {
			shown := parseEntry(line, secrets).String()
			if len(line) > maxLineBytes+32 || strings.ContainsFunc(shown, unicode.IsControl) || strings.Contains(shown, "hunter22") {
				t.Errorf("%q is shown as %q", line, shown)
			}
		}
	})
}

func TestLastWordsAreReadPastTheDeadline(t *testing.T) {
	pipe, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	defer held.Close()
	_, _ = held.WriteString("last\nwords")
	_ = pipe.SetReadDeadline(time.Now())
	var lines []string
	(&lineWriter{emit: func(line string) { lines = append(lines, line) }}).consume(pipe)
	if !slices.Equal(lines, []string{"last", "words"}) {
		t.Errorf("got %q", lines)
	}
}
