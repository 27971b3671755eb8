package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.bug.st/serial"
)

func read(unit byte, address int) request {
	return request{unit: unit, pdu: newPDU(readHolding, address, 1)}
}

func sealed(frame ...byte) []byte { return binary.LittleEndian.AppendUint16(frame, crc(frame)) }

// bus is a serial line on a virtual clock. Each register of its units holds its own address. A unit
// answers in order, and takes the next of the delays for each request.
type bus struct {
	serial.Port
	delays []time.Duration
	// echo answers an echo request, or returns nil.
	echo func(frame []byte) []byte

	sent     [][]byte
	coming   []arrival
	busyTill [256]time.Time
	wait     time.Duration
}

type arrival struct {
	at    time.Time
	frame []byte
}

const never = -1

func (b *bus) Write(frame []byte) (int, error) {
	b.sent = append(b.sent, frame)
	unit, delay := frame[0], 300*time.Millisecond
	if len(b.delays) > 0 {
		delay, b.delays = b.delays[0], b.delays[1:]
	}
	answer := sealed(unit, readHolding, 2, frame[2], frame[3])
	if frame[1] == diagnostics {
		answer = b.echo(frame)
	}
	if delay != never && answer != nil {
		b.busyTill[unit] = time.Now().Add(max(time.Until(b.busyTill[unit]), 0) + delay)
		b.coming = append(b.coming, arrival{b.busyTill[unit], answer})
		slices.SortStableFunc(b.coming, func(x, y arrival) int { return x.at.Compare(y.at) })
	}
	return len(frame), nil
}

func (b *bus) Read(into []byte) (int, error) {
	if len(b.coming) == 0 || time.Until(b.coming[0].at) > b.wait {
		time.Sleep(b.wait)
		return 0, nil
	}
	next := b.coming[0]
	b.coming = b.coming[1:]
	time.Sleep(time.Until(next.at))
	return copy(into, next.frame), nil
}

func (b *bus) ResetInputBuffer() error {
	b.coming = slices.DeleteFunc(b.coming, func(a arrival) bool { return !a.at.After(time.Now()) })
	return nil
}

func (b *bus) SetReadTimeout(wait time.Duration) error {
	b.wait = wait
	return nil
}

func (b *bus) transport() *rtu {
	return &rtu{port: b, mode: serial.Mode{BaudRate: 9600}, timeout: time.Second}
}

var echoes = map[string]func([]byte) []byte{
	"echoes":  func(frame []byte) []byte { return frame },
	"refuses": func(frame []byte) []byte { return sealed(frame[0], diagnostics|exceptionFlag, byte(illegalFunction)) },
	"ignores": func([]byte) []byte { return nil },
}

func TestALateAnswerIsNeverTakenForAnother(t *testing.T) {
	for name, echo := range echoes {
		for _, delay := range []time.Duration{1100 * time.Millisecond, 2500 * time.Millisecond, 9 * time.Second, never} {
			for units := 1; units <= 2; units++ {
				synctest.Test(t, func(t *testing.T) {
					line := (&bus{echo: echo, delays: []time.Duration{delay}}).transport()
					var err error
					for address := range 200 {
						var data []byte
						data, err = line.exchange(t.Context(), read(byte(1+address%units), address))
						switch {
						case err == nil && int(data[1]) != address:
							t.Fatalf("a unit that %s, %v late: register %d got the value of %d", name, delay, address, data[1])
						case err != nil && address%units == 1:
							t.Fatalf("a unit that %s, %v late, cost the other a request: %v", name, delay, err)
						case err != nil:
							time.Sleep(100 * time.Millisecond)
						}
					}
					if err != nil {
						t.Errorf("a unit that %s, %v late, did not recover: %v", name, delay, err)
					}
				})
			}
		}
	}
}

func TestARequestThatExpiresOnItsWayIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &bus{echo: echoes["echoes"], delays: []time.Duration{never}}
		line := b.transport()
		_, _ = line.exchange(t.Context(), read(1, 0))
		write := request{unit: 1, pdu: newPDU(writeRegister, 0, 1), notAfter: time.Now().Add(100 * time.Millisecond)}
		_, err := line.exchange(t.Context(), write)
		if last := b.sent[len(b.sent)-1]; !errors.Is(err, errExpired) || last[1] != diagnostics {
			t.Errorf("got %v, and % x was sent last", err, last)
		}
	})
}

func TestAConnectionThatWasClosedWhileIdleCostsNoPoll(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			var frame [12]byte
			_, _ = io.ReadFull(conn, frame[:])
			_, _ = conn.Write([]byte{frame[0], frame[1], 0, 0, 0, 5, 1, readHolding, 2, 0, 7})
			conn.Close()
		}
	}()
	link := &tcp{address: listener.Addr().String(), timeout: time.Minute}
	defer link.close()
	for range 3 {
		if data, err := link.exchange(t.Context(), read(1, 0)); !bytes.Equal(data, []byte{0, 7}) {
			t.Fatalf("got % x, %v", data, err)
		}
	}
}

// fuzzedRequest is a read or a write, of a size that a point can ask for.
func fuzzedRequest(function, count byte) (r request, dataSize int) {
	functions := []byte{readCoils, readHolding, writeRegister}
	n := 1 + int(count)%maxReadRegisters
	sizes := []int{(n + 7) / 8, 2 * n, 0}
	return request{unit: 1, pdu: newPDU(functions[function%3], 0, n)}, sizes[function%3]
}

func FuzzTCPAnswer(f *testing.F) {
	f.Add(byte(1), byte(0), []byte{0, 9, 0, 0, 0, 5, 1, readHolding, 2, 0, 7})
	f.Add(byte(0), byte(8), []byte{0, 9, 0, 0, 0, 3, 255, readCoils | exceptionFlag, 11})
	f.Add(byte(2), byte(0), []byte{0, 9, 0, 0, 0, 6, 1, writeRegister, 0, 0, 0, 1})
	f.Fuzz(func(t *testing.T, function, count byte, stream []byte) {
		r, size := fuzzedRequest(function, count)
		data, err := readTCPAnswer(bytes.NewReader(stream), 9, r)
		if err == nil && (len(data) != size || !bytes.HasPrefix(stream, []byte{0, 9, 0, 0}) || stream[6] != r.unit || stream[7] != r.pdu[0]) {
			t.Fatalf("% x was taken from % x, for % x", data, stream, r.pdu)
		}
	})
}

func FuzzRTUAnswer(f *testing.F) {
	f.Add(byte(1), byte(0), append([]byte{0}, sealed(1, readHolding, 2, 0, 7)...))
	f.Add(byte(0), byte(8), sealed(1, readCoils|exceptionFlag, 2))
	f.Add(byte(2), byte(0), sealed(1, writeRegister, 0, 0, 0, 1))
	f.Fuzz(func(t *testing.T, function, count byte, heard []byte) {
		r, size := fuzzedRequest(function, count)
		pdu := findRTUAnswer(heard, r)
		if pdu == nil {
			if len(heard) > 0 {
				_, _ = diagnose(heard, r)
			}
			return
		}
		data, err := r.dataOf(pdu)
		_, isException := errors.AsType[exception](err)
		if !bytes.Contains(heard, sealed(append([]byte{r.unit}, pdu...)...)) || !isException && (err != nil || len(data) != size) {
			t.Fatalf("% x was taken from % x, for % x: %v", pdu, heard, r.pdu, err)
		}
	})
}
