package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/wsio"
)

// sighost is the product: the release binaries with the simulator as the source, or, for what the
// simulator cannot make, a host embedded in this binary with the same modules.
type sighost struct{}

func (sighost) start(s *stage, w workload) (source, string, error) {
	if w.Shape != ints || w.Flow != "" {
		return startEmbedded(s, w)
	}
	var flags []string
	for module, settings := range moduleSettings(w, s.dir) {
		for key, setting := range settings {
			flags = append(flags, "--set", module+"."+key+"="+setting)
		}
	}
	return startSimulator(s, flags...)
}

// moduleSettings are all that differ from the defaults.
func moduleSettings(w workload, dir string) map[string]map[string]string {
	settings := map[string]map[string]string{"signal_feed": {"max_connections": strconv.Itoa(max(w.Clients, 8))}}
	if file := dir + "/" + certificateFile; w.TLS {
		settings["http_server"] = map[string]string{"tls_cert": file, "tls_key": file}
	}
	return settings
}

// startSighost runs the release binary on a project of the stage, and returns its address.
func startSighost(s *stage, project string, flags ...string) (string, error) {
	return s.spawn(s.binary("sighost"), append([]string{"-p", s.path(project), "-m", "0"}, flags...)...).address()
}

// connect returns a client that the stage closes.
func (s *stage) connect(address string) (*client.Client, error) {
	c, err := client.New(address, client.Options{TLS: s.trust})
	if err == nil {
		s.onClose(c.Close)
	}
	return c, err
}

// outputOf is the terminal that clients subscribe to: that of the last instance.
func outputOf(steps []step) terminal.Ref {
	last := steps[len(steps)-1]
	return terminal.Ref{Service: serviceName, Instance: last.name, Terminal: cmp.Or(last.output, terminal.Default)}
}

func watchedRef(w workload) terminal.Ref { return outputOf(flowSteps(w)) }

func (sighost) greet(w workload) greeting {
	ref := watchedRef(w)
	subscribe := fmt.Sprintf(`{"op":"subscribe","id":"0","service":%q,"instance":%q,"terminal":%q,"dir":"out"}`, ref.Service, ref.Instance, ref.Terminal)
	return greeting{path: "/feed", opcode: wsio.OpText, messages: []string{subscribe}, confirmations: 1}
}

func (sighost) parse(v *viewer, data []byte, whole bool) int {
	const signal = `{"op":"signal"`
	switch {
	case !whole:
		return 0
	case len(data) > len(signal) && string(data[:len(signal)]) == signal:
		v.deliver(data)
	case bytes.HasPrefix(data, []byte(`{"op":"dropped"`)):
		v.dropped += lastNumber(data)
	case bytes.HasPrefix(data, []byte(`{"op":"subscribed"`)):
		v.confirmed++
	default:
		v.refused(data)
	}
	return len(data)
}
