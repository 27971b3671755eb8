// Command sighost runs a project and its modules.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/sighost/sighost/host"
	"github.com/sighost/sighost/host/internal/logqueue"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/version"
)

// signals are those that change a running host. One of each may wait.
type signals struct{ restart, apply chan os.Signal }

func main() {
	gctune.KeepHeadroom(gctune.Fast)
	ctx, stopCatching := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	caught := signals{restart: make(chan os.Signal, 1), apply: make(chan os.Signal, 1)}
	signal.Notify(caught.restart, syscall.SIGHUP)
	signal.Notify(caught.apply, syscall.SIGUSR1)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A log reader that goes away must not end the host.

	err := run(ctx, os.Args[1:], caught)
	stopCatching()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sighost:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, caught signals) error {
	f, err := parseFlags(args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		fmt.Print(f.usage())
		return nil
	case err != nil:
		return fmt.Errorf("%w; see sighost --help", err)
	case f.version:
		fmt.Println("sighost", version.Version)
		return nil
	case f.describe != "":
		return describe(ctx, f.describe)
	case f.convert != "":
		return project.Convert(f.convert, os.Stdout)
	}
	config, err := f.hostConfig()
	if err != nil {
		return err
	}
	log := logqueue.New(hclog.LoggerOptions{Name: "sighost", Level: config.Log.GetLevel(), JSONFormat: f.LogJSON, Output: os.Stderr})
	defer log.Close()
	config.Log = log
	config.Reload = func() (host.Config, error) { return readAgain(args) }

	switch {
	case f.test:
		return inFlagWords(host.New(config).Test(ctx, os.Stdout))
	case f.replay != "":
		return replay(ctx, config, f)
	case f.check:
		return check(ctx, config)
	default:
		return serve(ctx, config, caught)
	}
}

func readAgain(args []string) (host.Config, error) {
	f, err := parseFlags(args)
	if err != nil {
		return host.Config{}, err
	}
	return f.hostConfig()
}

// inFlagWords undoes the wording that package host gives its errors for a program without flags.
func inFlagWords(err error) error {
	if reworded, ok := err.(interface{ InFlagWords() error }); ok {
		return reworded.InFlagWords()
	}
	return err
}

func check(ctx context.Context, config host.Config) error {
	found, err := host.New(config).Survey(ctx)
	if err != nil {
		return inFlagWords(err)
	}
	fmt.Printf("%s: no problems; %s\n", config.Project, found)
	return nil
}

func replay(ctx context.Context, config host.Config, f *flags) (err error) {
	recording := os.Stdin
	if f.replay != "-" {
		recording, err = os.Open(f.replay)
		if err != nil {
			return err
		}
		defer recording.Close()
	}
	return inFlagWords(host.New(config).Replay(ctx, recording, host.ReplayOptions{Watch: f.watch, Out: os.Stdout, Failures: os.Stderr}))
}

func serve(ctx context.Context, config host.Config, caught signals) error {
	h := host.New(config)
	if err := h.Start(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return inFlagWords(err)
	}
	if address := h.Addr(); address != nil {
		config.Log.Info("ready", "url", scheme(config)+"://"+address.String())
	} else {
		config.Log.Info("ready; add -m PORT to serve HTTP")
	}

	defer context.AfterFunc(ctx, h.Stop)() // Also in the middle of a change.
	for {
		select {
		case <-caught.restart:
			_ = h.Restart(ctx) // It has logged its refusal.
		case <-caught.apply:
			_, _ = h.Apply(ctx) // It has logged its changes or its refusal.
		case <-h.Done():
			config.Log.Info("stopped")
			return nil
		}
	}
}

// describe prints what a binary says of itself, as the JSON form of the protocol's Description.
func describe(ctx context.Context, binary string) error {
	description, gaps, err := supervisor.Inspect(ctx, binary)
	if err != nil {
		return err
	}
	if gaps != "" {
		fmt.Fprintln(os.Stderr, "sighost: the sandbox is incomplete:", gaps)
	}
	fmt.Println(protojson.MarshalOptions{Multiline: true, UseProtoNames: true}.Format(description))
	return nil
}
