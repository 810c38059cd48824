package job

import "testing"

func TestPatterns(t *testing.T) {
	values := PathValues{Job: Key{Role: "ml", Env: "dev", Name: "sweep"}, Instance: 7, Task: "t9", Node: "n1"}
	for pattern, want := range map[string]string{
		"{role}/{env}/{name}-{instance}.{instance:3}.{task}.{node}": "ml/dev/sweep-7.007.t9.n1",
		"{{{task}}}": "{t9}", "{job}": "", "{name": "", "name}": "", "{instance:21}": "", "{instance:-1}": "",
	} {
		if got, err := values.Expand(pattern); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q, %v", pattern, got, err)
		}
	}
}

func FuzzPatterns(f *testing.F) {
	f.Add("a{instance:2}{{}")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = PathValues{}.Expand(text)
		if got, err := (PathValues{}).Expand(LiteralPath(text)); got != text || err != nil {
			t.Errorf("%q came back as %q, %v", text, got, err)
		}
	})
}
