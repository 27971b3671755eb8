package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

const (
	consoleAlarms = "console, opening 10,000 raised alarms of 300 services"
	consoleRise   = "console, a rise among those until it is painted"
	consoleWall   = "console, a wall under load"
)

func consoleCases() []benchCase {
	return []benchCase{
		{key{otherSection, consoleAlarms, ours}, openAlarms},
		{key{otherSection, consoleRise, ours}, timeRises},
		{key{otherSection, consoleWall, ours}, loadWall},
	}
}

func consoleTargets() []target {
	return []target{
		absolute("The console: the first screen is usable within 1 s with 10,000 raised alarms", consoleAlarms, p50, atMost(1)),
		absolute("The console: a rise is on it within 300 ms", consoleRise, p99, atMost(0.3)),
		absolute("The console: a wall's heap stays flat under load, within 2 MiB", consoleWall, heapGrowth, atMost(2<<20)),
	}
}

// watchFlood fails if the page loses a signal. It offers 5% more, because a source skips the ticks that it misses.
func watchFlood(s *stage) (figures, error) {
	source := step{name: sourceName, kind: "simulator", properties: properties{"end": 1_000_000_000, "interval_ms": 10, "count": 1050}}
	if err := s.write(serviceFiles("project", serviceName, source)); err != nil {
		return nil, err
	}
	results, err := inBrowser(s, "flood")
	if err != nil {
		return nil, err
	}
	return figures{signalRate: results[0], p99: results[1]}, nil
}

// writeAlarms writes 300 services with an alarm each. That of the first is critical.
func writeAlarms(s *stage) error {
	files := map[string]string{}
	for i := range 300 {
		alarm := properties{"type": "alarm", "from": sourceName, "key": "input.id", "raise": "input.temp > -15", "message": "${input.key} is too warm"}
		if i == 0 {
			alarm["severity"] = "critical"
		}
		capsules := properties{sourceName: properties{"type": "relay"}, "level": properties{"type": "relay"}, "warm": alarm}
		files[fmt.Sprintf("project/services/s%d.cfg", i)] = asJSON(properties{"capsules": capsules})
	}
	return s.write(files)
}

// openAlarms times a browser with an empty cache, until it shows the worst alarms with their buttons, and all services.
func openAlarms(s *stage) (figures, error) {
	if err := writeAlarms(s); err != nil {
		return nil, err
	}
	results, err := inBrowser(s, "alarms")
	if err != nil {
		return nil, err
	}
	return figures{p50: results[0]}, nil
}

// timeRises measures from the sending of a reading until its alarm is painted.
func timeRises(s *stage) (figures, error) {
	if err := writeAlarms(s); err != nil {
		return nil, err
	}
	results, err := inBrowser(s, "rises")
	if err != nil {
		return nil, err
	}
	return figures{p50: results[0], p99: results[1]}, nil
}

// loadWall gives by how much the largest heap of the page and its worker in the last quarter of the time exceeds that
// in the second. In the first quarter the cards' buffers fill, which takes six minutes.
func loadWall(s *stage) (figures, error) {
	if err := writeAlarms(s); err != nil {
		return nil, err
	}
	results, err := inBrowser(s, "wall", "--module", "history")
	if err != nil {
		return nil, err
	}
	return figures{heapGrowth: results[0], ownMemory: results[1]}, nil
}

// inBrowser runs the stage's project, has console.js play a scene in Chromium, and returns the numbers that it prints.
func inBrowser(s *stage, scene string, flags ...string) ([]float64, error) {
	node, err := findTool("node")
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(s.source("../node_modules/ws")); err != nil {
		return nil, skipped("the npm package ws")
	}
	browser, err := startChromium(s)
	if err != nil {
		return nil, err
	}
	address, err := startSighost(s, "project", flags...)
	if err != nil {
		return nil, err
	}
	script := s.launch(exec.Command(node, s.source("console.js"), scene, browser, "http://"+address, fmt.Sprint(s.wall.Milliseconds())))
	line, err := script.await(`^((?:result|failed) .*)`, 4*patience+s.wall)
	if err != nil {
		return nil, err
	}
	outcome, rest, _ := strings.Cut(line, " ")
	if outcome == "failed" {
		return nil, errors.New(rest)
	}
	var results []float64
	for word := range strings.FieldsSeq(rest) {
		number, err := strconv.ParseFloat(word, 64)
		if err != nil {
			return nil, err
		}
		results = append(results, number)
	}
	return results, nil
}

// startChromium returns the URL by which the browser is driven.
func startChromium(s *stage) (string, error) {
	chromium, err := findTool("chromium")
	if err != nil {
		return "", err
	}
	args := []string{
		"--headless", "--window-size=1440,1000", "--remote-debugging-port=0", "--user-data-dir=" + s.path("chromium"),
		"--no-first-run", "--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Its sandbox refuses to run as root.
	}
	return s.launch(exec.Command(chromium, append(args, "about:blank")...)).await(`listening on (ws://\S+)`, patience)
}
