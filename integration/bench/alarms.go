package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
)

// The cases of the alarm list.
const (
	listedAlarm   = "a keyed alarm on the list, with signals that change nothing"
	unlisted      = ours + ", severity none"
	firstPage     = "the first page of 100,000 raised keys"
	answerAll     = "acknowledging 100,000 raised keys"
	takingAlarms  = "taking in 10,000 alarms"
	listingAlarms = "listing 10,000 alarms"
	monthsReport  = "a month's report, 10,000 keys and 100,000 events"

	alertmanagerName = "Alertmanager"
	someAlarms       = 10_000
	manyAlarms       = 100_000
)

func alarmCases() []benchCase {
	return []benchCase{
		{key{otherSection, listedAlarm, ours}, floodSteadily(withSeverity("warning"))},
		{key{otherSection, listedAlarm, unlisted}, floodSteadily(withSeverity("none"))},
		{key{otherSection, firstPage, ours}, timeFirstPage},
		{key{otherSection, answerAll, ours}, timeAnswerAll},
		{key{otherSection, takingAlarms, ours}, timeTaking(alarmsInSighost)},
		{key{otherSection, takingAlarms, alertmanagerName}, timeTaking(alarmsInAlertmanager)},
		{key{otherSection, listingAlarms, ours}, timeListing(alarmsInSighost)},
		{key{otherSection, listingAlarms, alertmanagerName}, timeListing(alarmsInAlertmanager)},
		{key{otherSection, monthsReport, ours}, timeReport},
	}
}

func alarmTargets() []target {
	return []target{
		relative("Signals that change no alarm: within 5% of severity none", otherSection, listedAlarm, signalRate, atLeast(0.95), unlisted),
		absolute("100,000 keys raised: the first page in 50 ms", firstPage, p50, atMost(0.05)),
		absolute("100,000 keys raised: all acknowledged in 1 s", answerAll, p50, atMost(1)),
		relative("Taking in 10,000 alarms: half of Alertmanager's time", otherSection, takingAlarms, p50, atMost(0.5)),
		relative("Listing 10,000 alarms: half of Alertmanager's time", otherSection, listingAlarms, p50, atMost(0.5)),
		absolute("A month's report in 1 s", monthsReport, p50, atMost(1)),
	}
}

// medianTime does something so many times.
func medianTime(times int, do func() error) (figures, error) {
	samples := make([]float64, times)
	for i := range samples {
		began := time.Now()
		if err := do(); err != nil {
			return nil, err
		}
		samples[i] = time.Since(began).Seconds()
	}
	return figures{p50: medianOf(samples)}, nil
}

// alarmHost is the release binary with one keyed alarm.
type alarmHost struct {
	*stage
	client *client.Client
}

func startAlarmHost(s *stage, more properties, flags ...string) (alarmHost, error) {
	alarm := properties{"key": "input.id", "raise": "input.temp > 0"}
	maps.Copy(alarm, more)
	if err := s.write(oneFileService(step{name: alarmName, kind: "alarm", properties: alarm})); err != nil {
		return alarmHost{}, err
	}
	address, err := startSighost(s, "project", flags...)
	if err != nil {
		return alarmHost{}, err
	}
	c, err := s.connect(address)
	return alarmHost{s, c}, err
}

func withSeverity(severity string) properties {
	return properties{"severity": severity, "message": "${input.key} is at ${input.value.temp}"}
}

// freezers returns a reading for each key, as JSON Lines. One in every warmEvery is warm, or none for 0.
func freezers(keys, warmEvery int) []byte {
	var lines []byte
	for i := range keys {
		temp := -18
		if warmEvery > 0 && i%warmEvery == 0 {
			temp = 4
		}
		lines = fmt.Appendf(lines, `{"id":"freezer-%d","temp":%d}`+"\n", i, temp)
	}
	return lines
}

// send returns once all that the readings have caused is on disk.
func (h alarmHost) send(lines []byte) error {
	_, err := h.client.Send(h.ctx, terminal.Ref{Service: serviceName, Instance: alarmName}, bytes.NewReader(lines))
	return err
}

func floodSteadily(alarm properties) measure {
	const rounds = 200
	return func(s *stage) (figures, error) {
		h, err := startAlarmHost(s, alarm)
		if err != nil {
			return nil, err
		}
		round := freezers(someAlarms, 10)
		if err := h.send(round); err != nil {
			return nil, err
		}
		flood := bytes.Repeat(round, rounds)
		f, err := medianTime(1, func() error { return h.send(flood) })
		return figures{signalRate: rounds * someAlarms / f[p50]}, err
	}
}

func raiseMany(s *stage) (alarmHost, error) {
	h, err := startAlarmHost(s, withSeverity("warning"), "--module", "history", "--set", "history.terminals=main/none/*")
	if err != nil {
		return h, err
	}
	err = h.send(freezers(manyAlarms, 1))
	s.sleep(6 * s.step) // The history takes the rises.
	return h, err
}

