package expr

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/sighost/sighost/sdk/value"
)

// timeCost is for each part of a layout.
const timeCost = 100

// aTime is Unix milliseconds, or a time as capsules emit it.
var aTime = &operandType{"Unix milliseconds or an RFC 3339 time", kindNumber, kindString, func(v value.Value) (value.Value, bool) {
	t, err := time.Parse(time.RFC3339, str(v))
	if err != nil {
		return Number(v)
	}
	return value.Int(t.UnixMilli()), true
}}

// directives are strftime's, as Go layouts. %L is milliseconds. %u, the weekday from Monday as 1, has no layout.
var directives = map[byte]string{
	'Y': "2006", 'y': "06", 'm': "01", 'd': "02", 'j': "002", 'H': "15", 'I': "03", 'M': "04", 'S': "05", 'L': ".000",
	'p': "PM", 'a': "Mon", 'A': "Monday", 'b': "Jan", 'B': "January", 'z': "-0700", 'Z': "MST",
	'F': time.DateOnly, 'T': time.TimeOnly, 'u': "",
}

// layoutPart is a directive, or else text.
type layoutPart struct {
	directive byte
	text      string
}

// timeFormat is the layout and zone of a call. No parts mean RFC 3339.
type timeFormat struct {
	parts []layoutPart
	zone  *time.Location
}

func readTimeFormat(n *node) (timeFormat, error) {
	format := timeFormat{zone: time.UTC}
	if len(n.operands) < 2 {
		return format, nil
	}
	layout, err := constantString(n, 1, "the layout")
	if err != nil {
		return format, err
	}
	format.parts, err = splitLayout(layout)
	if err != nil || len(n.operands) < 3 {
		return format, err
	}
	zone, err := constantString(n, 2, "the zone")
	if err != nil {
		return format, err
	}
	format.zone, err = time.LoadLocation(zone)
	if err != nil {
		return format, fmt.Errorf("this machine does not know the zone %.64q; write one such as Europe/Berlin, and install tzdata", zone)
	}
	return format, nil
}

func splitLayout(layout string) ([]layoutPart, error) {
	if layout != "" && !strings.Contains(layout, "%") {
		return nil, errors.New("the layout has no directive; write one such as '%Y-%m-%d %H:%M:%S'")
	}
	var parts []layoutPart
	for layout != "" {
		text, rest, found := strings.Cut(layout, "%")
		if text != "" {
			parts = append(parts, layoutPart{text: text})
		}
		if !found {
			break
		}
		if rest == "" {
			return nil, errors.New("the layout ends in %; write %% for a percent sign")
		}
		_, known := directives[rest[0]]
		switch {
		case known:
			parts = append(parts, layoutPart{directive: rest[0]})
		case rest[0] == '%':
			parts = append(parts, layoutPart{text: "%"})
		default:
			return nil, fmt.Errorf("unknown directive %.2q; the letters are Y y m d j H I M S L p a A b B u z Z F T", "%"+rest)
		}
		layout = rest[1:]
	}
	return parts, nil
}

func now(c call) (value.Value, bool) { return value.Int(c.env.now().UnixMilli()), true }

func signalTime(c call) (value.Value, bool) {
	if c.env.Time == nil {
		return now(c)
	}
	return value.Int(c.env.Time().UnixMilli()), true
}

func (n *node) readsClock() bool { return n.isCall("now") || n.isCall("time") }

func prepareTimeFormat(n *node) error {
	format, err := readTimeFormat(n)
	n.prepared = format
	return err
}

