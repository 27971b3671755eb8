package child

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/text"
)

const (
	linesPerSecond = 1000
	bytesPerSecond = 1 << 20
	keptLines      = 12
	keptLineBytes  = 300
	// shortestSecret is where hiding a secret would garble more than it hides.
	shortestSecret = 4
)

// A module may have printed something without a newline just before the handshake. A sixth field is
// left out: a certificate there would panic go-plugin, which has not been set up for TLS.
var handshakeLine = regexp.MustCompile(`1\|(\d{1,9})\|(?:unix|tcp)\|[^|]*\|?[^|]*`)

// Output passes what a process writes on to the log, within bounds, and keeps its last lines.
type Output struct {
	handshake       *io.PipeReader
	handshakeWriter *io.PipeWriter

	mu         sync.Mutex
	log        hclog.Logger
	secrets    *strings.Replacer
	version    int
	shookHands bool
	headline   string // the first line of a Go crash, which its stack would push out
	last       []string

	second       time.Time
	lines, bytes int // logged in that second
	skipped      int
}

// NewOutput returns the output of one process.
func NewOutput(log hclog.Logger) *Output {
	o := &Output{log: log, secrets: strings.NewReplacer()}
	o.handshake, o.handshakeWriter = io.Pipe()
	return o
}

// SetLogger replaces the logger, once the module's name is known.
func (o *Output) SetLogger(log hclog.Logger) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.log = log
}

func (o *Output) logger() hclog.Logger {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.log
}

