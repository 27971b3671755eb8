package control

import (
	"context"
	"net/http"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/manage"
)

func init() {
	handle(manage.CheckService, (*call).checkService)
	handle(manage.LoadService, (*call).loadService)
	handle(manage.GetConvertedService, (*call).getConvertedService)
}

func (c *call) edit() project.Edit {
	return project.Edit{
		Name: c.Arguments[0], Body: c.Body, Patch: c.Operation.Method == http.MethodPatch,
		IfMatch: c.IfMatch, IfNoneMatch: c.IfNoneMatch,
	}
}

// document makes d the answer's stored document.
func (c *call) document(d project.Document) manage.Document {
	c.reply.ETag = d.ETag
	return manage.Document{Name: d.Name, Config: d.JSON}
}

func (c *call) getServiceConfig(context.Context) (any, error) {
	stored, err := c.engine.Project().Service(c.Arguments[0])
	if err != nil {
		return nil, err
	}
	s, _ := c.engine.Status(stored.Name) // If it has been deleted since, it is not dirty.
	return manage.ServiceDocument{Document: c.document(stored), Dirty: s.Dirty}, nil
}

func (c *call) loadService(ctx context.Context) (any, error) {
	err := c.engine.Project().Refresh(c.Arguments[0])
	if err != nil {
		return nil, err
	}
	return c.getServiceConfig(ctx)
}

func (c *call) getConvertedService(context.Context) (any, error) {
	converted, err := c.engine.Project().Converted(c.Arguments[0])
	return c.document(converted), err
}

func (c *call) putService(context.Context) (any, error) {
	saved, created, err := c.engine.Project().PutService(c.edit())
	if err != nil {
		return nil, err
	}
	c.reply.Created = created
	s, _ := c.engine.Status(saved.Name) // If it has been deleted since, it is not dirty.
	return manage.ServiceDocument{Document: c.document(saved), Dirty: s.Dirty}, nil
}

func (c *call) checkService(context.Context) (any, error) {
	plan, problems, err := c.engine.Project().CheckService(c.edit())
	if err != nil {
		return nil, err
	}
	checked := manage.Checked{Problems: []manage.Problem{}, Changes: []manage.Change{}}
	for _, p := range problems {
		checked.Problems = append(checked.Problems, manage.Problem{Field: p.Field, Line: p.Line, Message: p.Message})
	}
	if plan == nil {
		return checked, nil
	}
	inUse := &project.Plan{} // That of a new service.
	if s, err := c.engine.Status(plan.Name); err == nil {
		inUse = s.Plan
	}
	checked.Warnings = warningsOf(inUse, plan)
	if changes := c.engine.Diff(plan); len(changes) > 0 {
		checked.Changes = append(paramChanges(inUse, plan), changes...)
	}
	return checked, nil
}

func (c *call) deleteService(ctx context.Context) (any, error) {
	return manage.Deleted{Name: c.Arguments[0], Deleted: true}, c.engine.DeleteService(ctx, c.edit())
}

func (c *call) listConfigurations(context.Context) (any, error) {
	list := manage.Configurations{Configurations: []manage.ConfigurationSummary{}}
	for _, configuration := range c.engine.Project().Configurations() {
		list.Configurations = append(list.Configurations, manage.ConfigurationSummary{Name: configuration.Name, Type: configuration.Type})
	}
	return list, nil
}

func (c *call) getConfiguration(context.Context) (any, error) {
	configuration, usedBy, err := c.engine.Project().Configuration(c.Arguments[0])
	if err != nil {
		return nil, err
	}
	return manage.Configuration{Document: c.document(configuration.Document), Type: configuration.Type, UsedBy: orEmpty(usedBy)}, nil
}

func (c *call) putConfiguration(context.Context) (any, error) {
	saved, created, err := c.engine.Project().PutConfiguration(c.edit())
	c.reply.Created = created
	return c.document(saved), err
}

func (c *call) deleteConfiguration(context.Context) (any, error) {
	return manage.Deleted{Name: c.Arguments[0], Deleted: true}, c.engine.Project().DeleteConfiguration(c.edit())
}

func (c *call) renameConfiguration(context.Context) (any, error) {
	saved, err := c.engine.Project().RenameConfiguration(c.edit())
	return c.document(saved), err
}
