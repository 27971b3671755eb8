package engine

// Instances visits those of each service: the ones that it runs or is being changed to, or else the ones of
// its file. The channel is closed when a start, stop, apply or deletion may have changed them.
func (e *Engine) Instances(visit func(service, name, typeName string)) (changed <-chan struct{}) {
	changed = e.instancesChanged.Next()
	for _, plan := range e.project.Services() {
		if r := e.running(plan.Name); r != nil {
			if arriving := r.arriving.Load(); arriving != nil {
				for _, node := range *arriving {
					visit(plan.Name, node.Name, node.Type.Name)
				}
				continue
			}
			plan = r.plan.Load()
		}
		for _, in := range plan.Instances {
			visit(plan.Name, in.Name, in.Type.Name)
		}
	}
	return changed
}
