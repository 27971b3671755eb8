package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
)

// typeOf returns an instance of the type that entry names, without properties.
func (c *Compiler) typeOf(entry *document.Node) Instance {
	field := c.Require(entry, "type")
	name, ok := c.text(field)
	if !ok {
		return Instance{}
	}
	t, known := c.Types[name]
	if c.standIns != nil {
		t, known = c.standIns[entry.Key]
	}
	if !known && c.Pending == "" {
		c.At(field, "no capsule type %.64q; %s", name, typeHint{name, c.Types})
	}
	t.Name = name
	return Instance{Type: t, known: known}
}

// bundledModules names the module of each capsule type that comes with the host but is not built in.
var bundledModules = map[string]string{
	"mqtt_in": "mqtt", "mqtt_out": "mqtt", "sparkplug_in": "mqtt",
	"nats_in": "nats", "nats_out": "nats", "remote": "nats",
	"http_poll": "http_client", "http_out": "http_client",
	"modbus_in": "modbus", "modbus_out": "modbus",
	"opcua_in": "opcua", "exec": "exec", "mail_out": "mail",
}

// BundledModule returns the bundled module that provides a capsule type, or "".
func BundledModule(capsuleType string) string { return bundledModules[capsuleType] }

// typeHint prints as the way out of an unknown type.
type typeHint struct {
	wrong string
	types map[string]capsule.Type
}

func (h typeHint) String() string {
	if module := BundledModule(h.wrong); module != "" {
		return fmt.Sprintf("it comes with the module %s: add --module %[1]s", module)
	}
	names := slices.Sorted(maps.Keys(h.types))
	return "the types are: " + hint.List(names) + hint.Near(h.wrong, append(names, slices.Sorted(maps.Keys(bundledModules))...))
}
