package manual

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

const day = 24 * time.Hour

// stated matches a figure followed by the constant that it must equal, as in
// 8 MiB<!-- format/spec.MaxFileBytes -->.
var stated = regexp.MustCompile(`(\d[\d,]*)(?: (KiB|MiB|GiB|s|days|years))?<!-- ([\w/.]+)\.(\w+) -->`)

var units = map[string]int64{"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "s": int64(time.Second), "days": int64(day), "years": int64(365 * day)}

func TestTheLimitsAreThoseOfTheCode(t *testing.T) {
	text := readFile("docs/limits.md")
	figures := stated.FindAllStringSubmatch(text, -1)
	if len(figures) == 0 || len(figures) != strings.Count(text, "<!--") {
		t.Errorf("only %d of %d comments follow a figure", len(figures), strings.Count(text, "<!--"))
	}
	scopes := map[string]*types.Scope{}
	for _, figure := range figures {
		number, unit, folder, name := figure[1], figure[2], figure[3], figure[4]
		if scopes[folder] == nil {
			scopes[folder] = constantsOf(folder)
		}
		want := must(strconv.ParseInt(strings.ReplaceAll(number, ",", ""), 10, 64)) * units[unit]
		declared, ok := scopes[folder].Lookup(name).(*types.Const)
		if !ok {
			t.Errorf("package %s has no constant %s", folder, name)
			continue
		}
		if strings.HasSuffix(declared.Type().String(), "Amount") {
			want *= 1000
		}
		if got, _ := constant.Int64Val(constant.ToInt(declared.Val())); got != want {
			t.Errorf("the page says %s, and the code %s", figure[0], declared.Val())
		}
	}
}

// constantsOf works out a package's constants, unexported ones too, without
// building it. Of its imports only the units of time are known, so other errors
// are to be expected.
func constantsOf(folder string) *types.Scope {
	files := token.NewFileSet()
	var parsed []*ast.File
	for _, name := range must(filepath.Glob(filepath.Join(root, "internal", folder, "*.go"))) {
		if !strings.HasSuffix(name, "_test.go") {
			parsed = append(parsed, must(parser.ParseFile(files, name, nil, parser.SkipObjectResolution)))
		}
	}
	config := types.Config{IgnoreFuncBodies: true, Importer: unitsOfTime{}, Error: func(error) {}}
	checked, _ := config.Check(folder, files, parsed, nil)
	return checked.Scope()
}

type unitsOfTime struct{}

func (unitsOfTime) Import(path string) (*types.Package, error) {
	imported := types.NewPackage(path, filepath.Base(path))
	if path == "time" {
		for name, unit := range map[string]time.Duration{"Second": time.Second, "Minute": time.Minute, "Hour": time.Hour} {
			imported.Scope().Insert(types.NewConst(token.NoPos, imported, name, types.Typ[types.UntypedInt], constant.MakeInt64(int64(unit))))
		}
	}
	imported.MarkComplete()
	return imported, nil
}
