package module

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/fault"
)

// silentHost never answers.
type silentHost struct{ pb.HostClient }

func (silentHost) Manage(ctx context.Context, _ *pb.ManageRequest, _ ...grpc.CallOption) (*pb.ManageReply, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// life is a module as the host drives it, with a record of what it has done.
type life struct {
	*server
	mu     sync.Mutex
	events []string
}

func newLife() *life {
	m := New(Info{Name: "acme"})
	m.log = hclog.NewNullLogger()
	dial := func(string) (*hostLink, error) {
		link := &hostLink{client: silentHost{}}
		link.taps = newTaps(link)
		return link, nil
	}
	return &life{server: &server{module: m, dial: dial, stdout: os.Stdout, stderr: os.Stderr}}
}

func (l *life) record(event string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, event)
}

func (l *life) start(t *testing.T) {
	t.Helper()
	if _, err := l.Start(t.Context(), &pb.StartRequest{StateDir: "/state/acme", ProjectId: "0123"}); err != nil {
		t.Fatal(err)
	}
}

func wantErrorText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestHooksRunInOrderAndAStopWaitsForBackgroundWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLife()
		m := l.module
		m.OnStart(func(context.Context) error {
			l.record("start in " + m.StateDir() + " of " + m.ProjectID())
			m.Go(func(ctx context.Context) {
				<-ctx.Done()
				time.Sleep(time.Second)
				l.record("work ended")
			})
			return nil
		})
		m.OnStop(func(context.Context) { l.record("first stop hook") })
		m.OnStop(func(context.Context) { l.record("second stop hook, " + m.Context().Err().Error()) })

		if _, err := m.Manage().System(t.Context()); !errors.Is(err, fault.Unavailable) || m.StateDir() != "" {
			t.Errorf("before the start: %v, %q", err, m.StateDir())
		}
		l.start(t)
		if _, err := l.Stop(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		want := []string{"start in /state/acme of 0123", "second stop hook, context canceled", "first stop hook", "work ended"}
		if !slices.Equal(l.events, want) {
			t.Errorf("got %q, want %q", l.events, want)
		}
	})
}

func TestAFailedStartHookEndsTheStart(t *testing.T) {
	l := newLife()
	l.module.OnStart(func(context.Context) error { return errors.New("no device") })
	l.module.OnStart(func(context.Context) error {
		t.Error("a later hook ran")
		return nil
	})
	_, err := l.Start(t.Context(), nil)
	wantErrorText(t, err, "no device")
}

func TestHooksThatUseAllTheirTimeStillLetTheAnswerThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLife()
		l.module.OnHealth(func(ctx context.Context) error {
			<-ctx.Done()
			return errors.New("the loop is stuck")
		})
		l.module.OnStop(func(ctx context.Context) { <-ctx.Done() })
		l.start(t)

		health, cancelHealth := context.WithTimeout(t.Context(), 4*time.Second)
		defer cancelHealth()
		_, err := l.Health(health, nil)
		wantErrorText(t, errors.Join(err, health.Err()), "the loop is stuck")

		stop, cancelStop := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancelStop()
		healthErr, began := health.Err(), time.Now()
		_, err = l.Stop(stop, nil)
		if err != nil || healthErr != nil || stop.Err() != nil || time.Since(began) < 4*time.Second {
			t.Errorf("the stop gave %v after %v; the deadlines gave %v and %v", err, time.Since(began), healthErr, stop.Err())
		}
	})
}

func TestACallToASilentHostHasADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLife()
		l.start(t)
		began := time.Now()
		_, err := l.module.Manage().System(t.Context())
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != callTimeout {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestSettingsAreCheckedAndASecretIsNeverQuoted(t *testing.T) {
	configure := func(given map[string]string) (time.Duration, error) {
		l := newLife()
		wait, mode, pin := time.Second, "fast", 0
		Setting(l.module, &wait, "wait", "", Positive)
		Setting(l.module, &mode, "mode", "", OneOf("fast", "slow"))
		Setting(l.module, &pin, "pin", "The card's number", Secret, Required)
		_, err := l.Configure(t.Context(), &pb.ConfigureRequest{Settings: given})
		return wait, err
	}
	for text, given := range map[string]map[string]string{
		"acme.pin is required":        {},
		`acme.wait must be above 0`:   {"wait": "0s"},
		`such as 30s, not "30"`:       {"wait": "30"},
		`one of fast, slow, not "up"`: {"mode": "up"},
		"pin must be a whole number":  {"pin": "hunter2"},
	} {
		_, err := configure(given)
		wantErrorText(t, err, text)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the secret is in %v", err)
		}
	}
	if wait, err := configure(map[string]string{"pin": "1", "wait": "2m"}); err != nil || wait != 2*time.Minute {
		t.Errorf("got %v, %v", wait, err)
	}
}
