package control

import (
	"github.com/sighost/sighost/host/internal/engine"
	"github.com/sighost/sighost/sdk/manage"
)

func init() {
	handle(manage.GetSystem, (*call).getSystem)
	handle(manage.Shutdown, (*call).shutdown)
	handle(manage.Restart, (*call).restart)
	handle(manage.ListCapsules, (*call).listCapsules)
	handle(manage.ListModules, (*call).listModules)
	handle(manage.RestartModule, (*call).restartModule)
	handle(manage.GetMetrics, (*call).getMetrics)

	handle(manage.ListServices, (*call).listServices)
	handle(manage.GetService, (*call).getService)
	handle(manage.GetInstance, (*call).getInstance)
	handle(manage.StartService, changeState((*engine.Engine).Start))
	handle(manage.StopService, changeState((*engine.Engine).Stop))
	handle(manage.RestartService, changeState((*engine.Engine).Restart))
	handle(manage.Inject, (*call).inject)

	handle(manage.GetServiceConfig, (*call).getServiceConfig)
	handle(manage.PutService, (*call).putService)
	handle(manage.PatchService, (*call).putService)
	handle(manage.DeleteService, (*call).deleteService)
	handle(manage.ListConfigurations, (*call).listConfigurations)
	handle(manage.GetConfiguration, (*call).getConfiguration)
	handle(manage.PutConfiguration, (*call).putConfiguration)
	handle(manage.PatchConfiguration, (*call).putConfiguration)
	handle(manage.DeleteConfiguration, (*call).deleteConfiguration)
	handle(manage.RenameConfiguration, (*call).renameConfiguration)
}
