package block

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// Path leads to a field inside nested maps: each name follows a separator that UTF-8 never holds.
// The empty Path is the value itself.
type Path string

const pathSeparator = "\xff"

// KeyPath is the field that holds a signal's key.
const KeyPath Path = pathSeparator + keyField

// Child returns the path of a field of the map at p.
func (p Path) Child(name string) Path { return p + pathSeparator + Path(name) }

// String returns the names with dots between them.
func (p Path) String() string {
	return strings.ReplaceAll(strings.TrimPrefix(string(p), pathSeparator), pathSeparator, ".")
}

// MaxFields is the most fields that [Totals] holds.
const MaxFields = 256

// Field sums up the finite numbers at one path. A bool counts as 0 or 1, and a string that spells a number as that number.
type Field struct {
	Path          Path
	Count         int64
	Min, Max, Sum float64
	// Last is the number of the last signal, which has the time lastTime and was the lastAt-th to be counted.
	Last             float64
	lastTime, lastAt int64
}

// sumUp takes doubles as their bits, and numbers them from 0. Queries by steps spend their time here.
func sumUp(doubles []int64) Field {
	low, high, sum := math.Inf(1), math.Inf(-1), 0.0
	count, last := 0, 0
	for i, double := range doubles {
		number := fromBits(double)
		if !isFinite(number) {
			continue
		}
		count, last = count+1, i
		sum += number
		if number < low {
			low = number
		}
		if number > high {
			high = number
		}
	}
	if count == 0 {
		return Field{}
	}
	return Field{Count: int64(count), Min: low, Max: high, Sum: sum, Last: fromBits(doubles[last]), lastAt: int64(last)}
}

func isFinite(number float64) bool { return math.Abs(number) <= math.MaxFloat64 }

// Totals sums up signals.
type Totals struct {
	// ByTime says that the last signal is the one with the latest time, and not the one counted last.
	ByTime bool
	Count  int64
	// Fields is ordered by path, and leaves out the key.
	Fields []Field
	// TooWide says that there were more than MaxFields.
	TooWide bool
}

// Merge counts the signals of later.
func (t *Totals) Merge(later Totals) {
	for _, f := range later.Fields {
		t.mergeField(f)
	}
	t.Count += later.Count
	t.TooWide = t.TooWide || later.TooWide
}

// mergeField adds the numbers of signals that are not yet counted, and which f numbers from 0.
func (t *Totals) mergeField(f Field) {
	if f.Count == 0 {
		return
	}
	at, found := t.find(f.Path)
	switch {
	case found:
		t.mergeAt(at, f)
	case len(t.Fields) == MaxFields:
		t.TooWide = true
	default:
		f.lastAt += t.Count
		t.Fields = slices.Insert(t.Fields, at, f)
	}
}

func (t *Totals) find(path Path) (at int, found bool) {
	at = sort.Search(len(t.Fields), func(i int) bool { return t.Fields[i].Path >= path })
	return at, at < len(t.Fields) && t.Fields[at].Path == path
}

func (t *Totals) mergeAt(at int, f Field) {
	known := &t.Fields[at]
	known.Count += f.Count
	known.Sum += f.Sum
	known.Min, known.Max = min(known.Min, f.Min), max(known.Max, f.Max)
	isLast := t.Count+f.lastAt > known.lastAt
	if t.ByTime && f.lastTime != known.lastTime {
		isLast = f.lastTime > known.lastTime
	}
	if isLast {
		known.Last, known.lastTime, known.lastAt = f.Last, f.lastTime, t.Count+f.lastAt
	}
}

// Add counts one signal.
func (t *Totals) Add(v value.Value, time int64) {
	t.addValue(make([]byte, 0, 64), v, time, 0)
	t.Count++
}

func (t *Totals) addValue(path []byte, v value.Value, time int64, at int) {
	if Path(path) == KeyPath {
		return
	}
	for name, field := range v.Fields() {
		t.addValue(append(append(path, pathSeparator...), name...), field, time, at)
	}
	number := numberOf(v)
	if !isFinite(number) {
		return
	}
	f := Field{Count: 1, Min: number, Max: number, Sum: number, Last: number, lastTime: time, lastAt: int64(at)}
	if known, found := t.find(Path(path)); found {
		t.mergeAt(known, f) // This way the path is not allocated.
	} else {
		f.Path = Path(path)
		t.mergeField(f)
	}
}

