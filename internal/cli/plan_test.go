package cli

import (
	"encoding/json"
	"strings"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

func TestAPlanShowsOnlyTheLinesAroundAChange(t *testing.T) {
	var plan stintv1.PlanResponse
	if err := json.Unmarshal([]byte(`{"changes": [{"kind": "service", "name": "shop/prod/web", "action": "update", "fields": [
		{"path": "command", "old": "a", "new": "b"},
		{"path": "files[0].template", "old": "1\n2\n3\n4\n5\n6\n", "new": "1\n2\n3\n4\n5\n\u001b[2J\n"}]}]}`), &plan); err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	writePlan(&got, &plan)
	const want = `service shop/prod/web: update
  ~ command: a -> b
  ~ files[0].template:
      @@ -3,4 +3,4 @@
       3
       4
       5
      -6
      +\x1b[2J
`
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}
