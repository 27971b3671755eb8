package wire

import (
	"fmt"
	"math/bits"
	"sync"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// codec is gRPC's protobuf codec on our own buffers. Its own takes a megabyte for any message over
// 32 KiB, and clears all of it each time, on both sides.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	message, ok := v.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("%T is not a protobuf message", v)
	}
	size, options := proto.Size(message), proto.MarshalOptions{UseCachedSize: true}
	if mem.IsBelowBufferPoolingThreshold(size) {
		small, err := options.Marshal(message)
		return mem.BufferSlice{mem.SliceBuffer(small)}, err
	}
	buffer := buffers.Get(size)
	_, err := options.MarshalAppend((*buffer)[:0], message)
	return mem.BufferSlice{mem.NewBuffer(buffer, buffers)}, err
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	message, ok := v.(proto.Message)
	if !ok {
		return fmt.Errorf("%T is not a protobuf message", v)
	}
	buffer := data.MaterializeToBuffer(buffers)
	defer buffer.Free()
	return proto.Unmarshal(buffer.ReadOnlyData(), message)
}

// bufferPool keeps buffers by powers of two, and does not clear them: each is written before it is read.
type bufferPool [bits.UintSize]sync.Pool

var buffers = new(bufferPool)

func sizeClass(length int) int { return bits.Len(uint(max(length, 1) - 1)) }

func (p *bufferPool) Get(length int) *[]byte {
	class := sizeClass(length)
	buffer, _ := p[class].Get().(*[]byte)
	if buffer == nil {
		buffer = new(make([]byte, 1<<class))
	}
	*buffer = (*buffer)[:length]
	return buffer
}

func (p *bufferPool) Put(buffer *[]byte) {
	if class := sizeClass(cap(*buffer)); cap(*buffer) == 1<<class {
		p[class].Put(buffer)
	}
}
