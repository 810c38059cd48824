package job

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Bounds on a task configuration.
const (
	MaxPorts       = 64
	MaxConstraints = 32
	MaxPriority    = 1_000_000_000
	// MaxConfigBytes bounds all of its text together: command, env, files and so on.
	MaxConfigBytes = 1 << 20
	// maxStringBytes is just under what Linux takes as one argument or variable.
	maxStringBytes = 127 << 10
	maxListLength  = 4096
	maxGPUs        = 64

	maxLogFiles     = 100
	minLogFileBytes = 1 << 10
	maxLogFileBytes = 1 << 40
	maxProcesses    = 1 << 22
	maxChecksInARow = 10_000
	// MinLease leaves a node time to renew a lease before it runs out.
	MinLease = 10 * time.Second
)

func (c *Config) validate(role string) error {
	if c.Tier != Production && c.Tier != Preemptible && c.Tier != Revocable {
		return refusal.Field("tier", "tier %.40q is unknown; use production, preemptible or revocable", c.Tier)
	}
	if size := c.TextBytes(); size > MaxConfigBytes {
		return refusal.Field("", "the job's command, env, files and other text are %d KiB, above the limit of %d KiB; fetch large files with downloads",
			size>>10, MaxConfigBytes>>10)
	}
	if c.Command.IsZero() && c.Image == "" {
		return refusal.Field("command", "the job has no command; give it one, or an image")
	}
	if c.Pool != "" {
		if err := CheckName("pool", "pool", c.Pool); err != nil {
			return err
		}
	}
	if c.API != "" && c.API != APIRead && c.API != APISubmit && c.API != APIEntries {
		return refusal.Field("api", "api %.40q is unknown; use read, submit or entries", c.API)
	}
	if c.LendsTo != "" {
		if err := CheckName("lendsTo", "job name", c.LendsTo); err != nil {
			return err
		}
	}
	if c.AtMostOnce && c.LostAfter < MinLease {
		return refusal.Field("lostAfter", "with atMostOnce, lostAfter is the task's lease; make it at least %s", MinLease)
	}
	return cmp.Or(
		checkRange("priority", c.Priority, -MaxPriority, MaxPriority),
		CheckResources(c.Resources), c.validatePorts(), c.validateFixedPorts(), c.validateVolumes(), c.Command.validate("command"), c.validateEnv(),
		c.validateHealth(), CheckConstraints(c.Constraints, role), c.validateInputs(), c.validatePaths(),
		c.Stop.validate(), c.validateProcesses(),
		c.validateReservation(),
		checkDuration("timeLimit", c.TimeLimit, 0),
		checkRange("nice", c.Nice, 0, MaxPriority), c.Checkpoint.validate(),
		checkDuration("killGrace", c.KillGrace, 0),
		checkDuration("lostAfter", c.LostAfter, 0),
		checkRange("logs.files", c.Logs.Files, 1, maxLogFiles),
		checkRange("logs.fileSize", c.Logs.FileBytes, minLogFileBytes, maxLogFileBytes),
		checkRange("maxProcesses", c.MaxProcesses, 0, maxProcesses),
	)
}

// TextBytes returns the size of all the text in it.
func (c *Config) TextBytes() int {
	size := len(c.Queue) + len(c.Image) + len(c.Workdir) + len(c.Output.Stdout) + len(c.Output.Stderr) + len(c.Output.Stdin) + c.Command.bytes() + bytesOf(c.ImageArgs)
	for _, pairs := range []map[string]string{c.Env, c.Annotations} {
		for name, value := range pairs {
			size += len(name) + len(value) + 2
		}
	}
	if c.Health != nil {
		size += len(c.Health.HTTP) + c.Health.Command.bytes()
	}
	for _, constraint := range c.Constraints {
		size += bytesOf(constraint.In) + bytesOf(constraint.NotIn)
	}
	for _, file := range c.Files {
		size += len(file.Path) + len(file.Content) + len(file.Template)
	}
	for _, process := range slices.Concat(c.Init, c.Sidecars) {
		size += len(process.Name) + process.Command.bytes()
	}
	for _, volume := range c.Volumes {
		size += len(volume.Name) + len(volume.Path) + len(volume.From)
	}
	for _, download := range c.Downloads {
		size += len(download.Path) + len(download.URL)
	}
	return size
}

func (c Command) bytes() int { return len(c.Shell) + bytesOf(c.Args) }

func bytesOf(texts []string) int {
	size := len(texts)
	for _, text := range texts {
		size += len(text)
	}
	return size
}

// CheckResources checks what one task, or one instance of a reservation, asks for.
func CheckResources(resources resource.Quantities) error {
	if err := checkCount("resources", len(resources), resource.MaxNames); err != nil {
		return err
	}
	for _, name := range resources.Names() {
		field, amount := "resources."+name, resources[name]
		if err := resource.CheckName(name); err != nil {
			return refusal.Field(field, "%v", err)
		}
		switch {
		case name == resource.Ports:
			return refusal.Field(field, "ports are asked for by name; write ports: [http] beside resources")
		case amount <= 0 || amount > resource.MaxPerHolder:
			return refusal.Field(field, "%s is %s; one task may ask for more than 0 and at most %s", name, amount, resource.Format(name, resource.MaxPerHolder))
		case name == resource.GPUs && (amount > resource.One && amount%resource.One != 0 || amount > maxGPUs*resource.One):
			return refusal.Field(field, "gpus is %s; ask for a share of one device, such as 0.5, or for up to %d whole ones", amount, maxGPUs)
		}
	}
	return nil
}

