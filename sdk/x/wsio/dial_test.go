package wsio

import (
	"io"
	"slices"
	"testing"
)

// cutSocket gives its bytes in reads of at most size.
type cutSocket struct {
	io.WriteCloser
	data []byte
	size int
}

func (s *cutSocket) Read(p []byte) (int, error) {
	if len(s.data) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), s.size)], s.data)
	s.data = s.data[n:]
	return n, nil
}

func receiveAll(data []byte, readSize int) (messages []string) {
	library, control := io.Pipe()
	library.Close()
	d := &Dialed{socket: &cutSocket{data: data, size: readSize}, control: control}
	err := d.Receive(func(message []byte) error {
		messages = append(messages, string(message))
		return nil
	}, func() {})
	return append(messages, err.Error())
}

// FuzzReceive checks that what a client reads does not depend on how the bytes arrive.
func FuzzReceive(f *testing.F) {
	f.Add(AppendFrame(AppendFrame(AppendFrame(nil, OpText, []byte("a")), OpPing, nil), OpClose, []byte("\x03\xf5full")), uint8(0))
	f.Add(AppendFrame(AppendFrame(nil, OpText, make([]byte, 3*minReadBuffer)), OpText, nil), uint8(200))
	f.Add(AppendHeader(nil, OpText, maxMessageSize+1), uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		if whole, cut := receiveAll(data, len(data)), receiveAll(data, int(size)+1); !slices.Equal(whole, cut) {
			t.Fatalf("read at once: %q; in pieces: %q", whole, cut)
		}
	})
}
