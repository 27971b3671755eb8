package main

// system is something that carries a source's signals to WebSocket clients.
type system interface {
	// start runs its processes, and returns its idle source and the HOST:PORT for clients.
	start(s *stage, w workload) (source, string, error)
	// greet says how a client subscribes.
	greet(w workload, client int) greeting
	// parse tells v of the complete messages at the start of data, and returns their size. The rest
	// comes again with more. whole says that data ends a WebSocket message.
	parse(v *viewer, data []byte, whole bool) int
}

// workload is what a system is to carry.
type workload struct {
	Clients int
	// Terminals take turns at the signals. One is watched by every client; more are dealt out among them.
	Terminals int
	Shape     string
	TLS       bool
	// Flow is what lies between the source and the clients.
	Flow  string
	watch watcher
}

// watcher replaces the benchmark's own clients. It returns once it has subscribed.
type watcher func(s *stage, address string, t *tally) error

// The flows. The first two end in a sieve, so that the flow is measured and not the delivery.
const (
	chainFlow = "chain"
	relayFlow = "relay"
	// echoFlow goes through the relay, and delivers how long that took.
	echoFlow = "echo"
	// pollFlow adds the long-poll module.
	pollFlow = "poll"
)

// sieve is how many signals a sieve takes for each that it passes.
const sieve = 1000

// deliveries is how many messages all clients together get of so many signals.
func (w workload) deliveries(signals int64) int64 {
	switch {
	case w.Flow == chainFlow || w.Flow == relayFlow:
		return signals / sieve * int64(w.Clients)
	case w.Terminals > 1:
		return signals
	default:
		return signals * int64(w.Clients)
	}
}

// watched returns the terminals of a client.
func (w workload) watched(client int) []int {
	terminals := make([]int, max(w.Terminals/w.Clients, 1))
	for i := range terminals {
		terminals[i] = (client + i*w.Clients) % w.Terminals
	}
	return terminals
}

// valueBytes is the size of a typical value as JSON.
func (w workload) valueBytes() int { return len(shapes[w.Shape].json(nil, typical)) }

// typical is a signal's number in the middle of a step.
const typical = 1_000_000

// slice is how many signals a source makes at a time: as many as the simulator, unless they are large
// or go to many clients.
func (w workload) slice() int64 {
	return int64(1 + min(1023, (128<<10)/w.valueBytes(), 100_000/w.Clients))
}
