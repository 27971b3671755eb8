// Package block stores signals by column: all times together, and all values of each field
// together. Neighbours in a column are alike, so they compress well, and the numbers of a field can
// be summed without building the maps that they came in. docs/formats.md specifies the bytes.
package block

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// MaxRows is the most signals in a block.
	MaxRows = 1 << 17
	// maxColumns is passed by maps whose field names are data. Such a block keeps its values whole.
	maxColumns = 256
)

// NoKey is the key of a signal that has none. It is not UTF-8, so no key from JSON equals it.
const NoKey = "\xff"

const keyField = "key"

// KeyOf names the series that v belongs to. Any other key than a text or a whole number is spelt as JSON.
func KeyOf(v value.Value) string {
	if v.Kind() != value.KindMap {
		return NoKey
	}
	key, found := v.Field(keyField)
	if !found {
		return NoKey
	}
	if text, isKey := capsule.KeyText(key); isKey || key.Kind() == value.KindString {
		return text
	}
	return key.String()
}

// Row is one signal.
type Row struct {
	// Time is when the signal was observed, and At its own time or 0, in Unix milliseconds.
	Time, At int64
	// Ordinal is the signal's place in its segment, which restores the order across keys.
	Ordinal int64
	Value   value.Value
}

// When returns the row's own time, or else that of its observation.
func (r *Row) When() int64 { return cmp.Or(r.At, r.Time) }

// Group is the rows of one key, from Start to before End.
type Group struct {
	Key        string
	Start, End int
}

// Block is a list of rows, grouped by key. Build and Decode reuse its memory.
type Block struct {
	Groups []Group
	// Times has what [Row.When] returns.
	Times, Ordinals []int64
	// lags is nil in a block without own times. Otherwise it has, for each row, twice the time
	// until its observation, plus 1 if it has a time of its own.
	lags       []int64
	storedLags []byte

	root    column  // its children hold the values themselves
	columns int     // below root
	whole   bool    // maps are not split into columns
	slab    []int64 // see allocate

	// Working memory.
	entries []value.Entry
	doubles []int64
}

// form is how a column holds its values.
type form uint8

const (
	formInt form = iota
	formBool
	formDouble
	formMap    // the fields are in the children
	formPacked // anything, in the packed form
)

// column holds the values of one form that the rows have at one path.
type column struct {
	name string
	form form
	path Path
	// rows says, in ascending order, which row each value belongs to. It is nil if every row has one.
	rows []int64
	// numbers has an entry for each value: the int, 0 or 1, the double's bits, or an index into packed.
	numbers []int64
	packed  []value.Value
	// children are ordered by name and form.
	children []*column
	// next is the first value that Rows has not yet read.
	next int
}

func (c *column) compare(name string, f form) int {
	return cmp.Or(strings.Compare(c.name, name), cmp.Compare(c.form, f))
}

// index returns the place of the first value at or after row.
func (c *column) index(row int) int {
	if c.rows == nil {
		return row
	}
	i, _ := slices.BinarySearch(c.rows, int64(row))
	return i
}

// row is the reverse of index.
func (c *column) row(index int) int {
	if c.rows == nil {
		return index
	}
	return int(c.rows[index])
}

func (b *Block) reset() {
	b.root, b.columns, b.lags, b.storedLags, b.slab = column{}, 0, nil, nil, b.slab[:0]
}

// allocate returns count numbers of any content, good until the next Build or Decode.
func (b *Block) allocate(count int) []int64 {
	if len(b.slab)+count > cap(b.slab) {
		b.slab = make([]int64, 0, max(2*cap(b.slab), 4*count))
	}
	start := len(b.slab)
	b.slab = b.slab[:start+count]
	return b.slab[start : start+count : start+count]
}

// Build fills b with rows, which the groups cover in order. Without ownTimes no row may have one.
func (b *Block) Build(groups []Group, rows []Row, ownTimes bool) {
	b.Groups, b.whole = groups, false
	b.fill(rows)
	if b.columns > maxColumns {
		b.whole = true
		b.fill(rows)
	}
	if !ownTimes {
		return
	}
	b.lags = b.allocate(len(rows))
	for i := range rows {
		b.lags[i] = 0
		if rows[i].At != 0 {
			b.lags[i] = (rows[i].Time-rows[i].At)<<1 | 1
		}
	}
}