// SetSecrets names the texts that must never be shown.
func (o *Output) SetSecrets(secrets []string) {
	var forms []string
	for _, secret := range secrets {
		// Output is read a line at a time, and a module may have quoted what it prints.
		inJSON, _ := json.Marshal(secret)
		inGo := strconv.Quote(secret)
		forms = append(forms, string(inJSON[1:len(inJSON)-1]), inGo[1:len(inGo)-1], url.QueryEscape(secret))
		for line := range strings.Lines(secret) {
			forms = append(forms, strings.TrimSpace(line))
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) }) // One may begin with another.
	var pairs []string
	for _, form := range forms {
		if len(form) >= shortestSecret {
			pairs = append(pairs, form, "[secret]")
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.secrets = strings.NewReplacer(pairs...)
}

// Clean returns a text of the module's as one line of bounded length, without its secrets.
func (o *Output) Clean(text string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return oneLine(shorten(o.secrets.Replace(text), maxLineBytes))
}

// OutputHeading stands between an error and the lines that [Output.Quote] adds.
const OutputHeading = "\nits last output:"

// Quote adds the last lines that the process wrote to err.
func (o *Output) Quote(err error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	lines := o.last
	if o.headline != "" && !strings.Contains(strings.Join(lines, "\n"), o.headline) {
		lines = append([]string{o.headline, "…"}, lines...)
	}
	if len(lines) == 0 {
		return err
	}
	return fmt.Errorf("%w%s\n  %s", err, OutputHeading, strings.Join(lines, "\n  "))
}

func (o *Output) protocolVersion() (version int, shookHands bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.version, o.shookHands
}

func (o *Output) newPipe() *lineWriter { return &lineWriter{emit: o.relay} }

func (o *Output) readStderr(pipe *os.File) {
	o.newPipe().consume(pipe)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reportSkipped()
}

func (o *Output) readStdout(pipe *os.File) {
	defer o.handshakeWriter.Close()
	found := false
	lines := lineWriter{emit: func(line string) {
		if !found {
			line, found = o.cutHandshake(line)
		}
		o.relay(line)
	}}
	lines.consume(pipe)
}

// cutHandshake passes the handshake on to go-plugin if the line ends with it, and returns the rest.
func (o *Output) cutHandshake(line string) (rest string, found bool) {
	at := handshakeLine.FindStringSubmatchIndex(line)
	if at == nil {
		return line, false
	}
	o.mu.Lock()
	o.version, _ = strconv.Atoi(line[at[2]:at[3]])
	o.shookHands = true
	o.mu.Unlock()
	_, _ = fmt.Fprintln(o.handshakeWriter, line[at[0]:at[1]]) // go-plugin reads until it is closed.
	return line[:at[0]], true
}

func (o *Output) relay(line string) {
	if strings.TrimSpace(line) == "" {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	entry := parseEntry(line, o.secrets)
	o.keep(entry.String())
	if now := time.Now(); now.Sub(o.second) >= time.Second {
		o.reportSkipped()
		o.second, o.lines, o.bytes = now, 0, 0
	}
	o.lines++
	o.bytes += len(line)
	if o.lines > linesPerSecond || o.bytes > bytesPerSecond {
		o.skipped++
		return
	}
	o.log.Log(entry.level, entry.message, entry.fields...)
}

func (o *Output) reportSkipped() {
	if o.skipped > 0 {
		o.log.Warn("the module wrote too much; lines were left out of the log", "lines", o.skipped)
		o.skipped = 0
	}
}

func (o *Output) keep(line string) {
	line = shorten(line, keptLineBytes)
	if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
		o.headline = line
	}
	o.last = append(o.last[max(0, len(o.last)-keptLines+1):], line)
}

const (
	maxLineBytes = 16 << 10
	pipeCapacity = 64 << 10
)

// lineWriter splits what is written to it into lines. A line that reaches the limit is passed on at
// once, and the rest of it is skipped.
type lineWriter struct {
	emit     func(line string)
	partial  []byte
	skipping bool
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		text, complete := bytes.CutSuffix(piece, []byte("\n"))
		if !w.skipping {
			w.partial = append(w.partial, text[:min(len(text), maxLineBytes-len(w.partial))]...)
			w.skipping = len(w.partial) == maxLineBytes
			if w.skipping {
				w.partial = append(w.partial, "… (cut short)"...)
			}
			if complete || w.skipping {
				w.flush()
			}
		}
		w.skipping = w.skipping && !complete
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	w.emit(strings.TrimSuffix(string(w.partial), "\r"))
	w.partial = w.partial[:0]
}

// consume reads a pipe to its end, or to the deadline that is set once the process has exited. It then
// takes what the pipe still holds, without waiting for a process outside the group that has it open.
func (w *lineWriter) consume(pipe *os.File) {
	defer w.flush()
	_, _ = io.Copy(w, pipe)
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			rest := make([]byte, pipeCapacity)
			n, _ := syscall.Read(int(fd), rest) // The descriptor does not block.
			_, _ = w.Write(rest[:max(n, 0)])
		})
	}
}

// entry is a line as it is logged.
type entry struct {
	level   hclog.Level
	message string
	fields  []any
}

// parseEntry reads hclog's JSON, and takes anything else as plain text.
func parseEntry(line string, secrets *strings.Replacer) entry {
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(line), &object) != nil || object["@message"] == nil {
		return entry{level: hclog.Info, message: oneLine(secrets.Replace(line))}
	}
	text := func(key string) string {
		var s string
		if json.Unmarshal(object[key], &s) != nil {
			s = string(object[key])
		}
		return secrets.Replace(s)
	}
	e := entry{level: hclog.LevelFromString(text("@level")), message: oneLine(text("@message"))}
	if e.level < hclog.Trace || e.level > hclog.Error {
		e.level = hclog.Info
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !strings.HasPrefix(key, "@") {
			e.fields = append(e.fields, oneLine(secrets.Replace(key)), text(key))
		}
	}
	return e
}

func (e entry) String() string {
	text := e.message
	for field := range slices.Chunk(e.fields, 2) {
		text += oneLine(fmt.Sprintf(" %s=%s", field...))
	}
	return text
}

func shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// oneLine keeps a module's text from forging a log line or steering a terminal.
func oneLine(s string) string { return text.Printable(lineBreaks.Replace(s)) }

var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ", "\t", " ")
