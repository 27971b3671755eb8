package main

import (
	"fmt"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
)

// job is the whole job: MQTT readings of many devices, through a keyed alarm, to viewers.
func job(watch func(s *stage, w workload) error) workload {
	w := workload{Clients: 8, Shape: deviceReadings, Keys: 10_000, Flow: alarmFlow}
	w.watch = func(s *stage, broker string, _ *tally) error {
		w.Upstream = broker
		return watch(s, w)
	}
	return w
}

// jobInSighost also records the readings and the alarms. A step passes only if the history has every reading.
func jobInSighost(s *stage, w workload) error {
	converted := terminal.Ref{Service: serviceName, Instance: convertName, Terminal: capsule.Default}.String()
	recorded := fmt.Sprintf("history.terminals=%s,%s/%s/*", converted, serviceName, alarmName)
	address, err := subscribeSighost(s, w, "--module", "history", "--set", recorded)
	if err != nil {
		return err
	}
	c, err := s.connect(address)
	if err != nil {
		return err
	}
	kept := func() int64 {
		list, _ := c.HistoryList(s.ctx) // A failure leaves it empty.
		for _, t := range list.Terminals {
			if t.Terminal == converted {
				return t.Signals
			}
		}
		return 0
	}
	s.tally.audit = func(signals int64) error {
		complete := s.eventually(drainLimit, func() bool {
			s.sleep(10 * time.Millisecond)
			return kept() == signals
		})
		if !complete {
			return fmt.Errorf("%w: the history has %d of %d readings", errOverload, kept(), signals)
		}
		return nil
	}
	return nil
}

// jobInNodeRED keeps no history.
func jobInNodeRED(s *stage, w workload) error {
	_, address, err := nodeRED{}.start(s, w)
	if err != nil {
		return err
	}
	if err := awaitSubscriber(s); err != nil {
		return err
	}
	return connectViewers(s, nodeRED{}, w, address, s.tally)
}
