package main

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// idsPerPart keeps the change of state small that each message makes.
	idsPerPart = 64
	// entrySize is that of a packet id and a hash, both big-endian.
	entrySize = 2 + 8
)

// offset is the messages that a listener has emitted, and that the broker may repeat: MQTT has no
// position to resume from. It is committed together with them.
type offset struct {
	emitted map[uint16]emitted // by packet id
	changed map[int]bool       // parts
	settled uint64             // the serial up to which they have been forgotten
}

type emitted struct {
	hash, serial uint64
	// ambiguous says that the broker has given its packet id to an equal message before, and may again.
	// Nothing then tells a repeat from a new one, so it counts.
	ambiguous bool
}

func newOffset() offset { return offset{emitted: map[uint16]emitted{}, changed: map[int]bool{}} }

// advance records a message, and reports whether it has been emitted before.
func (o *offset) advance(d *delivery, mayBeRepeat bool) (repeat bool) {
	o.forget(d.settled)
	hash := hashOf(&d.Message)
	before, known := o.emitted[d.packetID]
	same := known && before.hash == hash
	repeat = same && mayBeRepeat && !before.ambiguous
	o.emitted[d.packetID] = emitted{hash: hash, serial: d.serial, ambiguous: same && !repeat}
	o.changed[int(d.packetID/idsPerPart)] = true
	return repeat
}

// forget keeps an equal message that gets a packet id later from being taken for a repeat.
func (o *offset) forget(settled uint64) {
	if settled <= o.settled {
		return
	}
	o.settled = settled
	for id, e := range o.emitted {
		if e.serial <= settled {
			o.remove(id)
		}
	}
}

func (o *offset) remove(packetID uint16) {
	delete(o.emitted, packetID)
	o.changed[int(packetID/idsPerPart)] = true
}

// date gives the restored messages a serial that none of them is later than.
func (o *offset) date(serial uint64) {
	for id, e := range o.emitted {
		o.emitted[id] = emitted{hash: e.hash, serial: serial}
	}
}

func (o *offset) takeChanges() []capsule.Part {
	defer clear(o.changed)
	return o.pack(o.changed)
}

func (o *offset) parts() []capsule.Part {
	used := map[int]bool{}
	for id := range o.emitted {
		used[int(id/idsPerPart)] = true
	}
	return slices.DeleteFunc(o.pack(used), func(part capsule.Part) bool { return part.Gone })
}

func (o *offset) pack(numbers map[int]bool) (parts []capsule.Part) {
	for number := range numbers {
		var entries []byte
		for i := range idsPerPart {
			id := uint16(number*idsPerPart + i)
			if e, known := o.emitted[id]; known && !e.ambiguous {
				entries = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(entries, id), e.hash)
			}
		}
		parts = append(parts, capsule.Part{Name: capsule.OffsetPrefix + strconv.Itoa(number), Value: value.Bytes(entries), Gone: entries == nil})
	}
	return parts
}

func (o *offset) restore(part capsule.Part) error {
	entries, isBytes := part.Value.AsBytes()
	if !isBytes || len(entries)%entrySize != 0 {
		return fmt.Errorf("its part %.80q is not an offset", part.Name)
	}
	for ; len(entries) > 0; entries = entries[entrySize:] {
		o.emitted[binary.BigEndian.Uint16(entries)] = emitted{hash: binary.BigEndian.Uint64(entries[2:])}
	}
	return nil
}
