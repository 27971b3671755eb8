package value

import (
	"encoding/binary"
	"errors"
	"fmt"
)

var (
	errTruncated = errors.New("cut short")
	errVarint    = errors.New("malformed varint")
	errBool      = errors.New("a bool that is neither 0 nor 1")
	errKeyOrder  = errors.New("map keys are not in ascending order")
)

// checkUvarint reads the varint at packed[at]. The end is 0 if it is malformed.
func checkUvarint(packed string, at int) (n uint64, end int) {
	if at == len(packed) || varintEnd(packed, at) == 0 {
		return 0, 0
	}
	return uvarintAt(packed, at)
}

// checkText returns where the bytes of the text at packed[at] start and end.
func checkText(packed string, at int) (start, end int, err error) {
	size, start := checkUvarint(packed, at)
	switch {
	case start == 0:
		return 0, 0, errVarint
	case size > uint64(len(packed)-start):
		return 0, 0, errTruncated
	default:
		return start, start + int(size), nil
	}
}

// checkEntries validates the values, each after a key if hasKeys, that lie inside depth containers. It
// counts them, and returns where it has stopped: at the end, or at an entry that is wrong. Outside
// containers it also stops, with no error, at a tag that is not a value's.
func checkEntries(packed string, hasKeys bool, depth int) (count, stop int, err error) {
	var previous string
	for ; stop < len(packed); count++ {
		at := stop
		if hasKeys {
			start := at + 1
			at = start + int(packed[at])
			if packed[stop] >= 0x80 || at > len(packed) {
				start, at, err = checkText(packed, stop)
				if err != nil {
					return count, stop, err
				}
			}
			key := packed[start:at]
			if count > 0 && !before(previous, key) {
				return count, stop, errKeyOrder
			}
			previous = key
		}
		if at+2 > len(packed) {
			return count, stop, errTruncated
		}
		switch kind, first := Kind(packed[at]), packed[at+1]; kind {
		case KindDouble:
			at += 9
		case KindBool:
			at += 2
			if first > 1 {
				return count, stop, errBool
			}
		case KindInt:
			at = varintEnd(packed, at+1)
			if at == 0 {
				return count, stop, errVarint
			}
		case KindString, KindBytes:
			if first < 0x80 {
				at += 2 + int(first)
				break
			}
			_, at, err = checkText(packed, at+1)
			if err != nil {
				return count, stop, err
			}
		case KindMap, KindList:
			at, err = checkContainer(packed, at, depth+1)
			if err != nil {
				return count, stop, err
			}
		default:
			if depth > 0 {
				err = unknownTag(packed[at])
			}
			return count, stop, err
		}
		if at > len(packed) {
			return count, stop, errTruncated
		}
		stop = at
	}
	return count, stop, nil
}

// varintEnd returns 0 for a malformed varint. That includes a padded one, so that equal values have equal bytes.
func varintEnd(packed string, start int) (end int) {
	last := start
	for last < len(packed)-1 && packed[last] >= 0x80 {
		last++
	}
	c, size := packed[last], last-start+1
	if c >= 0x80 || (c == 0 && size > 1) || size+int(min(c/2, 1)) > binary.MaxVarintLen64 { // A tenth byte has one bit.
		return 0
	}
	return last + 1
}

func checkContainer(packed string, at, depth int) (end int, err error) {
	if depth > MaxDepth {
		return 0, ErrTooDeep
	}
	start := at + containerHeader
	if start > len(packed) {
		return 0, errTruncated
	}
	size := binary.LittleEndian.Uint32(view(packed[at+1:]))
	if uint64(size) > uint64(len(packed)-start) {
		return 0, errTruncated
	}
	end = start + int(size)
	_, _, err = checkEntries(packed[start:end], Kind(packed[at]) == KindMap, depth)
	return end, err
}

func unknownTag(tag byte) error { return fmt.Errorf("unknown tag %d", tag) }
