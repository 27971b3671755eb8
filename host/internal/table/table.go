// Package table reads a CSV file, as people and spreadsheets save one, into a map from the first
// column to the row. What could be read in two ways is refused, with its line and its cure.
package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/value"
)

// The limits of one table, beyond that of its file.
const (
	maxRows  = 500_000
	maxCells = 5_000_000
	// maxSize is that in memory, where each row has the names of its columns.
	maxSize = 64 << 20
)

var errTooManyCells = problem(0, "is over the limit of %d rows or %d cells", maxRows, maxCells)

func problem(line int, format string, args ...any) error {
	return &document.Problem{Line: line, Message: fmt.Sprintf(format, args...)}
}

// column is one that the header names.
type column struct {
	name  string
	place int // in a row's cells
	// numbers has an entry for each row, or is nil if the column is text.
	numbers []value.Value
}

// Parse returns the rows by their keys. Its error is a [*document.Problem].
func Parse(data []byte) (value.Value, error) {
	rows, separator, err := readRows(data)
	if err != nil {
		return value.Value{}, err
	}
	at, err := findHeader(rows)
	if err != nil {
		return value.Value{}, err
	}
	header, rows := rows[at], rows[at+1:]
	if len(rows) > maxRows || len(rows) > maxCells/len(header.cells) {
		return value.Value{}, errTooManyCells
	}
	keyPlace := header.firstFilled()
	for _, r := range rows {
		keyPlace = min(keyPlace, r.firstFilled())
	}
	columns, err := readColumns(header, rows, keyPlace)
	if err == nil {
		err = checkKeys(rows, keyPlace)
	}
	if err == nil {
		err = readNumbers(columns, rows, keyPlace, separator)
	}
	if err != nil {
		return value.Value{}, err
	}
	return pack(columns, rows, keyPlace)
}

// readColumns returns them by name. Only the keys may go without one.
func readColumns(header row, rows []row, keyPlace int) ([]column, error) {
	var columns []column
	taken := map[string]bool{}
	for place, title := range header.cells {
		name := strings.Join(strings.Fields(strings.ToLower(title)), "_")
		if taken[name] {
			return nil, problem(header.line, "two columns are named %.64q; rename one", name)
		}
		if name != "" {
			taken[name] = true
			columns = append(columns, column{name: name, place: place})
		}
	}
	for _, r := range rows {
		for place, cell := range r.cells {
			if cell != "" && place != keyPlace && header.cell(place) == "" {
				return nil, problem(r.line, "%.64q is in column %d, which has no name in the header on line %d; name the column, or quote a value that holds the separator, or leave an empty row below a title", cell, place+1, header.line)
			}
		}
	}
	slices.SortFunc(columns, func(a, b column) int { return strings.Compare(a.name, b.name) })
	return columns, nil
}

// roundedID is what a spreadsheet makes of a long number.
var roundedID = regexp.MustCompile(`^\d[.,]\d+E\+\d\d$`)

func checkKeys(rows []row, keyPlace int) error {
	lines := make(map[string]int, len(rows))
	for _, r := range rows {
		key := r.cell(keyPlace)
		switch {
		case key == "":
			return problem(r.line, "this row has values but no key in its first column; give it one, or remove the row")
		case lines[key] != 0:
			return problem(r.line, "the key %.64q is given twice, first on line %d; remove or rename one", key, lines[key])
		case roundedID.MatchString(key):
			return problem(r.line, "the key %.64s has lost its digits in a spreadsheet; format the column as text, and enter it again", key)
		}
		lines[key] = r.line
	}
	return nil
}

func pack(columns []column, rows []row, keyPlace int) (value.Value, error) {
	entries := make([]value.Entry, len(rows))
	var fields []value.Entry
	size := 0
	for i, r := range rows {
		fields = fields[:0]
		for _, c := range columns {
			switch cell := r.cell(c.place); {
			case cell == "":
			case c.numbers != nil:
				fields = append(fields, value.Pair(c.name, c.numbers[i]))
			default:
				fields = append(fields, value.Pair(c.name, value.String(cell)))
			}
		}
		key, packed := r.cell(keyPlace), value.MapOf(fields...)
		entries[i] = value.Pair(key, packed)
		size += len(key) + packed.Size()
		if size > maxSize {
			return value.Value{}, problem(0, "takes more than the limit of %d MiB in memory; remove columns, or shorten their names", maxSize>>20)
		}
	}
	return value.MapOf(entries...), nil
}
