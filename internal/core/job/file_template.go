package job

// A file's template is rendered on the node, but checked here, so that `apply`
// refuses a bad one and the cluster knows which secrets a job uses.

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// Restart, as a file's OnChange, replaces the task instead of signalling it.
const Restart = "restart"

// The functions that Stint adds to Go's.
const (
	EndpointsFunction = "endpoints"
	SecretFunction    = "secret"
	EnvFunction       = "env"
)

// MaxTemplateDepth bounds how deeply a template's actions nest, and its calls of others.
const MaxTemplateDepth = 50

// ParseOnChange reads a file's OnChange, and returns it as it is stored.
func ParseOnChange(text string) (string, error) {
	if text == "" || strings.EqualFold(text, Restart) {
		return strings.ToLower(text), nil
	}
	signal, err := ParseSignal(text)
	if err != nil {
		return "", fmt.Errorf("%.40q is neither restart nor a signal, such as HUP or USR1", text)
	}
	return string(signal), nil
}

// ParseTemplate parses the file's template. Whoever runs it supplies the functions.
func (f File) ParseTemplate() (*template.Template, error) {
	later := func() string { return "" }
	return template.New(f.Path).Option("missingkey=error").
		Funcs(template.FuncMap{EndpointsFunction: later, SecretFunction: later, EnvFunction: later}).Parse(f.Template)
}

// HasTemplates reports whether any of the files is rendered.
func (t *Template) HasTemplates() bool {
	return slices.ContainsFunc(t.Files, func(f File) bool { return f.Template != "" })
}

// TemplateSecrets returns the names of the secrets that a valid file's template reads.
func (f File) TemplateSecrets() []string {
	if !strings.Contains(f.Template, SecretFunction) {
		return nil
	}
	found, _ := f.inspect()
	return slices.Sorted(maps.Keys(found.secrets))
}

// Lookup is a call of endpoints, with its arguments as they are written.
type Lookup struct{ Job, Port string }

// TemplateLookups returns those calls in a valid file's template whose arguments are written out.
func (f File) TemplateLookups() []Lookup {
	if !strings.Contains(f.Template, EndpointsFunction) {
		return nil
	}
	found, _ := f.inspect()
	return slices.SortedFunc(maps.Keys(found.lookups), func(a, b Lookup) int {
		return cmp.Or(strings.Compare(a.Job, b.Job), strings.Compare(a.Port, b.Port))
	})
}

// ResolveJob reads a job as a template of another names it: in full, or by its
// name alone in the same role and environment.
func (k Key) ResolveJob(name string) (Key, error) {
	if strings.Contains(name, "/") {
		return ParseKey(name)
	}
	k.Name = name
	return k, CheckName("job", "job name", name)
}

func (f File) validate(field string) error {
	switch stored, err := ParseOnChange(f.OnChange); {
	case f.Template != "" && f.Content != "":
		return refusal.Field(field, "file %.80q has both content and a template; keep one", f.Path)
	case f.Template == "" && f.OnChange != "":
		return refusal.Field(field+".onChange", "only a template changes while its task runs; write template in place of content, or remove onChange")
	case err != nil || stored != f.OnChange:
		return refusal.Field(field+".onChange", "onChange %.40q is neither restart nor a signal, such as HUP or USR1", f.OnChange)
	case stored != "" && stored != Restart && !Signal(stored).canBeCaught():
		return refusal.Field(field+".onChange", "%s is no signal that a program can act on; write one such as HUP or USR1, or restart", stored)
	case f.Template == "":
		return nil
	}
	if _, err := f.inspect(); err != nil {
		return refusal.Field(field+".template", "%.300s", err)
	}
	return nil
}

// references are what a template names.
type references struct {
	secrets map[string]bool
	lookups map[Lookup]bool
}

