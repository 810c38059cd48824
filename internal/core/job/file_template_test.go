package job

import (
	"slices"
	"strings"
	"testing"
)

func TestSignalsAreReadAsKillDoes(t *testing.T) {
	for text, number := range map[string]int{"HUP": 1, "sigusr1": 10, "\tSIGTERM": 15, "9": 9, "WINCH": 28, "SYS": 31, "0": 0, "32": 0, "SIG": 0, "": 0, "reload": 0} {
		if signal, err := ParseSignal(text); signal.Number() != number || (err == nil) != (number != 0) {
			t.Errorf("%q is %q, number %d (%v)", text, signal, signal.Number(), err)
		}
	}
}

func TestATemplateNamesItsSecretsWhereverItReadsThem(t *testing.T) {
	file := File{Path: "f", Template: `{{define "x"}}{{secret "c"}}{{end}}{{if env "A"}}{{else}}{{print (secret "b")}}{{end}}{{"a" | secret | js}} secret "d"`}
	if got := (&Template{Files: []File{file}}).SecretNames(); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("got %q", got)
	}
}

func TestBadFilesAndProcessesAreRefused(t *testing.T) {
	refuses := func(want string, change func(*Template)) {
		t.Helper()
		spec := NewSpec(Key{"shop", "prod", "web"}, Service)
		spec.Config.Command.Shell = "serve"
		change(&spec.Config.Template)
		if err := spec.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	for text, want := range map[string]string{
		"\n{{range}}":                    "f:2",
		`{{service "web"}}`:              `"service" not defined`,
		`{{secret (env "NAME")}}`:        "written out",
		`{{env "NAME" | secret}}`:        "written out",
		`{{print secret}}`:               "written out",
		`{{secret "other/key"}}`:         "secret name",
		`{{endpoints "web"}}`:            "a job and a port",
		`{{endpoints "prod/web" "web"}}`: "three parts",
		strings.Repeat("{{if 1}}", 60) + strings.Repeat("{{end}}", 60): "more than 50 deep",
	} {
		refuses(want, func(t *Template) { t.Files = []File{{Path: "f", Template: text}} })
	}
	run := Command{Shell: "true"}
	refuses("both content and a template", func(t *Template) { t.Files = []File{{Path: "f", Template: "a", Content: "b"}} })
	refuses("only a template changes", func(t *Template) { t.Files = []File{{Path: "f", Content: "b", OnChange: "HUP"}} })
	refuses("neither restart nor a signal", func(t *Template) { t.Files = []File{{Path: "f", Template: "a", OnChange: "reload"}} })
	refuses("collides", func(t *Template) { t.API, t.Files = APIRead, []File{{Path: ClientFile}} })
	refuses("named main", func(t *Template) { t.Init = []NamedCommand{{"main", run}} })
	refuses("named a", func(t *Template) { t.Init, t.Sidecars = []NamedCommand{{"a", run}}, []NamedCommand{{"a", run}} })
	refuses("has no command", func(t *Template) { t.Sidecars = []NamedCommand{{Name: "a"}} })
	refuses("not a signal", func(t *Template) { t.Stop.Signal = "BYE" })
	refuses("write TERM", func(t *Template) { t.Stop.Signal = "STOP" })
	for _, signal := range []Signal{"STOP", "KILL"} {
		refuses("such as HUP or USR1, or restart", func(t *Template) { t.Files = []File{{Path: "f", Template: "a", OnChange: string(signal)}} })
		refuses("such as USR1", func(t *Template) { t.Checkpoint = NewCheckpoint(); t.Checkpoint.Signal = signal })
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add(`{{range $i, $e := endpoints "web" "http"}}{{(secret "a").X}}{{else}}{{template "x"}}{{end}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if file := (File{Path: "f", Template: text}); file.validate("files[0]") == nil {
			for _, name := range file.TemplateSecrets() {
				if err := CheckName("", "secret name", name); err != nil {
					t.Error(err)
				}
			}
		}
	})
}
