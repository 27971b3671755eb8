package table

import (
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/sighost/sighost/sdk/base/text"
)

// row has at least one cell that is filled. Its cells have no space around them.
type row struct {
	line  int
	cells []string
}

func (r row) cell(place int) string {
	if place >= len(r.cells) {
		return ""
	}
	return r.cells[place]
}

func isFilled(cell string) bool { return cell != "" }

func (r row) firstFilled() int { return slices.IndexFunc(r.cells, isFilled) }

func (r row) count(matches func(cell string) bool) int {
	count := 0
	for _, cell := range r.cells {
		if matches(cell) {
			count++
		}
	}
	return count
}

var (
	// separatorLine is how a file tells Excel its separator.
	separatorLine = regexp.MustCompile(`^"?sep=([,;|\t])"?[,;]*\n`)
)

// readRows leaves out the empty ones.
func readRows(data []byte) (rows []row, separator rune, err error) {
	decoded, err := text.Decode(data)
	if err != nil {
		return nil, 0, problem(0, "%v", err)
	}
	content := text.WithLF(string(decoded))
	if at := strings.IndexFunc(content, func(r rune) bool { return r == utf8.RuneError || r == 0 }); at >= 0 {
		return nil, 0, problem(1+strings.Count(content[:at], "\n"), `is not Unicode text; save the file as "CSV UTF-8"`)
	}
	content = norm.NFC.String(content)
	if stated := separatorLine.FindStringSubmatch(content); stated != nil {
		separator, content = rune(stated[1][0]), "\n"+content[len(stated[0]):]
	} else {
		separator = findSeparator(content)
	}
	if strings.Count(content, string(separator))+strings.Count(content, "\n") > 2*maxCells {
		return nil, 0, errTooManyCells
	}
	rows, err = split(content, separator)
	return rows, separator, err
}

// findSeparator returns the one that splits the most rows in a run. A decimal comma splits the rows
// too, but not their header.
func findSeparator(content string) rune {
	const sampleSize = 64 << 10
	sample := content
	if len(sample) > sampleSize {
		sample = sample[:strings.LastIndexByte(sample[:sampleSize], '\n')+1]
	}
	best, longest := ',', 0
	for _, separator := range "\t;," {
		rows, _ := split(sample, separator) // What comes before a mistake still counts.
		run := 0
		for _, r := range rows {
			run++
			if len(r.cells) == 1 {
				run = 0
			}
			if run > longest {
				best, longest = separator, run
			}
		}
	}
	return best
}

// split also returns the rows before an error.
func split(content string, separator rune) (rows []row, err error) {
	reader := csv.NewReader(strings.NewReader(content))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	for len(rows) <= maxRows+maxTitleRows {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if wrong, ok := errors.AsType[*csv.ParseError](err); ok {
			return rows, problem(wrong.StartLine, `has a stray or unclosed "; put a value that holds one in quotes, and write it twice there`)
		}
		line, _ := reader.FieldPos(0)
		if strings.HasPrefix(cells[0], "```") {
			return rows, problem(line, "this is Markdown's fence around a piece of code, and no row; remove it")
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if slices.ContainsFunc(cells, isFilled) {
			rows = append(rows, row{line, cells})
		}
	}
	return rows, errTooManyCells
}
