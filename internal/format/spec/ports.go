package spec

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

// port is one entry of ports: a name, or a name with a number.
type port struct {
	name   string
	number *int
}

func portType() strict.Type[port] {
	text := strict.String()
	object := strict.Object(nil,
		strict.NewField("name", text, func(p *port) *string { return &p.name },
			"The port's name, for its variable, health checks and discovery.").KnownAs("label").Required(),
		strict.NewField("number", strict.Pointer(strict.Int()), func(p *port) **int { return &p.number },
			"A fixed number, which no other task on the node can then have. Unset, a free one is assigned.").KnownAs("static", "port", "hostPort", "containerPort"),
	)
	t := object
	t.Schema.Words, t.Schema.Type = "name or mapping", []string{"string", "object"}
	t.Encode = func(p port) any {
		if p.number == nil && !job.IsPortNumber(p.name) {
			return p.name
		}
		return object.Encode(p)
	}
	t.Decode = func(n strict.Node, into *port) error {
		if n.IsMap() {
			return object.Decode(n, into)
		}
		err := text.Decode(n, &into.name)
		if err == nil && job.IsPortNumber(into.name) {
			return n.Errorf("ports lists names, and %s is a number; for that fixed port write ports: [{name: http, number: %[1]s}], or for any free one ports: [http]", into.name)
		}
		return err
	}
	return t
}

// portsField reads ports into the two lists that at points to.
func portsField[S any](at func(*S) (*[]string, *[]job.FixedPort), doc string) strict.Field[S] {
	list := strict.List(portType())
	encode := func(s S) any {
		names, fixed := at(&s)
		ports := make([]port, len(*names))
		for i, name := range *names {
			ports[i].name = name
			if at := slices.IndexFunc(*fixed, func(p job.FixedPort) bool { return p.Name == name }); at >= 0 {
				ports[i].number = &(*fixed)[at].Number
			}
		}
		return list.Encode(ports)
	}
	return strict.NewField("ports", strict.Type[S]{Schema: list.Schema, Encode: encode, Decode: func(n strict.Node, into *S) error {
		var ports []port
		err := list.Decode(n, &ports)
		names, fixed := at(into)
		for _, p := range ports {
			if *names = append(*names, p.name); p.number != nil {
				*fixed = append(*fixed, job.FixedPort{Name: p.name, Number: *p.number})
			}
		}
		return err
	}}, func(s *S) *S { return s }, doc)
}
