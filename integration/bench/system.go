package main

// system is something that carries a source's signals to WebSocket clients.
type system interface {
	// start runs its processes, and returns its idle source and the HOST:PORT for clients.
	// A system that has no clients returns no address, and counts in the stage's tally itself.
	start(s *stage, w workload) (source, string, error)
	// greet says how a client subscribes.
	greet(w workload) greeting
	// parse tells v of the complete messages at the start of data, and returns their size. The rest
	// comes again with more. whole says that data ends a WebSocket message.
	parse(v *viewer, data []byte, whole bool) int
}

// bareValues parses for a system that sends each value as a WebSocket message.
type bareValues struct{}

func (bareValues) parse(v *viewer, data []byte, whole bool) int {
	if !whole {
		return 0
	}
	v.deliver(data)
	return len(data)
}

// workload is what a system is to carry.
type workload struct {
	Clients int
	Shape   string
	// Keys is how many devices take turns at readings and samples.
	Keys int64
	TLS  bool
	// Upstream is the address of a broker that takes the source's place, and Downstream that of a web server.
	Upstream, Downstream string
	// Flow is what lies between the source and the clients.
	Flow  string
	watch watcher
}

// watcher replaces the benchmark's own clients. It returns once it has subscribed.
type watcher func(s *stage, address string, t *tally) error

// The flows.
const (
	// alarmFlow converts readings, and passes the alarms that they raise.
	alarmFlow = "alarm"
	// notifyFlow posts each change of an alarm.
	notifyFlow = "notify"
	// postFlow posts all signals, in batches.
	postFlow = "post"
)

// deliveries is how many messages all clients together get of so many signals.
func (w workload) deliveries(signals int64) int64 {
	if w.Keys > 0 {
		signals = countWarm(signals, w.Keys)
	}
	return signals * int64(w.Clients)
}

// valueBytes is the size of a typical value as JSON.
func (w workload) valueBytes() int { return len(w.shape().json(nil, typical)) }

func (w workload) shape() shape {
	switch w.Shape {
	case deviceReadings:
		return readingShape(w.Keys)
	case samples:
		return sampleShape(w.Keys)
	default:
		return shapes[w.Shape]
	}
}

// typical is a signal's number in the middle of a step.
const typical = 1_000_000

// slice is how many signals a source makes at a time: as many as the simulator, unless they are large
// or go to many clients.
func (w workload) slice() int64 {
	return int64(1 + min(1023, (128<<10)/w.valueBytes(), 100_000/max(w.Clients, 1)))
}
