package supervisor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/remote"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/x/gateway"
	"github.com/sighost/sighost/sdk/x/wire"
)

// gatewayName is the module that every route needs.
const gatewayName = "http_server"

// description is what a module says of itself, checked.
type description struct {
	*pb.Description
	routes []gateway.Route
	types  []capsule.Type // without their functions
}

func parseDescription(raw *pb.Description) (*description, error) {
	d := &description{Description: raw}
	for _, name := range slices.Concat([]string{raw.GetName()}, raw.GetNeeds(), raw.GetAfter()) {
		if !wire.ValidName(name) {
			return nil, fmt.Errorf("the module name %.80q is not %s", name, wire.NameRule)
		}
	}
	settings := map[string]bool{}
	for _, setting := range raw.GetSettings() {
		if !wire.ValidName(setting.GetName()) || settings[setting.GetName()] {
			return nil, fmt.Errorf("the setting %.80q is declared twice, or is not %s", setting.GetName(), wire.NameRule)
		}
		settings[setting.GetName()] = true
	}
	for _, encoded := range raw.GetRoutes() {
		route, err := wire.DecodeRoute(encoded)
		if err != nil {
			return nil, err
		}
		d.routes = append(d.routes, route)
	}
	for _, encoded := range raw.GetCapsules() {
		t, err := wire.DecodeType(encoded)
		if err == nil {
			err = remote.Bind(t, nil).Validate()
		}
		if err != nil {
			return nil, err
		}
		d.types = append(d.types, t)
	}
	return d, nil
}

func (d *description) hasRoutes(upgrade bool) bool {
	return slices.ContainsFunc(d.routes, func(r gateway.Route) bool { return r.Upgrade == upgrade })
}

func (d *description) hasType(name string) bool {
	return slices.ContainsFunc(d.types, func(t capsule.Type) bool { return t.Name == name })
}

// checkTogether checks modules, in the order of their registration, against each other.
func checkTogether(all []*description, ownTypes []capsule.Type, hasPort bool) error {
	if err := checkClashes(all, ownTypes); err != nil {
		return err
	}
	position := map[string]int{}
	for i, d := range all {
		position[d.GetName()] = i
	}
	for i, d := range all {
		for _, need := range d.GetNeeds() {
			at, registered := position[need]
			switch {
			case need == gatewayName && !registered && !hasPort:
				return fmt.Errorf("%w: the module %s needs %s, which runs only with a port; add -m PORT", ErrNotFound, d.GetName(), need)
			case !registered:
				return fmt.Errorf("%w: the module %s needs %s, which is not registered; register %[3]s before it, or leave %[2]s out",
					ErrNotFound, d.GetName(), need)
			case at >= i:
				return fmt.Errorf("%w: the module %s needs %s, which is registered after it; %s", ErrNotFound, d.GetName(), need, advise(all))
			}
		}
		needsGateway := len(d.routes) > 0 && !slices.Contains(d.GetAfter(), gatewayName)
		if needsGateway && !slices.ContainsFunc(all, (*description).GetGateway) {
			return fmt.Errorf("%w: the module %s has routes, but no module serves HTTP; register http_server before it", ErrNotFound, d.GetName())
		}
	}
	for i, d := range all {
		for _, other := range d.GetAfter() {
			if at, registered := position[other]; registered && at >= i {
				return fmt.Errorf("the module %s must be registered after %s; %s", d.GetName(), other, advise(all))
			}
		}
	}
	return nil
}

// checkPort wants a gateway if and only if there is a port.
func checkPort(all []*description, hasPort bool) error {
	at := slices.IndexFunc(all, (*description).GetGateway)
	switch {
	case at >= 0 && !hasPort:
		return fmt.Errorf("the module %s has no port to serve; add -m PORT", all[at].GetName())
	case at < 0 && hasPort:
		return fmt.Errorf("%w: no module serves the port; register http_server, or leave out -m PORT", ErrNotFound)
	default:
		return nil
	}
}

// checkClashes refuses two claims to one name, route or capsule type, or to the port.
func checkClashes(all []*description, ownTypes []capsule.Type) error {
	owners := map[string]string{}
	for _, t := range ownTypes {
		owners["the capsule type "+t.Name] = "the host"
	}
	names := map[string]bool{}
	for _, d := range all {
		if names[d.GetName()] {
			return fmt.Errorf("the module %s is registered twice", d.GetName())
		}
		names[d.GetName()] = true
		var claims []string
		for _, route := range d.routes {
			claims = append(claims, "the route "+route.String())
		}
		for _, t := range d.types {
			claims = append(claims, "the capsule type "+t.Name)
		}
		if d.GetGateway() {
			claims = append(claims, "the port")
		}
		for _, claim := range claims {
			if owner, taken := owners[claim]; taken {
				return fmt.Errorf("%s and the module %s both claim %s; leave one of them out", owner, d.GetName(), claim)
			}
			owners[claim] = "the module " + d.GetName()
		}
	}
	return nil
}

// advise gives an order that works, as near to the given one as it can.
func advise(all []*description) string {
	var order []string
	for left := slices.Clone(all); len(left) > 0; {
		next := slices.IndexFunc(left, func(d *description) bool {
			return !slices.ContainsFunc(left, func(other *description) bool {
				return slices.Contains(d.GetNeeds(), other.GetName()) || slices.Contains(d.GetAfter(), other.GetName())
			})
		})
		if next < 0 {
			return "no order works, because the modules wait for each other"
		}
		order = append(order, left[next].GetName())
		left = slices.Delete(left, next, next+1)
	}
	return "this order works: --modules " + strings.Join(order, ",")
}