func (b *Block) fill(rows []Row) {
	b.reset()
	b.Times, b.Ordinals = b.allocate(len(rows)), b.allocate(len(rows))
	for i := 0; i < len(rows) && b.columns <= maxColumns; i++ {
		b.Times[i], b.Ordinals[i] = rows[i].When(), rows[i].Ordinal
		b.add(&b.root, 0, "", int64(i), rows[i].Value)
	}
}

// add puts v into a child of parent, looking from the child at on, and returns the child after it.
func (b *Block) add(parent *column, at int, name string, row int64, v value.Value) int {
	f, number := b.classify(v)
	if at >= len(parent.children) || parent.children[at].form != f || parent.children[at].name != name {
		at = b.findOrInsert(parent, name, f)
	}
	c := parent.children[at]
	c.rows = append(c.rows, row)
	switch f {
	case formMap:
		child := 0
		for name, field := range v.Fields() {
			if b.columns > maxColumns {
				break
			}
			child = b.add(c, child, name, row, field)
		}
	case formPacked:
		if len(c.packed) == 0 || c.packed[len(c.packed)-1] != v {
			c.packed = append(c.packed, v)
		}
		c.numbers = append(c.numbers, int64(len(c.packed)-1))
	default:
		c.numbers = append(c.numbers, number)
	}
	return at + 1
}

func (b *Block) findOrInsert(parent *column, name string, f form) int {
	at, found := slices.BinarySearchFunc(parent.children, name, func(c *column, name string) int { return c.compare(name, f) })
	if !found {
		c := b.newColumn(parent, name, f)
		c.rows, c.numbers = b.allocate(len(b.Times))[:0], b.allocate(len(b.Times))[:0]
		parent.children = slices.Insert(parent.children, at, c)
	}
	return at
}

func (b *Block) newColumn(parent *column, name string, f form) *column {
	b.columns++
	c := &column{name: name, form: f}
	if parent != &b.root {
		c.path = parent.path.Child(name)
	}
	return c
}

// classify returns the form that holds v, and v as a column's number where it is one.
func (b *Block) classify(v value.Value) (form, int64) {
	switch v.Kind() {
	case value.KindInt:
		n, _ := v.AsInt()
		return formInt, n
	case value.KindBool:
		if truth, _ := v.AsBool(); truth {
			return formBool, 1
		}
		return formBool, 0
	case value.KindDouble:
		f, _ := v.AsNumber()
		return formDouble, toBits(f)
	case value.KindMap:
		if !b.whole {
			return formMap, 0
		}
	}
	return formPacked, 0
}

// Rows appends the rows from start to before end to dst. They stay good when b is reused.
func (b *Block) Rows(dst []Row, start, end int) []Row {
	b.parseLags()
	b.root.seek(start)
	for row := start; row < end; row++ {
		var v value.Value
		for _, c := range b.root.children {
			if c.isAt(row) {
				v = b.read(c, row)
			}
		}
		observed, at := b.Times[row], int64(0)
		if b.lags != nil && b.lags[row]&1 == 1 {
			observed, at = observed+b.lags[row]>>1, observed
		}
		dst = append(dst, Row{Time: observed, At: at, Ordinal: b.Ordinals[row], Value: v})
	}
	return dst
}

func (c *column) seek(row int) {
	for _, child := range c.children {
		child.next = child.index(row)
		child.seek(row)
	}
}

func (c *column) isAt(row int) bool {
	return c.rows == nil || (c.next < len(c.rows) && c.rows[c.next] == int64(row))
}

// read returns the value of a column that is at row, and moves the column on.
func (b *Block) read(c *column, row int) value.Value {
	at := c.next
	c.next++
	switch c.form {
	case formInt:
		return value.Int(c.numbers[at])
	case formBool:
		return value.Bool(c.numbers[at] != 0)
	case formDouble:
		return value.Double(fromBits(c.numbers[at]))
	case formPacked:
		return c.packed[c.numbers[at]]
	}
	start := len(b.entries)
	var previous *column
	for _, child := range c.children {
		// Only damaged data has a name twice in a row, at which MapOf would panic.
		if child.isAt(row) && (previous == nil || previous.name != child.name) {
			field := b.read(child, row)
			b.entries = append(b.entries, value.Pair(child.name, field))
			previous = child
		}
	}
	fields := value.MapOf(b.entries[start:]...)
	b.entries = b.entries[:start]
	return fields
}
