package spec

import (
	"strings"
	"testing"
)

func TestWhatCannotBeTiedToNodesIsRefusedWithWhatToWrite(t *testing.T) {
	for fields, want := range map[string]string{
		`ports: [8080]`:                 "write ports: [{name: http, number: 8080}]",
		`ports: [{name: a, number: 0}]`: "from 1 to 65535",
		`ports: [{name: a, number: 80}, {name: b, number: 80}]`:                       "both have the number 80",
		`everyNode: true, instances: 1`:                                               "remove instances",
		`everyNode: true, constraints: [{attribute: rack, limit: 1}]`:                 "remove one of the two",
		`everyNode: true, ports: [{name: a, number: 80}], availability: {maxDown: 0}`: "only one can have port 80",
		`volumes: [{name: a, size: 1}], availability: {maxDown: 0}`:                   "only one can use volume a",
		`volumes: [{name: a}]`:                                                        "needs a size",
		`volumes: [{name: ../a, size: 1}]`:                                            "may not start with",
		`volumes: [{name: a-b, size: 1}, {name: a.b, size: 1}]`:                       "STINT_VOLUME_A_B",
		`volumes: [{name: a, size: 1, path: data}]`:                                   "absolute path",
		`volumes: [{name: a, size: 1, path: /}]`:                                      "container's root",
		`volumes: [{name: a, size: 1, path: /d}, {name: b, size: 1, path: /d/b}]`:     "one in the other",
		`volumes: [{name: a, from: b}], instances: 2`:                                 "give the job one instance",
		`volumes: [{source: /srv, target: /data}]`:                                    "under mounts",
	} {
		_, err := Read([]string{"-"}, strings.NewReader("{kind: service, job: a/b/c, command: x, "+fields+"}"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}
