package spec

import (
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

func commandType() strict.Type[job.Command] {
	text, list := strict.String(), strict.List(strict.String())
	return strict.Type[job.Command]{
		Decode: func(n strict.Node, into *job.Command) error {
			if n.IsList() {
				return list.Decode(n, &into.Args)
			}
			return text.Decode(n, &into.Shell)
		},
		Encode: func(c job.Command) any {
			if len(c.Args) > 0 {
				return list.Encode(c.Args)
			}
			return c.Shell
		},
		Schema: strict.Schema{Words: "text or list", AnyOf: list.Schema.AnyOf},
	}
}

func healthType() strict.Type[*job.Health] {
	type h = job.Health
	text, number, duration := strict.String(), strict.Int(), strict.Duration()
	return strict.Pointer(strict.Object(func() h { return *job.NewHealth() },
		strict.NewField("http", text, func(h *h) *string { return &h.HTTP },
			"A path to get, such as /healthz."),
		strict.NewField("port", text, func(h *h) *string { return &h.Port },
			"Which of the job's ports to check. It may be left out if there is only one."),
		strict.NewField("command", commandType(), func(h *h) *job.Command { return &h.Command },
			"A command to run beside the task; exit code 0 passes."),
		strict.NewField("grace", duration, func(h *h) *time.Duration { return &h.Grace },
			"How long after the start failures are not counted."),
		strict.NewField("interval", duration, func(h *h) *time.Duration { return &h.Interval },
			"The time between checks."),
		strict.NewField("timeout", duration, func(h *h) *time.Duration { return &h.Timeout },
			"How long one check may take."),
		strict.NewField("failures", number, func(h *h) *int { return &h.Failures },
			"This many failures in a row make the task unhealthy."),
		strict.NewField("successes", number, func(h *h) *int { return &h.Successes },
			"This many passes in a row make it RUNNING."),
	))
}

func stopType() strict.Type[job.StopPolicy] {
	type s = job.StopPolicy
	return strict.Object(nil,
		strict.NewField("signal", strict.Scalar("signal", job.ParseSignal), func(s *s) *job.Signal { return &s.Signal },
			"The signal that asks it to end, such as QUIT. Unset, it is the image's, or else TERM."),
		strict.NewField("delay", strict.Pointer(strict.Duration()), func(s *s) **time.Duration { return &s.Delay },
			"The time from leaving discovery to the signal. Unset, it is 2s for a task with ports, and else none."),
		strict.NewField("to", strict.Enum(job.ToMain, job.ToAll), func(s *s) *job.Target { return &s.To },
			"Which processes get the signal. Unset, it is main in a service or a container, and else all."),
	)
}

func namedCommandType() strict.Type[job.NamedCommand] {
	return strict.Object(nil,
		strict.NewField("name", strict.String(), func(c *job.NamedCommand) *string { return &c.Name },
			"Its name, as in `stint logs --process NAME`.").Required(),
		strict.NewField("command", commandType(), func(c *job.NamedCommand) *job.Command { return &c.Command },
			"What it runs, with the task's variables, sandbox, image and resources.").Required(),
	)
}

func constraintType() strict.Type[job.Constraint] {
	type c = job.Constraint
	values := strict.List(strict.String())
	return strict.Object(nil,
		strict.NewField("attribute", strict.String(), func(c *c) *string { return &c.Attribute },
			"The node attribute to look at, such as rack.").Required(),
		strict.NewField("in", values, func(c *c) *[]string { return &c.In },
			"It must have one of these values."),
		strict.NewField("notIn", values, func(c *c) *[]string { return &c.NotIn },
			"It must have none of these values. A node without the attribute passes."),
		strict.NewField("limit", strict.Int(), func(c *c) *int { return &c.Limit },
			"The most tasks of this job for each of its values."),
	)
}

func logsType() strict.Type[job.Logs] {
	return strict.Object(func() job.Logs { return job.NewSpec(job.Key{}, job.Batch).Config.Logs },
		strict.NewField("files", strict.Int(), func(l *job.Logs) *int { return &l.Files },
			"How many files are kept; the oldest is dropped."),
		strict.NewField("fileSize", size(), func(l *job.Logs) *int64 { return &l.FileBytes },
			"The size of each. A bare number is MiB."),
	)
}

func outputType() strict.Type[job.Output] {
	type o = job.Output
	text := strict.String()
	object := strict.Object(nil,
		strict.NewField("stdout", text, func(o *o) *string { return &o.Stdout },
			"The file for standard output. A path may hold {role}, {env}, {name}, {instance}, {task} and {node}."),
		strict.NewField("stderr", text, func(o *o) *string { return &o.Stderr },
			"The file for standard error. Unset, it goes where standard output does."),
		strict.NewField("stdin", text, func(o *o) *string { return &o.Stdin },
			"A file to read as standard input."),
		strict.NewField("truncate", strict.Bool(), func(o *o) *bool { return &o.Truncate },
			"Empties the files whenever a task starts. Otherwise they are appended to."),
	)
	t := object
	t.Schema.Words, t.Schema.Type = "path or mapping", []string{"string", "object"}
	t.Decode = func(n strict.Node, into *o) error {
		if n.IsMap() {
			return object.Decode(n, into)
		}
		return text.Decode(n, &into.Stdout)
	}
	return t
}

func mountType() strict.Type[job.Mount] {
	return strict.Object(nil,
		strict.NewField("source", strict.String(), func(m *job.Mount) *string { return &m.Source },
			"An absolute path on the node, which its operator must allow.").Required(),
		strict.NewField("target", strict.String(), func(m *job.Mount) *string { return &m.Target },
			"Its absolute path in the container.").Required(),
		strict.NewField("writable", strict.Bool(), func(m *job.Mount) *bool { return &m.Writable },
			"Lets the task write to it."),
	)
}

func volumeType() strict.Type[job.Volume] {
	text := strict.String()
	disk := strict.Scalar("size", func(text string) (resource.Amount, error) { return resource.ParseAmount(resource.Disk, text) })
	disk.Encode = func(size resource.Amount) any { return resource.FormatExact(resource.Disk, size) }
	return strict.Object(nil,
		strict.NewField("name", text, func(v *job.Volume) *string { return &v.Name },
			"The volume's name, for its variable and for `stint volume`.").Required(),
		strict.NewField("size", disk, func(v *job.Volume) *resource.Amount { return &v.Size },
			"The disk that it takes, which is also its limit. A bare number is MiB.").KnownAs("capacity", "disk"),
		strict.NewField("path", text, func(v *job.Volume) *string { return &v.Path },
			"Its absolute path in a container. Unset, it is /volumes/NAME.").KnownAs("target", "destination", "mountPath"),
		strict.NewField("from", text, func(v *job.Volume) *string { return &v.From },
			"In place of size: a volume of the role that `stint volume create` has made."),
		strict.NewField("source", text, func(v *job.Volume) *string { return &v.From }, "").
			RefusedIf(true, "Stint chooses where a volume lies; to show a path of the node in a container, list it under mounts"),
	)
}

func fileType() strict.Type[job.File] {
	return strict.Object(nil,
		strict.NewField("path", strict.String(), func(f *job.File) *string { return &f.Path },
			"Its path within the sandbox.").Required(),
		strict.NewField("content", strict.String(), func(f *job.File) *string { return &f.Content },
			"Its text."),
		strict.NewField("template", strict.String(), func(f *job.File) *string { return &f.Template },
			"In place of content: a Go template that may call endpoints, secret and env. The file is rewritten when its text changes.").KnownAs("data"),
		strict.NewField("onChange", strict.Scalar("signal or `restart`", job.ParseOnChange), func(f *job.File) *string { return &f.OnChange },
			"What follows a rewrite: a signal for the main process, such as HUP, or a restart within the job's availability.").KnownAs("changeMode", "changeSignal"),
		strict.NewField("executable", strict.Bool(), func(f *job.File) *bool { return &f.Executable },
			"Lets the task run it."),
	)
}

func downloadType() strict.Type[job.Download] {
	return strict.Object(nil,
		strict.NewField("url", strict.String(), func(d *job.Download) *string { return &d.URL },
			"An http or https address.").Required(),
		strict.NewField("path", strict.String(), func(d *job.Download) *string { return &d.Path },
			"Its path within the sandbox.").Required(),
		strict.NewField("sha256", strict.String(), func(d *job.Download) *string { return &d.SHA256 },
			"Its checksum, as sha256sum prints it.").Required(),
		strict.NewField("executable", strict.Bool(), func(d *job.Download) *bool { return &d.Executable },
			"Lets the task run it."),
	)
}

func secretType() strict.Type[job.Secret] {
	return strict.Object(nil,
		strict.NewField("name", strict.String(), func(s *job.Secret) *string { return &s.Name },
			"The secret's name.").Required(),
		strict.NewField("env", strict.String(), func(s *job.Secret) *string { return &s.Env },
			"The variable to put it in."),
		strict.NewField("path", strict.String(), func(s *job.Secret) *string { return &s.Path },
			"The file within the sandbox to put it in."),
	)
}
