package render

import (
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
)

func renderText(text string) (string, error) {
	template, err := New(job.File{Path: "conf", Template: text}, Inputs{
		Endpoints: func(job, port string) ([]Endpoint, error) {
			if job+":"+port != "web:http" {
				return nil, nil
			}
			return []Endpoint{{"10.0.0.1", 80, 0}, {"fd00::2", 81, 3}}, nil
		},
		Env:     strings.ToLower,
		Secrets: map[string][]byte{"key": []byte("<&>")},
	})
	if err != nil {
		return "", err
	}
	rendered, err := template.Render()
	return string(rendered), err
}

func TestTemplatesRenderAsGosOwnDo(t *testing.T) {
	for text, want := range map[string]string{
		`{{range endpoints "web" "http"}}{{.Instance}} {{.Address}} {{.Port}} {{.}};{{end}}`:                  "0 10.0.0.1 80 10.0.0.1:80;3 fd00::2 81 [fd00::2]:81;",
		`{{range endpoints "web" "other"}}some{{else}}none{{end}}`:                                            "none",
		`{{secret "key"}} {{secret "key" | html}} {{env "HOME"}}`:                                             "<&> &lt;&amp;&gt; home",
		`{{printf "%-4s|%05d|100%% * 20000" "a" 42}}`:                                                         "a   |00042|100% * 20000",
		`{{define "x"}}<{{.}}>{{end}}{{range 100}}{{if lt . 98}}{{continue}}{{end}}{{template "x" .}}{{end}}`: "<98><99>",
	} {
		if got, err := renderText(text); err != nil || got != want {
			t.Errorf("%s gave %q (%v), want %q", text, got, err, want)
		}
	}
}

func TestTemplatesAreBounded(t *testing.T) {
	for text, want := range map[string]string{
		`{{if 1}}{{range 9999999999}}{{end}}{{end}}`:                    "template: conf: it ",
		`{{range 9999}}` + strings.Repeat("x", 1000) + `{{end}}`:        "longer than 4 MiB",
		`{{define "x"}}{{template "x"}}{{end}}{{template "x"}}`:         "more than 50 deep",
		`{{$s := "ab"}}{{range 64}}{{$s = print $s $s}}{{end}}`:         "builds more than",
		`{{$s := "ab"}}{{range 64}}{{$s = printf "%s%[1]s" $s}}{{end}}`: "builds more than",
		`{{$s := "\\"}}{{range 64}}{{$s = js $s}}{{end}}`:               "builds more than",
		`{{printf "%999999d" 1}}`:                                       "at most 1000",
		`{{printf "%*d" 999999 1}}`:                                     "at most 1000",
		`{{secret "other"}}`:                                            `no secret "other"`,
		`{{leave}}`:                                                     "not defined",
	} {
		if _, err := renderText(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s gave %v, want an error with %q", text, err, want)
		}
	}
}
