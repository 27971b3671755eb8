package main

import "path/filepath"

// bun is Bun's WebSocket server. It publishes to a topic, or sends each client many messages in one cork.
type bun struct {
	bareValues
	// corked is what it sends in a cork, "buffers" or "strings". Without it, it publishes.
	corked string
}

// bunCork is the most messages in a cork.
const bunCork = 2000

func findBun(o options) (string, error) {
	programs, _ := filepath.Glob(o.source("bun/node_modules/@oven/*/bin/bun"))
	if len(programs) == 0 {
		return "", skipped("Bun")
	}
	return programs[0], nil
}

func (b bun) start(s *stage, w workload) (source, string, error) {
	program, err := findBun(s.options)
	if err != nil {
		return nil, "", err
	}
	settings := properties{"corked": b.corked, "shape": w.Shape, "slice": w.slice()}
	if b.corked != "" {
		settings["slice"] = min(bunCork, 1+(128<<10)/w.valueBytes())
	}
	if w.TLS {
		settings["certificate"] = s.path(certificateFile)
	}
	p := s.spawn(program, s.source("bun/server.js"), asJSON(settings))
	address, err := p.address()
	return p, address, err
}

func (bun) greet(workload) greeting { return greeting{path: "/"} }

// corkedBun gives Bun the better of sending strings and of converting each once to a buffer.
func corkedBun(w workload) measure {
	return betterOf(peakOrFlood(bun{corked: "buffers"}, w), peakOrFlood(bun{corked: "strings"}, w))
}
