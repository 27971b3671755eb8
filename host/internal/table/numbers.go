package table

import (
	"regexp"
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

// number is what a cell spells.
type number struct {
	value value.Value
	// mark is its decimal point or comma, or 0.
	mark byte
	// doubtful says that the mark may as well set off thousands, as in 1,200.
	doubtful bool
}

// readNumbers gives each column that has only numbers their values. The keys stay text.
func readNumbers(columns []column, rows []row, keyPlace int, separator rune) error {
	marks := markUses{sure: map[byte]bool{}, doubts: map[byte]error{}}
	for i := range columns {
		if c := &columns[i]; c.place != keyPlace {
			c.numbers = marks.read(c.place, rows)
		}
	}
	// A file with commas between its values has decimal points, unless it shows otherwise.
	marks.sure['.'] = marks.sure['.'] || (separator == ',' && !marks.sure[','])
	switch {
	case marks.sure['.'] && !marks.sure[',']:
		return marks.doubts[',']
	case marks.sure[','] && !marks.sure['.']:
		return marks.doubts['.']
	case marks.doubts[','] != nil:
		return marks.doubts[',']
	default:
		return marks.doubts['.']
	}
}

// markUses is how a file uses the point and the comma. A doubtful number has decimals if the
// file's other numbers all have theirs after the same mark.
type markUses struct {
	sure   map[byte]bool
	doubts map[byte]error // about the first doubtful number
}

// read returns the numbers of a column, or nil if it has anything else.
func (m markUses) read(place int, rows []row) []value.Value {
	var numbers []number
	for _, r := range rows {
		n, ok := parseNumber(r.cell(place))
		if !ok && r.cell(place) != "" {
			return nil
		}
		numbers = append(numbers, n)
	}
	values := make([]value.Value, len(rows))
	for i, n := range numbers {
		values[i] = n.value
		switch {
		case n.mark == 0:
		case !n.doubtful:
			m.sure[n.mark] = true
		case m.doubts[n.mark] == nil:
			cell := rows[i].cell(place)
			thousands := strings.ReplaceAll(cell, string(n.mark), "")
			m.doubts[n.mark] = problem(rows[i].line, "%s may mean %s or %s; write %[2]s, or for decimals %[1]s0", cell, thousands, n.value)
		}
	}
	return values
}

func isNumber(cell string) bool {
	_, ok := parseNumber(cell)
	return ok
}

// grouped are the numbers whose thousands are set off beyond doubt, each with the sign that does it.
// 10.100.200.150 is not among them: it is an address.
var grouped = []struct {
	pattern *regexp.Regexp
	signs   *strings.Replacer
}{
	{regexp.MustCompile(`^-?[1-9]\d{0,2}(,\d{3})+(,\d{3}|\.\d+)$`), strings.NewReplacer(",", "")},
	{regexp.MustCompile(`^-?[1-9]\d{0,2}(\.\d{3})+,\d+$`), strings.NewReplacer(".", "")},
	{regexp.MustCompile(`^-?[1-9]\d{0,2}([\x{a0}\x{202f}'’]\d{3})+([.,]\d+)?$`), strings.NewReplacer("\u00a0", "", "\u202f", "", "'", "", "’", "")},
}

func parseNumber(cell string) (number, bool) {
	cell = strings.Replace(cell, "−", "-", 1)
	if n, ok := parseUngrouped(cell); ok || cell == "" {
		return n, ok
	}
	for _, form := range grouped {
		if form.pattern.MatchString(cell) {
			return parseUngrouped(form.signs.Replace(cell))
		}
	}
	return number{}, false
}

func parseUngrouped(cell string) (number, bool) {
	v, ok := value.ParseNumber(strings.Replace(cell, ",", ".", 1))
	if !ok || isID(cell, v) {
		return number{}, false
	}
	digits := strings.TrimLeft(cell, "+-")
	at := strings.IndexAny(digits, ".,")
	if at < 0 {
		return number{value: v}, true
	}
	doubtful := at >= 1 && at <= 3 && digits[0] != '0' && len(digits) == at+4 && !strings.ContainsAny(digits, "eE")
	return number{v, digits[at], doubtful}, true
}

// isID reports whether the number v would lose something of its cell: the zeros of 007, the plus of
// a phone number, or digits beyond 64 bits.
func isID(cell string, v value.Value) bool {
	const phoneLength = 8
	hasLeadingZero := len(cell) > 1 && cell[0] == '0' && cell[1] >= '0' && cell[1] <= '9'
	if strings.ContainsAny(cell, ".,eE") {
		return hasLeadingZero
	}
	return hasLeadingZero || v.Kind() != value.KindInt || (cell[0] == '+' && len(cell) >= phoneLength)
}