// PortVariable returns the variable that tells a task one of its ports.
func PortVariable(port string) string {
	return "STINT_PORT_" + VariableName(port)
}

// VariableName returns a port's or group's name as it stands in that of a variable.
func VariableName(name string) string { return strings.ToUpper(underscores.Replace(name)) }

var underscores = strings.NewReplacer("-", "_", ".", "_")

func (c *Config) validatePorts() error {
	if err := checkCount("ports", len(c.Ports), MaxPorts); err != nil {
		return err
	}
	variables := make([]string, len(c.Ports))
	for i, port := range c.Ports {
		if err := CheckName(item("ports", i), "port name", port); err != nil {
			return err
		}
		if variables[i] = PortVariable(port); slices.Contains(variables[:i], variables[i]) {
			return refusal.Field(item("ports", i), "two ports would share the variable %s; rename one", variables[i])
		}
	}
	return nil
}

func (c Command) validate(field string) error {
	switch {
	case c.Shell != "" && len(c.Args) > 0:
		return refusal.Field(field, "%s is both a line for the shell and a list; keep one", field)
	case len(c.Args) > 0 && c.Args[0] == "":
		return refusal.Field(field, "%s starts with an empty word; name the program first", field)
	}
	for _, word := range c.Argv() {
		if err := checkText(field, word); err != nil {
			return err
		}
	}
	return checkCount(field, len(c.Args), maxListLength)
}

// checkText accepts what can be passed to a process.
func checkText(field, text string) error {
	switch {
	case strings.ContainsRune(text, 0):
		return refusal.Field(field, "%s contains a NUL byte, which no process can be given; remove it", field)
	case len(text) > maxStringBytes:
		return refusal.Field(field, "%s has %d KiB in one piece, above the limit of %d KiB; put it in a file", field, len(text)>>10, maxStringBytes>>10)
	}
	return nil
}

// CanCarry reports whether a job's env can hold a variable.
func CanCarry(name, value string) bool {
	return checkVariable("", name) == nil && checkText("", value) == nil && utf8.ValidString(name+"="+value)
}

func checkVariable(field, name string) error {
	if name == "" || len(name) > 256 || strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || r == '=' || !unicode.IsPrint(r) }) {
		return refusal.Field(field, "%.60q cannot name a variable; use up to 256 letters, digits and '_'", name)
	}
	return nil
}

func (c *Config) validateEnv() error {
	for _, name := range resource.SortedKeys(c.Env) {
		if err := cmp.Or(checkVariable("env."+name, name), checkText("env."+name, c.Env[name])); err != nil {
			return err
		}
	}
	return cmp.Or(checkCount("env", len(c.Env), maxListLength), checkCount("annotations", len(c.Annotations), maxListLength))
}

func (c *Config) validateHealth() error {
	h := c.Health
	switch {
	case h == nil:
		return nil
	case !h.Command.IsZero() && (h.HTTP != "" || h.Port != ""):
		return refusal.Field("health", "a health check is a command or a port, not both; keep one")
	case h.Command.IsZero() && !slices.Contains(c.Ports, h.Port):
		return refusal.Field("health.port", "the health check's port %.40q is not among the job's ports %q; name one of them", h.Port, c.Ports)
	case h.HTTP != "" && (h.HTTP[0] != '/' || strings.ContainsFunc(h.HTTP, func(r rune) bool { return r <= ' ' || r == 0x7f })):
		return refusal.Field("health.http", "health.http %.60q must be a path without spaces, such as /healthz", h.HTTP)
	}
	return cmp.Or(
		h.Command.validate("health.command"),
		checkDuration("health.grace", h.Grace, 0),
		checkDuration("health.interval", h.Interval, 10*time.Millisecond),
		checkDuration("health.timeout", h.Timeout, time.Millisecond),
		checkRange("health.failures", h.Failures, 1, maxChecksInARow),
		checkRange("health.successes", h.Successes, 1, maxChecksInARow),
	)
}

// CheckConstraints checks those of a role's job or reservation.
func CheckConstraints(constraints []Constraint, role string) error {
	if err := checkCount("constraints", len(constraints), MaxConstraints); err != nil {
		return err
	}
	for i, constraint := range constraints {
		field := item("constraints", i)
		if err := cmp.Or(CheckAttribute(field+".attribute", constraint.Attribute), checkRange(field+".limit", constraint.Limit, 0, MaxInstances)); err != nil {
			return err
		}
		if len(constraint.In)+len(constraint.NotIn)+constraint.Limit == 0 {
			return refusal.Field(field, "the constraint on %s restricts nothing; give it in, notIn or limit", constraint.Attribute)
		}
		for _, value := range constraint.In {
			if owner, _, _ := strings.Cut(value, "/"); constraint.Attribute == DedicatedAttribute && owner != role && owner != "*" {
				return refusal.Field(field+".in", "nodes dedicated to %.60q take no job of role %s; ask for %s, %s/NAME or */NAME", value, role, role, role)
			}
		}
	}
	return nil
}

// CheckAttribute accepts the name of a node's attribute.
func CheckAttribute(field, name string) error {
	if name == "" || len(name) > MaxNameLength || strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) && !strings.ContainsRune("-./", r) }) {
		return refusal.Field(field, "%.60q cannot name an attribute; use up to %d letters, digits, '_', '-', '.' and '/'", name, MaxNameLength)
	}
	return nil
}
