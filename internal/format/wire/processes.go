package wire

import (
	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// fromProcesses states what runs beside a task's command, with which rights, and how it all stops.
func fromProcesses(template *job.Template, message *stintv1.JobSpec) {
	named := func(c job.NamedCommand) *stintv1.NamedCommand {
		return &stintv1.NamedCommand{Name: c.Name, Command: fromCommand(c.Command)}
	}
	message.Init, message.Sidecars, message.Api = each(template.Init, named), each(template.Sidecars, named), string(template.API)
	if stop := template.Stop; stop != (job.StopPolicy{}) {
		message.Stop = &stintv1.StopPolicy{Signal: string(stop.Signal), To: string(stop.To)}
		if stop.Delay != nil {
			message.Stop.Delay = durationpb.New(*stop.Delay)
		}
	}
}

func setProcesses(template *job.Template, message *stintv1.JobSpec) {
	named := func(c *stintv1.NamedCommand) job.NamedCommand {
		return job.NamedCommand{Name: c.GetName(), Command: toCommand(c.GetCommand())}
	}
	template.Init, template.Sidecars, template.API = each(message.GetInit(), named), each(message.GetSidecars(), named), job.APIAccess(message.GetApi())
	if stop := message.GetStop(); stop != nil {
		template.Stop = job.StopPolicy{Signal: spelled(stop.GetSignal(), job.ParseSignal), To: job.Target(stop.GetTo())}
		if stop.GetDelay() != nil {
			template.Stop.Delay = new(stop.GetDelay().AsDuration())
		}
	}
}

// spelled returns a word as it is stored. One that is unknown is left for the core to refuse.
func spelled[T ~string](text string, parse func(string) (T, error)) T {
	if word, err := parse(text); err == nil {
		return word
	}
	return T(text)
}
