package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/envelope"
	"github.com/sighost/sighost/sdk/x/export"
)

// lineWriter writes JSON Lines.
type lineWriter struct {
	out    *export.Output
	start  string
	labels *labels
}

func newLineWriter(out *export.Output, ref terminal.Ref) *lineWriter {
	return &lineWriter{out: out, start: `{"terminal":"` + ref.String() + `",`, labels: newLabels()}
}

func (w *lineWriter) begin() []byte { return append(w.out.Buffer, w.start...) }

func (w *lineWriter) end(line []byte) error { return w.out.Put(append(line, "}\n"...)) }

func (w *lineWriter) signal(r store.Record) error {
	const milli = int64(time.Millisecond)
	return w.end(envelope.Append(w.begin(), r.Time*milli, r.At*milli, r.Value))
}

func (w *lineWriter) gap(g *store.Gap) error {
	line := w.begin()
	if g.Reason == store.Lost {
		line = fmt.Appendf(line, `"gap":"lost","count":%d`, g.Lost.Count)
	} else {
		line = fmt.Appendf(line, `"gap":"interrupted","reason":"%v"`, g.Reason)
	}
	if g.Lost.Inexact {
		line = append(line, `,"exact":false`...)
	}
	return w.end(fmt.Appendf(line, `,"from":%d,"to":%d`, g.From, g.To))
}

func (w *lineWriter) step(s *store.Step) error {
	line := strconv.AppendInt(append(w.begin(), `"t":`...), s.Time, 10)
	if s.Key != block.NoKey {
		line = value.String(s.Key).AppendJSON(append(line, `,"key":`...))
	}
	line = strconv.AppendInt(append(line, `,"count":`...), s.Count, 10)
	fields := s.Fields
	if len(fields) > 0 && fields[0].Path == "" {
		line, fields = appendMeasures(line, &fields[0]), fields[1:]
	}
	if len(fields) == 0 {
		return w.end(line)
	}
	line = append(line, `,"fields":{`...)
	for i := range fields {
		label, err := w.labels.label(fields[i].Path)
		if err != nil {
			return err
		}
		if i > 0 {
			line = append(line, ',')
		}
		line = append(value.String(label).AppendJSON(line), `:{"count":`...)
		line = strconv.AppendInt(line, fields[i].Count, 10)
		line = append(appendMeasures(line, &fields[i]), '}')
	}
	return w.end(append(line, '}'))
}

var measureNames = [...]string{"min", "max", "mean", "last"}

// measures returns what measureNames names.
func measures(f *block.Field) [len(measureNames)]float64 {
	mean := min(max(f.Sum/float64(f.Count), f.Min), f.Max) // Rounding must not put it outside.
	return [...]float64{f.Min, f.Max, mean, f.Last}
}

func appendMeasures(line []byte, f *block.Field) []byte {
	for i, number := range measures(f) {
		line = append(append(append(line, `,"`...), measureNames[i]...), `":`...)
		line = value.Double(number).AppendJSON(line)
	}
	return line
}
