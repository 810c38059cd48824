package stint_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/stint-scheduler/stint/"

// layers lists each folder with all beneath it. A package may import those of
// its own layer and of layers with a lower level.
var layers = []struct {
	level   int
	folders string
	// forbidden maps import paths, with all beneath them, to the reason.
	forbidden map[string]string
}{
	{0, "internal/core", map[string]string{
		"os": "it does no I/O", "net": "it does no I/O", "syscall": "it does no I/O", "log": "it does no I/O", "context": "it never waits",
		"math/rand": "every run must decide alike", "crypto/rand": "every run must decide alike",
		"google.golang.org/protobuf": "the API may change apart from the state",
	}},
	{1, "api examples internal/format", map[string]string{"net": "it only translates"}},
	{2, "internal/durable internal/pki internal/protocol", nil},
	{3, "internal/server", map[string]string{module + "internal/core/sched/": "scheduling policy belongs to the core"}},
	{3, "internal/node", map[string]string{module + "internal/core/sched": "a node decides nothing"}},
	{4, "client internal/step internal/compat internal/sim internal/web", nil},
	{5, "internal/daemon internal/cli internal/testing cmd bench packaging", nil},
}

// layerOf returns a position in layers, or -1.
func layerOf(dir string) int {
	for i, layer := range layers {
		for folder := range strings.FieldsSeq(layer.folders) {
			if within(dir, folder) {
				return i
			}
		}
	}
	return -1
}

func mayImport(layer, other int) bool {
	return layer == other || layers[other].level < layers[layer].level
}

func within(name, folder string) bool {
	return name == folder || strings.HasPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}

func eachSourceFile(t *testing.T, visit func(name string, layer int, file *ast.File)) {
	err := filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "testdata") {
			return err
		}
		name = filepath.ToSlash(name)
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if layer := layerOf(path.Dir(name)); layer < 0 {
			t.Errorf("%s is in no layer; add its folder to the table", name)
		} else if err == nil {
			visit(name, layer, file)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestLayersImportOnlyEarlierOnes(t *testing.T) {
	eachSourceFile(t, func(name string, layer int, file *ast.File) {
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if own, ok := strings.CutPrefix(imported, module); ok && !mayImport(layer, layerOf(own)) && !strings.HasSuffix(path.Dir(name), "test") {
				t.Errorf("%s imports %s, which is not in an earlier layer", name, own)
			}
			for forbidden, reason := range layers[layer].forbidden {
				if within(imported, forbidden) && imported != "net/url" {
					t.Errorf("%s may not import %s: %s", name, imported, reason)
				}
			}
		}
	})
}

func TestCoreHasNoClockOrGoroutinesAndTheStateNoFloats(t *testing.T) {
	clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "NewTimer", "NewTicker", "Tick"}
	eachSourceFile(t, func(name string, layer int, file *ast.File) {
		replicated := slices.ContainsFunc([]string{"state", "queue", "quota"}, func(folder string) bool { return within(name, "internal/core/"+folder) })
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.GoStmt:
				if layer == 0 {
					t.Errorf("%s starts a goroutine", name)
				}
			case *ast.SelectorExpr:
				if from, ok := node.X.(*ast.Ident); ok && layer == 0 && from.Name == "time" && slices.Contains(clock, node.Sel.Name) {
					t.Errorf("%s reads the clock with time.%s", name, node.Sel.Name)
				}
			case *ast.Ident:
				if replicated && (node.Name == "float64" || node.Name == "float32") {
					t.Errorf("%s uses a float, which servers may round differently", name)
				}
			}
		}
	})
}