// numberOf returns NaN for what is no number.
func numberOf(v value.Value) float64 {
	if truth, isBool := v.AsBool(); isBool {
		if truth {
			return 1
		}
		return 0
	}
	number, isNumber := expr.Number(v)
	if !isNumber {
		return math.NaN()
	}
	f, _ := number.AsNumber()
	return f
}

// AddRows counts the rows of b from start to before end, as Add would, without building their values.
// With ByTime, they must be in the order of their times.
func (t *Totals) AddRows(b *Block, start, end int) {
	t.addChildren(b, &b.root, start, end)
	t.Count += int64(end - start)
}

func (t *Totals) addChildren(b *Block, parent *column, start, end int) {
	for _, c := range parent.children {
		switch {
		case c.path == KeyPath:
		case c.form == formMap:
			t.addChildren(b, c, start, end)
		default:
			t.addColumn(b, c, start, end)
		}
	}
}

func (t *Totals) addColumn(b *Block, c *column, start, end int) {
	first := c.index(start)
	numbers := c.numbers[first:max(first, c.index(end))]
	b.doubles = slices.Grow(b.doubles[:0], len(numbers))
	doubles := b.doubles[:len(numbers)]
	switch c.form {
	case formDouble:
		doubles = numbers
	case formPacked:
		for i, index := range numbers {
			v := &c.packed[index]
			if i > 0 && index == numbers[i-1] {
				doubles[i] = doubles[i-1]
			} else {
				doubles[i] = toBits(numberOf(*v))
			}
			if v.Kind() == value.KindMap {
				row := c.row(first + i)
				t.addValue([]byte(c.path), *v, b.Times[row], row-start)
			}
		}
	default:
		for i, n := range numbers {
			doubles[i] = toBits(float64(n))
		}
	}
	f := sumUp(doubles)
	if f.Count > 0 {
		row := c.row(first + int(f.lastAt))
		f.Path, f.lastTime, f.lastAt = c.path, b.Times[row], int64(row-start)
		t.mergeField(f)
	}
}

// minSummarized is the number of rows for each key below which a summary costs more than it saves.
const minSummarized = 128

// Summary returns the stored form of the totals of each group, or nil if b is better read itself.
func (b *Block) Summary() []byte {
	if b.whole || len(b.Times) < minSummarized*len(b.Groups) {
		return nil
	}
	var plain []byte
	for _, group := range b.Groups {
		var t Totals
		t.AddRows(b, group.Start, group.End)
		plain = codec.AppendText(plain, group.Key)
		plain = codec.AppendCount(plain, int(t.Count))
		plain = codec.AppendCount(plain, len(t.Fields))
		for _, f := range t.Fields {
			plain = codec.AppendText(plain, string(f.Path))
			plain = codec.AppendCount(plain, int(f.Count))
			for _, number := range []float64{f.Min, f.Max, f.Sum, f.Last} {
				plain = binary.AppendVarint(plain, toBits(number))
			}
			if b.lags != nil {
				plain = binary.AppendVarint(plain, f.lastTime)
			}
		}
	}
	return codec.Compress(plain)
}

// KeyTotals is the totals of one key.
type KeyTotals struct {
	Key string
	Totals
}

// ParseSummary reads what [Block.Summary] returned, for a block that was built with or without ownTimes.
func ParseSummary(stored []byte, ownTimes bool) ([]KeyTotals, error) {
	plain, err := codec.Expand(stored)
	if err != nil {
		return nil, err
	}
	var all []KeyTotals
	r := codec.NewReader(plain)
	for r.Len() > 0 {
		t := KeyTotals{Key: string(r.Text())}
		t.Count = int64(r.Count(MaxRows))
		t.Fields = make([]Field, r.Count(MaxFields))
		for i := range t.Fields {
			f := &t.Fields[i]
			f.Path = Path(r.Text())
			f.Count = int64(r.Count(MaxRows))
			f.Min = fromBits(r.Int())
			f.Max = fromBits(r.Int())
			f.Sum = fromBits(r.Int())
			f.Last = fromBits(r.Int())
			if ownTimes {
				f.lastTime = r.Int()
			}
		}
		all = append(all, t)
	}
	return all, r.Finish()
}
