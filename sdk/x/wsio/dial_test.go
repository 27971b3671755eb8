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
	err := d.Receive(func(_ Opcode, message []byte) error {
		messages = append(messages, string(message))
		return nil
	}, func() {})
	return append(messages, err.Error())
}

const fragmented = "\x01\x02ab" + "\x89\x00" + "\x00\x00" + "\x80\x01c" + "\x02\x01d" + "\x80\x01e" + "\x81\x01f"

func TestFragmentsAreJoinedAlsoAroundAPing(t *testing.T) {
	if got := receiveAll([]byte(fragmented), 3); !slices.Equal(got, []string{"abc", "de", "f", "EOF"}) {
		t.Errorf("got %q", got)
	}
	for _, wrong := range []string{"\x80\x01a", "\x01\x01a\x81\x01b", "\x09\x00"} {
		if got := receiveAll([]byte(wrong), 3); len(got) != 1 || got[0] == "EOF" {
			t.Errorf("%q gave %q", wrong, got)
		}
	}
}

// FuzzReceive checks that what a client reads does not depend on how the bytes arrive.
func FuzzReceive(f *testing.F) {
	f.Add(AppendFrame(AppendFrame(AppendFrame(nil, OpText, []byte("a")), OpPing, nil), OpClose, []byte("\x03\xf5full")), uint8(0))
	f.Add(AppendFrame(AppendFrame(nil, OpText, make([]byte, 3*minReadBuffer)), OpText, nil), uint8(200))
	f.Add([]byte(fragmented), uint8(1))
	f.Add(AppendHeader(nil, OpText, maxMessageSize+1), uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		if whole, cut := receiveAll(data, len(data)), receiveAll(data, int(size)+1); !slices.Equal(whole, cut) {
			t.Fatalf("read at once: %q; in pieces: %q", whole, cut)
		}
	})
}
