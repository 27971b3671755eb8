package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

func TestFollowingShowsAProblemThatReplacesAnother(t *testing.T) {
	reasons := []string{"the broker is away", "the broker is away", "the disk is full"}
	var asked atomic.Int32
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		turn := int(asked.Add(1)) - 1
		if turn >= len(reasons) {
			fault.Write(w, fault.New(fault.Unauthorized, "that was all"))
			return
		}
		fault.WriteJSON(w, http.StatusOK, manage.Alarms{Version: 1, Problems: []manage.HealthProblem{{Reason: reasons[turn]}}})
	}))
	defer host.Close()
	c, err := client.New(host.URL, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()

	var shown []string
	err = followAlarms(context.Background(), c, manage.AlarmQuery{}, func(page manage.Alarms) error {
		shown = append(shown, page.Problems[0].Reason)
		return nil
	})
	if !errors.Is(err, fault.Unauthorized) || !slices.Equal(shown, reasons[1:]) {
		t.Errorf("it showed %q, and ended with %v", shown, err)
	}
}

func TestAReportSaysThatEventsAreMissing(t *testing.T) {
	var warnings strings.Builder
	_, err := reportTable(json.NewDecoder(strings.NewReader(`{"lost_events":3,"rows":[]}`)), &warnings)
	if err != nil || !strings.Contains(warnings.String(), "3 events") {
		t.Errorf("it warned %q, and gave %v", warnings.String(), err)
	}
}
