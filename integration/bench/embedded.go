package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

func startEmbedded(s *stage, w workload) (source, string, error) {
	if err := s.write(serviceFiles("project", serviceName, flowSteps(w)...)); err != nil {
		return nil, "", err
	}
	return s.playServer("host", w)
}

// playHost embeds the host, with the default modules and a source that obeys.
func playHost(p part) error {
	w, sender := p.Workload, make(chan func(first, count int64) error, 1)
	config := host.Config{
		Project: filepath.Join(p.Dir, "project"), Listen: anyPort, Log: hclog.Default(),
		Modules: host.DefaultModules(), ModuleDirs: []string{p.Bin}, Settings: moduleSettings(w, p.Dir),
		Capsules: []capsule.Type{sourceType(w, sender), mappingType("bench_elapsed", func(stamp value.Value) value.Value {
			then, _ := stamp.AsInt()
			return value.Int(monotonicMicros() - then)
		})},
	}
	switch w.Flow {
	case relayFlow, echoFlow:
		config.Modules = append(config.Modules, host.Module{Path: self()})
	case pollFlow:
		config.Modules = append(config.Modules, host.Module{Name: "long_poll"})
	}
	h := host.New(config)
	if err := h.Start(context.Background()); err != nil {
		return err
	}
	defer h.Stop()
	announce(h.Addr())
	return obey(w.slice(), <-sender)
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
func sourceType(w workload, sender chan<- func(first, count int64) error) capsule.Type {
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
		build := shapes[w.Shape].value
		emit := func(first, count int64) {
			if len(outputs) > 1 {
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
		sender <- func(first, count int64) error {
			if !ctx.Do(func() { emit(first, count) }) {
				return errors.New("the service has stopped")
			}
			return nil
		}
		return nil, nil
	}
	return t
}
