package spec

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/internal/format/strict"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/documents.md")

const referencePage = "../../../docs/documents.md"

// The page has a table after each line <!-- fields of KIND -->, which may go on
// with "but not KIND" or "and also KIND".
func TestTheReferenceListsEveryField(t *testing.T) {
	page, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	definitions := Schema().Definitions
	marked := regexp.MustCompile(`<!-- fields of (\w+)(?: but not (\w+))?(?: and also (\w+))? -->\n(?:\|.*\n)*`)
	current := marked.ReplaceAllStringFunc(string(page), func(old string) string {
		kinds := marked.FindStringSubmatch(old)
		marker, _, _ := strings.Cut(old, "\n")
		table := marker + "\n| field | value | default | meaning |\n|---|---|---|---|\n"
		for _, name := range definitions[kinds[1]].Order {
			_, inOther := definitions[kinds[2]].Properties[name]
			_, inBoth := definitions[kinds[3]].Properties[name]
			if name != "kind" && !inOther && (inBoth || kinds[3] == "") {
				table += rows("", name, definitions[kinds[1]])
			}
		}
		return table
	})
	if *update {
		if err := os.WriteFile(referencePage, []byte(current), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(page), current); diff != "" {
		t.Errorf("run `go test ./internal/format/spec -update`:\n%s", diff)
	}
}

func rows(prefix, name string, parent strict.Schema) string {
	field := parent.Properties[name]
	byDefault := ""
	if slices.Contains(parent.Required, name) {
		byDefault = "required"
	} else if field.DefaultText != "" {
		byDefault = "`" + field.DefaultText + "`"
	}
	text := fmt.Sprintf("| `%s` | %s | %s | %s |\n", prefix+name, strings.Replace(field.Words, "of mapping", "of mappings", 1), byDefault, field.Description)
	if len(field.AnyOf) > 0 {
		name, field = name+"[]", *field.AnyOf[0].Items
	}
	for _, inner := range field.Order {
		text += rows(prefix+name+".", inner, field)
	}
	return text
}

func TestTheSchemaRefersOnlyToWhatItDefines(t *testing.T) {
	schema := Schema()
	text, err := json.Marshal(schema)
	if err != nil {
		t.Fatal(err)
	}
	referred := map[string]bool{}
	for _, reference := range regexp.MustCompile(`"#/definitions/(\w+)"`).FindAllSubmatch(text, -1) {
		name := string(reference[1])
		if referred[name] = true; schema.Definitions[name].AdditionalProperties != false {
			t.Errorf("%s is not defined as a closed set of fields", name)
		}
	}
	if len(referred) != len(schema.Definitions) {
		t.Errorf("only %v are referred to", referred)
	}
}
