package expr

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

var someBytes = &operandType{name: "bytes", plain: kindBytes}

// fromBase64 takes a text with or without its padding.
func fromBase64(c call) (value.Value, bool) {
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(str(c.args[0]), "=\r\n"))
	if err != nil {
		return c.unfit(0, "base64")
	}
	return value.Bytes(decoded), true
}

func fromHex(c call) (value.Value, bool) {
	decoded, err := hex.DecodeString(str(c.args[0]))
	if err != nil {
		return c.unfit(0, "pairs of hex digits")
	}
	return value.Bytes(decoded), true
}

func toHex(c call) (value.Value, bool) {
	return value.String(hex.EncodeToString([]byte(raw(c.args[0])))), true
}

// numberLayout is how a number is packed.
type numberLayout struct {
	kind      byte // 'u', 'i' or 'f'
	size      int  // in bytes
	bigEndian bool
}

const aNumberLayout = "a type such as 'u8', 'i16be', 'u24le' or 'f32be'"

// numberLayouts are by name, such as i16be.
var numberLayouts = func() map[string]numberLayout {
	layouts := map[string]numberLayout{"u8": {'u', 1, true}, "i8": {'i', 1, true}}
	add := func(kind byte, size int) {
		layouts[fmt.Sprintf("%c%dbe", kind, 8*size)] = numberLayout{kind, size, true}
		layouts[fmt.Sprintf("%c%dle", kind, 8*size)] = numberLayout{kind, size, false}
	}
	for size := 1; size <= 8; size++ {
		add('u', size)
		add('i', size)
	}
	add('f', 4)
	add('f', 8)
	return layouts
}()

// prepareUnpack refuses at load a type that is written out and wrong. One may also come from a table.
func prepareUnpack(n *node) error {
	name := n.operands[2]
	_, known := numberLayouts[str(name.constant)]
	if name.isConstant() && !known {
		return fmt.Errorf("%s is not %s", name.label(), aNumberLayout)
	}
	return nil
}

func unpack(c call) (value.Value, bool) {
	data, offset := raw(c.args[0]), integer(c.args[1])
	layout, known := numberLayouts[str(c.args[2])]
	switch {
	case !known:
		return c.unfit(2, aNumberLayout)
	case offset < 0:
		return c.unfit(1, "an offset from 0 up")
	case offset > int64(len(data)-layout.size):
		return c.fail(fmt.Sprintf("reads past the end: it needs %d bytes, and there are %d", uint64(offset)+uint64(layout.size), len(data)))
	}
	return c.calculated(layout.read(data[offset:][:layout.size]))
}

func (l numberLayout) read(packed string) (value.Value, fault) {
	var word uint64
	for i := range l.size {
		place := i
		if l.bigEndian {
			place = l.size - 1 - i
		}
		word |= uint64(packed[i]) << (8 * place)
	}
	switch {
	case l.kind == 'u':
		return intIf(word <= math.MaxInt64, int64(word))
	case l.kind == 'i':
		unused := 64 - 8*l.size
		return value.Int(int64(word) << unused >> unused), ""
	case l.size == 4:
		return finite(value.Widen(math.Float32frombits(uint32(word))))
	default:
		return finite(math.Float64frombits(word))
	}
}

func bit(c call) (value.Value, bool) {
	place := integer(c.args[1])
	if place < 0 || place > 63 {
		return c.unfit(1, "from 0 to 63")
	}
	return value.Bool(integer(c.args[0])>>place&1 == 1), true
}

func bits(c call) (value.Value, bool) {
	word, lowest, count := uint64(integer(c.args[0])), integer(c.args[1]), integer(c.args[2])
	switch {
	case lowest < 0 || lowest > 63:
		return c.unfit(1, "from 0 to 63")
	case count < 1 || count > 64-lowest:
		return c.unfit(2, fmt.Sprintf("from 1 to %d", 64-lowest))
	}
	field := word >> lowest & (1<<count - 1)
	return c.calculated(intIf(field <= math.MaxInt64, int64(field)))
}
