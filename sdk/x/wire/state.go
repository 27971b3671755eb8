package wire

import (
	"fmt"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

const partOverhead = 16

// StateSize is about the bytes that parts take in a message.
func StateSize(parts []*pb.StatePart) (size int) {
	for _, part := range parts {
		size += len(part.GetName()) + len(part.GetValue()) + partOverhead
	}
	return size
}

// EncodeState splits parts into groups that each fit a message.
func EncodeState(parts []capsule.Part) (groups [][]*pb.StatePart) {
	size := MessageSize
	for _, part := range parts {
		if size >= MessageSize {
			groups, size = append(groups, nil), 0
		}
		encoded := &pb.StatePart{Name: []byte(part.Name)}
		if !part.Gone {
			encoded.Value = value.BatchOf(part.Value).Packed()
		}
		last := len(groups) - 1
		groups[last] = append(groups[last], encoded)
		size += len(encoded.Name) + len(encoded.Value) + partOverhead
	}
	return groups
}

// DecodeState checks parts from another process.
func DecodeState(encoded []*pb.StatePart) ([]capsule.Part, error) {
	parts := make([]capsule.Part, len(encoded))
	for i, part := range encoded {
		parts[i] = capsule.Part{Name: string(part.GetName()), Gone: len(part.GetValue()) == 0}
		if parts[i].Gone {
			continue
		}
		v, err := DecodeValue(part.GetValue())
		if err != nil {
			return nil, fmt.Errorf("the part %.64q of its state: %w", part.GetName(), err)
		}
		parts[i].Value = v
	}
	return parts, nil
}

// EncodeEdit is the reverse of [DecodeEdit].
func EncodeEdit(edit flow.Edit) *pb.StateEdit {
	encoded := &pb.StateEdit{HasKey: edit.Key != nil}
	if edit.Key != nil {
		encoded.Key = []byte(*edit.Key)
	}
	if edit.State != nil {
		encoded.State = value.BatchOf(*edit.State).Packed()
	}
	return encoded
}

// DecodeEdit checks an edit from another process.
func DecodeEdit(encoded *pb.StateEdit) (edit flow.Edit, err error) {
	if encoded.GetHasKey() {
		edit.Key = new(string(encoded.GetKey()))
	}
	if len(encoded.GetState()) > 0 {
		edit.State = new(value.Value)
		*edit.State, err = DecodeValue(encoded.GetState())
	}
	return edit, err
}

// DecodeValue checks one packed value, and returns it in memory of its own.
func DecodeValue(packed []byte) (value.Value, error) {
	b, err := value.ParseBatch(packed)
	if err != nil {
		return value.Value{}, err
	}
	if b.Len() == 1 && b.Lost() == 0 {
		for s := range b.All() {
			return s.Value, nil
		}
	}
	return value.Value{}, fmt.Errorf("it holds %d values, not one", b.Len())
}
