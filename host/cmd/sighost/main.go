// Command sighost runs a project and its modules.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/sighost/sighost/host"
	"github.com/sighost/sighost/sdk/x/version"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "sighost:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stopCatching := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stopCatching()
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A log reader that goes away must not end the host.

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
	}
	config, err := f.hostConfig()
	if err != nil {
		return err
	}
	h := host.New(config)
	if f.check {
		if err = h.Check(ctx); err == nil {
			fmt.Printf("%s: no problems\n", config.Project)
		}
		return err
	}
	if err := h.Start(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	if address := h.Addr(); address != nil {
		config.Log.Info("ready", "url", scheme(config)+"://"+address.String())
	} else {
		config.Log.Info("ready; add -m PORT to serve HTTP")
	}

	for {
		select {
		case <-hangUps:
			_ = h.Restart(ctx) // It has logged its refusal.
		case <-ctx.Done():
			h.Stop()
		case <-h.Done():
			config.Log.Info("stopped")
			return nil
		}
	}
}
