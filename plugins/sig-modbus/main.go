// Command sig-modbus is the module modbus: the capsules modbus_in and modbus_out, over TCP and RTU.
package main

import (
	"context"
	"fmt"

	"github.com/sighost/sighost/plugins/internal/field"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

const dayMillis = 24 * 60 * 60 * 1000

func main() {
	m := field.NewModule(module.Info{Name: "modbus"})
	var entries, writable []string
	module.Setting(m, &entries, "devices", "The devices that projects may use, each as NAME=tcp://HOST[:502] or NAME=rtu:///dev/PORT")
	module.Setting(m, &writable, "writable", "The names of those that projects may write to")
	links := field.DeclareLinks(m)
	var all devices
	m.OnConfigure(func() (err error) {
		all, err = parseDevices(entries, writable, links)
		return err
	})
	m.OnStop(func(ctx context.Context) {
		for _, d := range all {
			d.close(ctx)
		}
	})
	m.Capsule(all.inType())
	m.Capsule(all.outType(m.Counter("written_total", "Values that a device has confirmed.")))
	m.Serve()
}

// devices holds each device by its name. It is nil in a process that only describes the module.
type devices map[string]*device

func parseDevices(entries, writable []string, links *field.Links) (devices, error) {
	ports := map[string]string{}
	all, err := field.ParseNamed("modbus.devices", entries, func(name, address string) (*device, error) {
		t, err := parseAddress(address)
		if err != nil {
			return nil, err
		}
		if line, isSerial := t.(*rtu); isSerial {
			if other := ports[line.path]; other != "" {
				return nil, fmt.Errorf("%s has this port already; give one name to a bus, and tell its devices apart by unit", other)
			}
			ports[line.path] = name
		}
		return newDevice(name, t, links), nil
	})
	if err != nil {
		return nil, err
	}
	for _, name := range writable {
		d, err := devices(all).find(name)
		if err != nil {
			return nil, fmt.Errorf("modbus.writable: %w", err)
		}
		d.writable = true
	}
	return all, nil
}

func (all devices) find(name string) (*device, error) {
	return field.Find(all, name, "the names in the setting modbus.devices")
}

func deviceProperty() capsule.Property {
	return capsule.String("device", "A name from the setting modbus.devices.")
}

// named returns the device of an instance, or nil while there are no settings.
func (all devices) named(p capsule.Properties) (*device, error) {
	if all == nil {
		return nil, nil
	}
	d, err := all.find(p.String("device"))
	if err != nil {
		return nil, &capsule.PropertyError{Property: "device", Err: err}
	}
	return d, nil
}

// parseUnit reads a unit's id. d may be nil.
func parseUnit(v value.Value, d *device) (byte, error) {
	low, high := int64(0), int64(255)
	if d != nil && d.isSerial() {
		low, high = 1, 247 // 0 would go to every unit on the bus.
	}
	id, err := wholeNumber(v, low, high)
	if err != nil {
		return 0, &capsule.PropertyError{Property: "unit", Err: err}
	}
	return byte(id), nil
}

func wholeNumber(v value.Value, low, high int64) (int, error) {
	n, isInt := v.AsInt()
	if !isInt || n < low || n > high {
		return 0, fmt.Errorf("must be an int from %d to %d, not %.64s", low, high, v)
	}
	return int(n), nil
}
