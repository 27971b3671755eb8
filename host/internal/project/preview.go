package project

// Preview returns the plan that [Project.Refresh] would load, and changes nothing.
func (p *Project) Preview(service string) (*Plan, error) {
	if p.HasService(service) && !p.ChangedOnDisk(service) {
		return p.Plan(service)
	}
	loaded, err := p.Prepare(p.Types(), Overrides{})
	if err != nil {
		return nil, err
	}
	return loaded.Plan(service)
}
