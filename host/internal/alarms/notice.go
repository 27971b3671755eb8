package alarms

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// A notice stays short, and fits between processes, however many alarms it tells of.
const (
	maxLines        = 8
	maxLineBytes    = 160
	maxSubjectBytes = 160
	maxEntries      = 1000
	maxEntryBytes   = 1 << 20
)

// notice is what goes to a person as one message.
type notice struct {
	now             int64
	raised, cleared []*entry
	// missed counts the changes that the list could not hold for so long.
	missed int64
	// stopped has the services that do not run.
	stopped map[string]bool
}

func worstFirst(a, b *entry) int {
	return cmp.Or(cmp.Compare(rank(a.severity), rank(b.severity)), byID(a, b))
}

func (n *notice) signal(publicURL string) value.Value {
	slices.SortStableFunc(n.raised, worstFirst)
	slices.SortStableFunc(n.cleared, worstFirst)
	lines := n.lines()
	subject, text := n.wording(lines)
	if publicURL != "" {
		text += fmt.Sprintf("\n%s/ui/#alarm=%d", strings.TrimRight(publicURL, "/"), lines[0].entry.id)
	}
	raised, cleared := n.entries(n.raised), n.entries(n.cleared)
	fields := []value.Entry{
		value.Pair("subject", value.String(subject)), value.Pair("text", value.String(text)),
		value.Pair("raised", value.List(raised...)), value.Pair("cleared", value.List(cleared...)),
	}
	if omitted := len(n.raised) - len(raised) + len(n.cleared) - len(cleared); omitted > 0 {
		fields = append(fields, value.Pair("omitted", value.Int(int64(omitted))))
	}
	return value.MapOf(fields...)
}

func (n *notice) entries(all []*entry) []value.Value {
	var signals []value.Value
	size := 0
	for _, e := range all[:min(len(all), maxEntries)] {
		signal := e.signal(n.stopped[e.service])
		size += signal.Size()
		if size > maxEntryBytes {
			break
		}
		signals = append(signals, signal)
	}
	return signals
}

// outcome is where a key stands at the end of a notice. The worst comes first.
type outcome int

const (
	isRaised outcome = iota
	isForgotten
	isOver // it rose and cleared
	isCleared
)

var outcomeWords = [...]string{"raised", "no longer watched", "raised and cleared", "cleared"}

// line is all that a notice says of one key.
type line struct {
	entry *entry // its last change
	rises int
}

func (l *line) outcome() outcome {
	switch {
	case l.entry.active:
		return isRaised
	case l.entry.forgotten:
		return isForgotten
	case l.rises > 0:
		return isOver
	default:
		return isCleared
	}
}

func (n *notice) lines() []*line {
	var lines []*line
	bySlot := map[int64]*line{}
	for i, e := range slices.Concat(n.raised, n.cleared) {
		l := bySlot[e.slot]
		if l == nil {
			l = new(line)
			lines, bySlot[e.slot] = append(lines, l), l
		}
		if i < len(n.raised) && (l.entry == nil || l.entry.id != e.id) {
			l.rises++
		}
		if l.entry == nil || e.id >= l.entry.id {
			l.entry = e
		}
	}
	slices.SortFunc(lines, func(a, b *line) int {
		return cmp.Or(cmp.Compare(a.outcome(), b.outcome()), worstFirst(a.entry, b.entry))
	})
	return lines
}

func (n *notice) wording(lines []*line) (subject, text string) {
	if len(lines) == 1 {
		headline := lines[0].label() + ": " + lines[0].entry.message
		return oneLine(headline, maxSubjectBytes), headline + n.remarks(lines[0])
	}
	subject = summary(lines)
	var b strings.Builder
	b.WriteString(subject)
	for _, l := range lines[:min(len(lines), maxLines)] {
		fmt.Fprintf(&b, "\n- %s: %s%s", l.label(), oneLine(l.entry.message, maxLineBytes), n.remarks(l))
	}
	if len(lines) > maxLines {
		fmt.Fprintf(&b, "\n- and %d more", len(lines)-maxLines)
	}
	return subject, b.String()
}

// oneLine keeps a key or a message from passing for further lines.
func oneLine(text string, limit int) string {
	return shorten(strings.Join(strings.Fields(text), " "), limit)
}

func (l *line) label() string {
	if l.outcome() == isRaised {
		return strings.ToUpper(string(l.entry.severity))
	}
	words := outcomeWords[l.outcome()]
	return strings.ToUpper(words[:1]) + words[1:]
}

// summary is such as "CRITICAL: 498 alarms raised, 2 cleared".
func summary(lines []*line) string {
	var counts [len(outcomeWords)]int
	for _, l := range lines {
		counts[l.outcome()]++
	}
	var parts []string
	for o, count := range counts {
		noun := ""
		switch {
		case count == 0:
			continue
		case len(parts) > 0:
		case count == 1:
			noun = "alarm "
		default:
			noun = "alarms "
		}
		parts = append(parts, fmt.Sprintf("%d %s%s", count, noun, outcomeWords[o]))
	}
	if counts[isRaised] == 0 {
		return strings.Join(parts, ", ")
	}
	return lines[0].label() + ": " + strings.Join(parts, ", ")
}

// remarks follow a message. They give spans, which need no time zone.
func (n *notice) remarks(l *line) string {
	e := l.entry
	var remarks []string
	if name := e.service + "/" + e.instance; !strings.HasPrefix(e.message, name) {
		remarks = append(remarks, name)
	}
	if l.rises > 1 {
		remarks = append(remarks, fmt.Sprintf("rose %d times", l.rises))
	}
	if waited := time.Duration(n.now-e.unanswered) * time.Millisecond; e.active && waited >= time.Minute {
		remarks = append(remarks, "unanswered for "+strings.TrimSuffix(waited.Truncate(time.Minute).String(), "0s"))
	}
	if e.uncertain {
		remarks = append(remarks, "uncertain: from readings that came late")
	}
	if len(remarks) == 0 {
		return ""
	}
	return " (" + strings.Join(remarks, ", ") + ")"
}