func formatTime(c call) (value.Value, bool) {
	const year0, year10000 = -62167219200e3, 253402300800e3
	format := c.node.prepared.(timeFormat)
	c.env.spend((len(format.parts) + 1) * timeCost)
	millis := float(c.args[0])
	inRange := millis >= year0 && millis < year10000
	if !inRange {
		return c.unfit(0, "Unix milliseconds before the year 10000")
	}
	t := time.UnixMilli(int64(millis)).In(format.zone)
	if format.parts == nil {
		return value.String(t.Format(time.RFC3339Nano)), true
	}
	var text []byte
	for _, part := range format.parts {
		switch part.directive {
		case 0:
			text = append(text, part.text...)
		case 'L':
			text = fmt.Appendf(text, "%03d", t.Nanosecond()/1e6)
		case 'u':
			text = strconv.AppendInt(text, int64(t.Weekday()+6)%7+1, 10)
		default:
			text = t.AppendFormat(text, directives[part.directive])
		}
	}
	return value.String(string(text)), true
}

// timeParser tries Go layouts in turn. A text without an offset is in zone.
type timeParser struct {
	layouts []string
	zone    *time.Location
	needed  string
}

// isoLayouts are RFC 3339 and the forms of ISO 8601 that devices send. Each also takes a fraction of a second.
var isoLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700",
	"2006-01-02 15:04:05Z07:00", time.DateTime, "2006-01-02 15:04:05Z0700", time.DateOnly,
}

func prepareTimeParser(n *node) error {
	format, err := readTimeFormat(n)
	if err != nil {
		return err
	}
	if format.parts == nil {
		n.prepared = timeParser{isoLayouts, format.zone, "a time such as 2026-10-15T08:30:00Z"}
		return nil
	}
	layout, err := parsingLayout(format.parts)
	layouts := slices.Compact([]string{layout, strings.Replace(layout, "PM", "pm", 1)})
	n.prepared = timeParser{layouts, format.zone, "a time in the layout " + n.operands[1].label()}
	return err
}

// unpadded are the Go layouts that read a number with or without its leading zeros, as strptime does.
var unpadded = map[byte]string{'m': "1", 'd': "2", 'j': "__2", 'I': "3", 'M': "4", 'S': "5", 'F': "2006-1-2", 'T': "15:4:5"}

func parsingLayout(parts []layoutPart) (string, error) {
	// Go's layouts cannot quote text, and would take some words and digits for directives.
	isRisky := func(r rune) bool {
		return r != 'T' && r != 'Z' && (r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r))
	}
	layout, hasYear := "", false
	for i, part := range parts {
		hasYear = hasYear || strings.IndexByte("YyF", part.directive) >= 0
		switch {
		case part.directive == 'u' || part.directive == 'Z':
			return "", fmt.Errorf("%%%c cannot be read, since it names no one day or offset", part.directive)
		case strings.ContainsFunc(part.text, isRisky):
			return "", fmt.Errorf("the layout cannot read the text %.32q; take it out with replace first", part.text)
		case part.directive == 'L' && !strings.HasSuffix(layout, ".") && !strings.HasSuffix(layout, ","):
			return "", errors.New("%L must follow a point, as in %S.%L")
		case part.directive == 'L':
			layout += "000"
		case part.directive == 'z':
			layout += "Z0700"
		case unpadded[part.directive] != "" && !isNumberAt(parts, i-1) && !isNumberAt(parts, i+1):
			layout += unpadded[part.directive]
		default:
			layout += part.text + directives[part.directive]
		}
	}
	if !hasYear {
		return "", errors.New("the layout has no year, so its times would lie in the year 0; add %Y or %y")
	}
	return layout, nil
}

// isNumberAt reports whether there is a directive of digits at i. Numbers that touch, as in %Y%m%d, need their zeros.
func isNumberAt(parts []layoutPart, i int) bool {
	return i >= 0 && i < len(parts) && strings.IndexByte("YymdjHIMSFT", parts[i].directive) >= 0
}

func parseTime(c call) (value.Value, bool) {
	parser := c.node.prepared.(timeParser)
	for _, layout := range parser.layouts {
		affordable := c.env.spend(3*timeCost + c.args[0].Size()*byteCost)
		if !affordable {
			return undecided()
		}
		t, err := time.ParseInLocation(layout, str(c.args[0]), parser.zone)
		if err == nil {
			return value.Int(t.UnixMilli()), true
		}
	}
	return c.unfit(0, parser.needed)
}