func timeFirstPage(s *stage) (figures, error) {
	h, err := raiseMany(s)
	if err != nil {
		return nil, err
	}
	return medianTime(21, func() error { return wantCount(h.client.URL()+"/alarms", `"state":"raised","since"`, 1000) })
}

func timeAnswerAll(s *stage) (figures, error) {
	h, err := raiseMany(s)
	if err != nil {
		return nil, err
	}
	return medianTime(1, func() error {
		answer, err := h.client.Manage().Acknowledge(s.ctx, manage.Acknowledge{Filter: new(manage.AlarmFilter), Through: new(int64(manyAlarms))})
		if err == nil && len(answer.Acknowledged) != manyAlarms {
			err = fmt.Errorf("%d were acknowledged", len(answer.Acknowledged))
		}
		return err
	})
}

func timeReport(s *stage) (figures, error) {
	h, err := startAlarmHost(s, withSeverity("warning"), "--module", "history", "--set", "history.terminals=main/none/*")
	if err != nil {
		return nil, err
	}
	riseAndClear := append(freezers(someAlarms, 1), freezers(someAlarms, 0)...)
	if err := h.send(bytes.Repeat(riseAndClear, manyAlarms/someAlarms/2)); err != nil {
		return nil, err
	}
	s.sleep(6 * s.step) // The history saves the events.
	return medianTime(3, func() error { return wantCount(h.client.URL()+"/alarms/report?from=-30d", `"rises":5,`, someAlarms) })
}

// wantCount reads an answer whole, and counts a text in it.
func wantCount(url, text string, want int) error {
	body, err := bodyOf(http.Get(url))
	if count := bytes.Count(body, []byte(text)); err == nil && count != want {
		return fmt.Errorf("%s has %s %d times, not %d", url, text, count, want)
	}
	return err
}

func bodyOf(response *http.Response, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %.200s", response.Status, body)
	}
	return body, err
}

// alarmSystem takes 10,000 alarms in one request, and lists them in one.
type alarmSystem struct{ take, list func() error }

func alarmsInSighost(s *stage) (alarmSystem, error) {
	h, err := startAlarmHost(s, withSeverity("warning"))
	lines := freezers(someAlarms, 1)
	return alarmSystem{
		take: func() error { return h.send(lines) },
		list: func() error { return wantCount(h.client.URL()+"/alarms?limit=10000", " is at 4", someAlarms) },
	}, err
}

// alarmsInAlertmanager has no cluster, and tells nobody. Unlike sighost, it writes no alarm to disk.
func alarmsInAlertmanager(s *stage) (alarmSystem, error) {
	program := s.tool("tools/alertmanager")
	if _, err := os.Stat(program); err != nil {
		return alarmSystem{}, skipped("alertmanager")
	}
	free, err := net.Listen("tcp", anyPort)
	if err != nil {
		return alarmSystem{}, err
	}
	free.Close()
	if err := s.write(map[string]string{"alertmanager.yml": "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"}); err != nil {
		return alarmSystem{}, err
	}
	p := s.spawn(program, "--config.file", s.path("alertmanager.yml"), "--storage.path", s.path("data"),
		"--web.listen-address", free.Addr().String(), "--cluster.listen-address", "")
	if _, err := p.await("(Listening on)", patience); err != nil {
		return alarmSystem{}, err
	}
	alerts := make([]properties, someAlarms)
	for i := range alerts {
		name := fmt.Sprint("freezer-", i)
		alerts[i] = properties{"labels": properties{"alertname": "warm", "key": name, "severity": "warning"}, "annotations": properties{"summary": name + " is at 4"}}
	}
	body, url := asJSON(alerts), "http://"+free.Addr().String()+"/api/v2/alerts"
	return alarmSystem{
		take: func() error {
			_, err := bodyOf(http.Post(url, "application/json", strings.NewReader(body)))
			return err
		},
		list: func() error { return wantCount(url, " is at 4", someAlarms) },
	}, nil
}

func timeTaking(start func(*stage) (alarmSystem, error)) measure {
	return func(s *stage) (figures, error) {
		system, err := start(s)
		if err != nil {
			return nil, err
		}
		s.sleep(2 * s.step)
		f, err := medianTime(1, system.take)
		if err != nil {
			return nil, err
		}
		return f, system.list()
	}
}

func timeListing(start func(*stage) (alarmSystem, error)) measure {
	return func(s *stage) (figures, error) {
		system, err := start(s)
		if err == nil {
			err = system.take()
		}
		if err != nil {
			return nil, err
		}
		s.sleep(2 * s.step)
		return medianTime(5, system.list)
	}
}
