package host

import (
	"strings"

	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/sdk/manage"
)

// updateTypes gives the project the modules' capsule types as they are now, and starts the services
// that were waiting for an optional module.
func (r *runtime) updateTypes() {
	r.typesMu.Lock()
	defer r.typesMu.Unlock()
	var waiting []string
	for _, s := range r.services.Statuses() {
		if s.State == manage.Failed && strings.Contains(s.Error, supervisor.WaitReason) {
			waiting = append(waiting, s.Name)
		}
	}
	r.services.SetTypes(r.modules.Types())
	for _, name := range waiting {
		_, _ = r.services.Start(r.life, name) // A failure is logged, and shown as the service's state.
	}
}
