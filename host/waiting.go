package host

import "github.com/sighost/sighost/sdk/manage"

// updateTypes gives the project the modules' capsule types as they are now, and starts the services
// whose start had failed for want of an optional module that is now there.
func (r *runtime) updateTypes() {
	r.typesMu.Lock()
	defer r.typesMu.Unlock()
	files := r.services.Project()
	before := files.Services()
	files.SetTypes(r.modules.Types())
	for _, plan := range before {
		if !plan.Waiting {
			continue
		}
		status, err := r.services.Status(plan.Name)
		if err == nil && status.State == manage.Failed && !status.Stored.Waiting {
			_, _ = r.services.Start(r.life, plan.Name) // A failure is logged, and shown as the service's state.
		}
	}
}
