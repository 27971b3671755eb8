package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"time"

	"go.bug.st/serial"

	"github.com/sighost/sighost/plugins/internal/field"
)

var errAddress = errors.New("the address must be tcp://HOST[:PORT] or rtu:///dev/PORT, with any options after a ?")

// parseAddress returns the transport to a device. It opens nothing.
func parseAddress(address string) (transport, error) {
	u, err := url.Parse(address)
	if err != nil || u.User != nil {
		return nil, errAddress
	}
	switch {
	case u.Scheme == "tcp" && u.Hostname() != "" && len(u.Path) <= 1:
		return parseTCP(u)
	case u.Scheme == "rtu" && u.Host == "" && filepath.IsAbs(u.Path):
		return parseRTU(u)
	}
	return nil, errAddress
}

func parseTCP(u *url.URL) (transport, error) {
	port := cmp.Or(u.Port(), "502")
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, errAddress
	}
	options := map[string]string{"timeout": "1s"}
	if err := readOptions(u, options); err != nil {
		return nil, err
	}
	timeout, err := parseTimeout(options["timeout"])
	return &tcp{address: net.JoinHostPort(u.Hostname(), port), timeout: timeout}, err
}

var (
	parities = map[string]serial.Parity{"none": serial.NoParity, "even": serial.EvenParity, "odd": serial.OddParity}
	stopBits = map[string]serial.StopBits{"1": serial.OneStopBit, "2": serial.TwoStopBits}
)

func parseRTU(u *url.URL) (transport, error) {
	options := map[string]string{"timeout": "1s", "baud": "9600", "parity": "none", "stop_bits": "1"}
	if err := readOptions(u, options); err != nil {
		return nil, err
	}
	baud, err := strconv.Atoi(options["baud"])
	if err != nil || baud < 300 {
		return nil, fmt.Errorf("baud must be a whole number from 300, not %.64q", options["baud"])
	}
	mode := serial.Mode{BaudRate: baud, DataBits: 8}
	mode.Parity, err = field.Find(parities, options["parity"], "the parities")
	if err != nil {
		return nil, err
	}
	mode.StopBits, err = field.Find(stopBits, options["stop_bits"], "the numbers of stop bits")
	if err != nil {
		return nil, err
	}
	timeout, err := parseTimeout(options["timeout"])
	return &rtu{path: filepath.Clean(u.Path), mode: mode, timeout: timeout}, err
}

// readOptions overwrites the defaults with what the address gives.
func readOptions(u *url.URL, options map[string]string) error {
	given, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return fmt.Errorf("join the options with &: %w", err)
	}
	for name := range given {
		if _, err := field.Find(options, name, "the options of "+u.Scheme); err != nil {
			return err
		}
		options[name] = given.Get(name)
	}
	return nil
}

func parseTimeout(text string) (time.Duration, error) {
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < 10*time.Millisecond || timeout > time.Minute {
		return 0, fmt.Errorf("timeout must be a duration from 10ms to 1m, not %.64q", text)
	}
	return timeout, nil
}
