package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

const (
	// maxTries is how often a message may cost the connection before it is given up.
	maxTries = 3
	// banTime is how long a topic is not tried, once a second message to it has been given up.
	banTime     = 10 * time.Second
	maxSuspects = 4096
)

// suspects are the topics that were being published or subscribed to when the broker closed the
// connection. That is how some brokers, such as RabbitMQ, refuse.
type suspects map[string]*suspicion

type suspicion struct {
	closings int
	verdict  error
	banEnd   time.Time
}

// mayBeRefusal reports whether a connection ended in a way that a message could have caused.
func mayBeRefusal(cause error) bool {
	code, said := errors.AsType[disconnectError](cause)
	if !said {
		return errors.Is(cause, errClosed)
	}
	switch code {
	case packets.DisconnectServerBusy, packets.DisconnectServerShuttingDown, packets.DisconnectKeepAliveTimeout,
		packets.DisconnectSessionTakenOver, packets.DisconnectMessageRateTooHigh, packets.DisconnectQuotaExceeded,
		packets.DisconnectUseAnotherServer, packets.DisconnectServerMoved, packets.DisconnectMaximumConnectTime:
		return false
	default:
		return true
	}
}

func (s suspects) has(topic string) bool { return s[topic] != nil }

// clear is for a topic about which the broker has answered.
func (s suspects) clear(topic string) { delete(s, topic) }

// blame records that the connection was closed while a packet was on its way, alone or among others.
// It returns why the packet is given up, if it is.
func (s suspects) blame(topic string, cause error, alone bool) error {
	if len(s) >= maxSuspects {
		clear(s)
	}
	suspect := s[topic]
	if suspect == nil {
		s[topic] = &suspicion{closings: 1}
		return nil
	}
	if !alone {
		return nil
	}
	suspect.closings++
	if suspect.closings < maxTries {
		return nil
	}
	suspect.verdict = fmt.Errorf("at each try, %w; do its permissions allow this topic?", cause)
	if suspect.closings > maxTries {
		suspect.banEnd = time.Now().Add(banTime)
	}
	return suspect.verdict
}

// ban returns why nothing is sent to a topic for now, if that is so.
func (s suspects) ban(topic string) error {
	suspect := s[topic]
	if suspect == nil || time.Now().After(suspect.banEnd) {
		return nil
	}
	return suspect.verdict
}
