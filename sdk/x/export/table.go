package export

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/base/calendar"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// Without the mark, Excel takes the file for a legacy encoding.
	byteOrderMark = "\ufeff"
	// Spreadsheets read this as a time, but not one with a T or a zone.
	timeLayout   = "2006-01-02 15:04:05.000"
	offsetLayout = "UTC-07:00"
	// OffsetTitle heads the column that tells the two readings of a repeated hour apart.
	OffsetTitle = "utc_offset"
)

// TimeTitle returns the title of a column of times.
func (f Format) TimeTitle(name string) string { return name + " (" + f.Zone.String() + ")" }

// IsRepeated reports whether the zone's clock shows a time twice.
func (f Format) IsRepeated(unixMilli int64) bool {
	return f.Zone != time.UTC && calendar.Repeated(time.UnixMilli(unixMilli).In(f.Zone))
}

// Table writes a CSV for spreadsheets, row by row. Each cell of a row is set at most once.
type Table struct {
	out                    *Output
	format                 Format
	separator, decimalMark byte
	cells                  [][]byte
}

// NewTable begins a file of that name. The first title is written as it is.
func NewTable(out *Output, format Format, name string, titles []string) (*Table, error) {
	t := &Table{out: out, format: format, separator: ',', decimalMark: '.', cells: make([][]byte, len(titles))}
	if format.DecimalComma {
		t.separator, t.decimalMark = ';', ','
	}
	out.Writer.Header().Set("Content-Type", "text/csv; charset=utf-8")
	out.Writer.Header().Set("Content-Disposition", `attachment; filename="`+name+`.csv"`)
	for i, title := range titles {
		t.Text(i, title)
	}
	t.cells[0] = []byte(byteOrderMark + titles[0]) // Some readers refuse a quote after the mark.
	return t, t.EndRow()
}

// EndRow writes the row, and begins an empty one.
func (t *Table) EndRow() error {
	row := t.out.Buffer
	for i, cell := range t.cells {
		if i > 0 {
			row = append(row, t.separator)
		}
		row = append(row, cell...)
		t.cells[i] = cell[:0]
	}
	return t.out.Put(append(row, "\r\n"...))
}

// Time sets a cell to a time on the zone's clock.
func (t *Table) Time(cell int, unixMilli int64) {
	t.cells[cell] = t.appendTime(t.cells[cell], unixMilli)
}

// Offset sets a cell to the zone's offset at a time.
func (t *Table) Offset(cell int, unixMilli int64) { t.Text(cell, t.offset(unixMilli)) }

// Spell returns a time for use in a text, with its offset if the clock shows it twice.
func (t *Table) Spell(unixMilli int64) string {
	text := string(t.appendTime(nil, unixMilli))
	if t.format.IsRepeated(unixMilli) {
		text += " " + t.offset(unixMilli)
	}
	return text
}

func (t *Table) offset(unixMilli int64) string {
	return time.UnixMilli(unixMilli).In(t.format.Zone).Format(offsetLayout)
}

func (t *Table) appendTime(dst []byte, unixMilli int64) []byte {
	dst = time.UnixMilli(unixMilli).In(t.format.Zone).AppendFormat(dst, timeLayout)
	dst[len(dst)-len(".000")] = t.decimalMark
	return dst
}

// Reading is [Table.Value], but a string that spells a measured number is that number.
func (t *Table) Reading(cell int, v value.Value) {
	text, _ := v.AsString()
	if _, isNumber := value.ParseNumber(text); isNumber && measured.MatchString(text) {
		t.cells[cell] = append(t.cells[cell], strings.TrimLeft(strings.TrimSpace(text), "+")...)
		t.markDecimals(cell)
	} else {
		t.Value(cell, v)
	}
}

// measured leaves out what is more likely a name, and would be spoilt as a number: a whole number with a
// leading zero, a plus, an exponent, or more digits than a spreadsheet keeps.
var measured = regexp.MustCompile(`^ *(?:-?(?:0|[1-9]\d{0,14})|[-+]?\d{0,15}\.\d+(?:[eE][-+]?\d+)?) *$`)

// Value sets a cell to a number or bool as such, and to anything else as text.
func (t *Table) Value(cell int, v value.Value) {
	switch v.Kind() {
	case value.KindInt, value.KindBool:
		t.cells[cell] = v.AppendJSON(t.cells[cell])
	case value.KindDouble:
		number, _ := v.AsNumber()
		if math.IsNaN(number) || math.IsInf(number, 0) {
			t.Text(cell, strings.TrimPrefix(fmt.Sprint(number), "+"))
			return
		}
		t.cells[cell] = v.AppendJSON(t.cells[cell])
		t.markDecimals(cell)
	case value.KindString:
		text, _ := v.AsString()
		t.Text(cell, text)
	case value.KindBytes:
		t.Text(cell, strings.Trim(v.String(), `"`))
	default:
		t.Text(cell, v.String())
	}
}

func (t *Table) markDecimals(cell int) {
	if point := bytes.IndexByte(t.cells[cell], '.'); point >= 0 {
		t.cells[cell][point] = t.decimalMark
	}
}

// Text quotes text. What a spreadsheet might take for a formula gets an apostrophe in front.
func (t *Table) Text(cell int, text string) {
	dst := t.cells[cell]
	dst = append(dst, '"')
	if startsLikeFormula(text) {
		dst = append(dst, '\'')
	}
	for _, r := range text { // Bytes that are not UTF-8 become U+FFFD.
		if r == '"' {
			dst = append(dst, '"')
		}
		dst = utf8.AppendRune(dst, r)
	}
	t.cells[cell] = append(dst, '"')
}

func startsLikeFormula(text string) bool {
	for _, r := range text {
		if strings.ContainsRune("=+-@\t\r\n＝＋－＠", r) {
			return true
		}
		if !unicode.IsSpace(r) && !unicode.IsControl(r) { // An import may trim these.
			return false
		}
	}
	return false
}
