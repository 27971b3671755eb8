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
		Capsules: []capsule.Type{sourceType(w, senders), mappingType("bench_elapsed", func(stamp value.Value) value.Value {
			then, _ := stamp.AsInt()
			return value.Int(monotonicMicros() - then)
		})},
	}
	switch w.Flow {
	case relayFlow, echoFlow:
		config.Modules = append(config.Modules, host.Module{Path: self()})
	case pollFlow:
		config.Modules = append(config.Modules, host.Module{Name: "long_poll"})
	case postFlow:
		config.Modules = append(config.Modules, host.Module{Name: "http_client"})
	}
	h := host.New(config)
	if err := h.Start(context.Background()); err != nil {
		return err
	}
	defer fmt.Println("stopped")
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

// playModule serves the relay, when a host runs this binary as a module.
func playModule() {
	m := module.New(module.Info{Name: "bench", Version: "1"})
	m.Capsule(mappingType("bench_relay", func(v value.Value) value.Value { return v }))
	m.Capsule(pastType)
	m.Capsule(publisherType)
	m.Serve()
}

func mappingType(name string, change func(value.Value) value.Value) capsule.Type {
	return capsule.Type{
		Name: name, Inputs: []string{capsule.Default}, Outputs: []string{capsule.Default},
		New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
			out := ctx.Output(capsule.Default)
			return capsule.HandlerFunc(func(_ string, v value.Value) { out.Emit(change(v)) }), nil
		},
	}
}

func outputName(terminal int) string {
	if terminal == 0 {
		return capsule.Default
	}
	return topicName(terminal)
}

// sourceType is a capsule that hands over the function which makes it emit.
func sourceType(w workload, senders chan<- sender) capsule.Type {
	t := capsule.Type{Name: "bench_source"}
	for i := range w.Terminals {
		t.Outputs = append(t.Outputs, outputName(i))
	}
	t.New = func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		var outputs []capsule.Output
		for _, name := range t.Outputs {
			outputs = append(outputs, ctx.Output(name))
		}
		var batch value.Batch
		build := w.shape().value
		emit := func(first, count int64) {
			if len(outputs) > 1 || w.Singly {
				for n := first; n < first+count; n++ {
					outputs[n%int64(len(outputs))].Emit(build(n))
				}
				return
			}
			batch.Reset()
			for n := first; n < first+count; n++ {
				batch.Add(build(n))
			}
			outputs[0].EmitBatch(batch)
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
