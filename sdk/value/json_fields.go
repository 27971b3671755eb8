package value

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// fieldSpan locates a field in parser.packed.
type fieldSpan struct {
	prefix     uint64 // the first bytes of the key, which settle most comparisons
	start, end uint32
}

func (p *parser) key(f fieldSpan) string {
	key, _ := cutText(borrow(p.packed[f.start:]))
	return key
}

// compareFields orders by key, and repeated keys by their place in the text.
func (p *parser) compareFields(a, b fieldSpan) int {
	if a.prefix != b.prefix {
		return cmp.Compare(a.prefix, b.prefix)
	}
	return cmp.Or(strings.Compare(p.key(a), p.key(b)), cmp.Compare(a.start, b.start))
}

// shortField is the size of a field up to which it is copied as one block, which needs no call.
const shortField = 32

// sortFields puts the map that ends p.packed in the order of its keys, each key once.
func (p *parser) sortFields(fields []fieldSpan) error {
	if p.ascending(fields) {
		return nil
	}
	start, end := int(fields[0].start), len(p.packed)
	p.sortSpans(fields)

	// The sorted fields gather after the unsorted ones, and then take their place.
	packed := slices.Grow(p.packed, end-start+shortField)
	for i, f := range fields {
		repeated := i+1 < len(fields) && f.prefix == fields[i+1].prefix && p.key(f) == p.key(fields[i+1])
		size := int(f.end - f.start)
		switch {
		case repeated && !p.lenient:
			return fmt.Errorf("the key %.64q is repeated", p.key(f))
		case repeated:
		case size <= shortField:
			block := [shortField]byte(packed[f.start:cap(packed)][:shortField])
			*(*[shortField]byte)(packed[len(packed):cap(packed)]) = block
			packed = packed[:len(packed)+size]
		default:
			packed = append(packed, packed[f.start:f.end]...)
		}
	}
	size := copy(packed[start:], packed[end:])
	p.packed = packed[:start+size]
	return nil
}

func (p *parser) ascending(fields []fieldSpan) bool {
	for i := 1; i < len(fields); i++ {
		a, b := fields[i-1], fields[i]
		if a.prefix > b.prefix || (a.prefix == b.prefix && p.key(a) >= p.key(b)) {
			return false
		}
	}
	return true
}

// sortSpans sorts the few fields of a reading by insertion, which saves a call for each comparison.
func (p *parser) sortSpans(fields []fieldSpan) {
	const few = 24
	if len(fields) > few {
		slices.SortFunc(fields, p.compareFields)
		return
	}
	for i := 1; i < len(fields); i++ {
		f, j := fields[i], i
		for ; j > 0; j-- {
			before := fields[j-1]
			if before.prefix < f.prefix || (before.prefix == f.prefix && p.compareFields(before, f) < 0) {
				break
			}
			fields[j] = before
		}
		fields[j] = f
	}
}
