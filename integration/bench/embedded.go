package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/gctune"
)

func startEmbedded(s *stage, w workload) (source, string, error) {
	if err := s.write(oneFileService(flowSteps(w)...)); err != nil {
		return nil, "", err
	}
	return s.playServer("host", w)
}

// playHost embeds the host, with the default modules and a source that obeys.
func playHost(p part) error {
	gctune.KeepHeadroom(gctune.Fast) // As the sighost command does.
	w, senders := p.Workload, make(chan sender, 1)
	config := host.Config{
		Project: filepath.Join(p.Dir, "project"), Listen: anyPort, Log: hclog.Default(),
		Modules: host.DefaultModules(), ModuleDirs: []string{p.Bin}, Settings: moduleSettings(w, p.Dir),
		Capsules: []capsule.Type{sourceType(w, senders)},
	}
	if w.Flow == postFlow {
		config.Modules = append(config.Modules, host.Module{Name: "http_client"})
	}
	h := host.New(config)
	if err := h.Start(context.Background()); err != nil {
		return err
	}
	defer h.Stop()
	send := withProbe(<-senders)
	announce(h.Addr())
	return obey(w.slice(), send)
}

// withProbe answers each SIGUSR2, for the rest of the process's life, with the bytes of the live heap and
// the nanoseconds of the longest send since the answer before.
func withProbe(send sender) sender {
	var longest atomic.Int64
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR2)
	go func() {
		for range asked {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			fmt.Println("probe", stats.HeapAlloc, longest.Swap(0))
		}
	}()
	return func(first, count int64) error {
		began := time.Now()
		err := send(first, count)
		longest.Store(max(longest.Load(), int64(time.Since(began))))
		return err
	}
}

// playModule serves the history's sources, when a host runs this binary as a module.
func playModule() {
	m := module.New(module.Info{Name: "bench", Version: "1"})
	m.Capsule(pastType)
	m.Capsule(publisherType)
	m.Serve()
}

// sourceType is a capsule that hands over the function which makes it emit.
func sourceType(w workload, senders chan<- sender) capsule.Type {
	t := capsule.Type{Name: "bench_source", Outputs: []string{capsule.Default}}
	t.New = func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		output, build := ctx.Output(capsule.Default), w.shape().value
		var batch value.Batch
		emit := func(first, count int64) {
			batch.Reset()
			for n := first; n < first+count; n++ {
				batch.Add(build(n))
			}
			output.EmitBatch(batch)
		}
		senders <- func(first, count int64) error {
			if !ctx.Do(func() { emit(first, count) }) {
				return errors.New("the service has stopped")
			}
			return nil
		}
		return nil, nil
	}
	return t
}