// inspect checks the template, and returns what it names.
func (f File) inspect() (references, error) {
	parsed, err := f.ParseTemplate()
	if err != nil {
		return references{}, err
	}
	all := parsed.Templates()
	slices.SortFunc(all, func(a, b *template.Template) int { return strings.Compare(a.Name(), b.Name()) })
	found := references{map[string]bool{}, map[Lookup]bool{}}
	for _, t := range all {
		if err := (inspector{t.Tree, found}).visit(0, t.Root); err != nil {
			return references{}, err
		}
	}
	if len(found.secrets) > MaxInputs {
		return references{}, fmt.Errorf("the template reads %d secrets, above the limit of %d; read fewer", len(found.secrets), MaxInputs)
	}
	return found, nil
}

type inspector struct {
	tree *parse.Tree
	references
}

func (in inspector) visit(depth int, nodes ...parse.Node) (err error) {
	branch := func(b *parse.BranchNode) error {
		// A chain of `else if` nests too.
		return in.visit(depth+1, b.Pipe, b.List, b.ElseList)
	}
	for _, node := range nodes {
		if depth > MaxTemplateDepth {
			return fmt.Errorf("the template nests more than %d deep; flatten it", MaxTemplateDepth)
		}
		switch n := node.(type) {
		case *parse.ListNode:
			if n != nil {
				err = in.visit(depth, n.Nodes...)
			}
		case *parse.ActionNode:
			err = in.visit(depth, n.Pipe)
		case *parse.TemplateNode:
			err = in.visit(depth, n.Pipe)
		case *parse.ChainNode:
			err = in.visit(depth, n.Node)
		case *parse.IfNode:
			err = branch(&n.BranchNode)
		case *parse.RangeNode:
			err = branch(&n.BranchNode)
		case *parse.WithNode:
			err = branch(&n.BranchNode)
		case *parse.PipeNode:
			for i := 0; n != nil && i < len(n.Cmds) && err == nil; i++ {
				err = in.command(depth+1, n.Cmds[:i], n.Cmds[i].Args)
			}
		case *parse.IdentifierNode:
			err = in.call(n, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// command checks one step of a pipeline, whose last argument is the step before.
func (in inspector) command(depth int, before []*parse.CommandNode, words []parse.Node) error {
	function, ok := words[0].(*parse.IdentifierNode)
	if !ok {
		return in.visit(depth, words...)
	}
	arguments := slices.Clip(words[1:])
	if len(before) == 1 && len(before[0].Args) == 1 {
		arguments = append(arguments, before[0].Args[0])
	} else if len(before) > 0 {
		arguments = append(arguments, nil)
	}
	return cmp.Or(in.call(function, arguments), in.visit(depth, words[1:]...))
}

func (in inspector) call(function *parse.IdentifierNode, arguments []parse.Node) (err error) {
	var first *parse.StringNode
	if len(arguments) > 0 {
		first, _ = arguments[0].(*parse.StringNode)
	}
	switch name := function.Ident; {
	case name == SecretFunction && (first == nil || len(arguments) != 1):
		err = errors.New(`secret takes the name of one of the role's secrets, written out, as in {{secret "db-password"}}`)
	case name == SecretFunction:
		in.secrets[first.Text] = true
		err = CheckName("", "secret name", first.Text)
	case name == EnvFunction && len(arguments) != 1:
		err = errors.New(`env takes the name of a variable, as in {{env "STINT_PORT_HTTP"}}`)
	case name == EndpointsFunction && len(arguments) != 2:
		err = errors.New(`endpoints takes a job and a port, as in {{range endpoints "shop/prod/web" "http"}}`)
	case name == EndpointsFunction && first != nil:
		_, err = Key{}.ResolveJob(first.Text)
		if port, ok := arguments[1].(*parse.StringNode); ok {
			in.lookups[Lookup{first.Text, port.Text}] = true
		}
	}
	if err != nil {
		place, _ := in.tree.ErrorContext(function)
		return fmt.Errorf("template: %s: %w", place, err)
	}
	return nil
}
