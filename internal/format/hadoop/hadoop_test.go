package hadoop

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// lines returns a key=value file from settings without their prefix, joined by '|'.
func lines(settings string) string {
	return Prefix + strings.ReplaceAll(settings, "|", "\n"+Prefix) + "\n"
}

func xmlProperty(key, value, more string) string {
	return fmt.Sprintf("<property><name>%s%s</name><value>%s</value>%s</property>\n", Prefix, key, value, more)
}

const oneQueue = "root.queues=a|root.a.capacity=100|"

func read(text string) *Import { return must(Read("f", []byte(text))) }

func TestTheFormsReadAlike(t *testing.T) {
	want := read(lines(oneQueue + "root.a.acl_submit_applications= ops")).Config
	for _, text := range []string{
		"# comment\n" + lines("root.queues = \\\n   a,|root.a.capacity = ${all}|root.a.acl_submit_applications =  ops") + "all=100.0f",
		`<?xml version="1.0" encoding="UTF-16"?><configuration>` + xmlProperty("root.queues\n", " a ", "<final>true</final>") + xmlProperty("root.queues", "b", "") +
			xmlProperty("root.a.capacity", "5", "") + xmlProperty("root.a.capacity", "<![CDATA[100]]>", "") + xmlProperty("root.a.capacity", "", "") +
			`<property name="` + Prefix + `root.a.acl_submit_applications" value=" ops"/></configuration>`,
		strings.ReplaceAll(`{"property": [{"name": "@root.queues", "value": "a"}, {"name": "@root.a.capacity", "value": 100},
			{"key": "@root.a.acl_submit_applications", "value": " ops"}, {"name": "@root.a.state", "value": null}]}`, "@", Prefix),
	} {
		if got := read(text).Config; !Detect([]byte(text)) || !got.Equal(want) {
			t.Errorf("%s\nreads as %+v", text, got)
		}
	}
}

func TestDocumentsAreNotTakenForHadoop(t *testing.T) {
	for _, text := range []string{"", "kind: queues", "# a.b=c\nkind: batch", "command: a.b=c", `{"kind": "queues"}`, "---\na.b=c", `[{"a.b=c": 1}]`} {
		if Detect([]byte(text)) {
			t.Errorf("%q is detected", text)
		}
	}
}

func TestSpacesInAnACLMatter(t *testing.T) {
	for value, want := range map[string]string{
		"ann,bob ops,dev": "[ann bob group:ops group:dev]", " ops": "[group:ops]", "ann ": "[ann]", " ": "[]", "*": "[*]", " * ": "[*]",
		"ann, bob": "[ann group:bob]", "ann,*": "[ann]", "group:ops": "[]", "": "[*]",
	} {
		imported := read(lines(oneQueue + "root.acl_administer_queue= |root.acl_submit_applications=" + value))
		if got := fmt.Sprint(imported.Config.Root.Submit); got != want {
			t.Errorf("%q gives %s, want %s", value, got, want)
		}
		if warned := strings.Contains(fmt.Sprint(imported.Warnings), "gives everyone the right"); warned != (value == "") {
			t.Errorf("%q: warnings are %q", value, imported.Warnings)
		}
	}
}

func TestSettingsCarryOver(t *testing.T) {
	imported := read(lines("root.queues=a|root.a.capacity=100|root.a.ordering-policy=fair|root.a.user-limit-factor=1.5|root.a.minimum-user-limit-percent=25|" +
		"root.a.maximum-applications=7|root.a.max-parallel-apps=3|root.a.default-application-priority=4|root.disable_preemption=TRUE|" +
		"root.a.accessible-node-labels=gpu|root.a.default-node-label-expression=gpu|maximum-applications=99|user.max-parallel-apps=2|user.a.b.max-parallel-apps=5|" +
		"queue-mappings=u:%user:%user,g:ops:a,g:a,u:ann:gone|queue-mappings-override.enable=true|" +
		"root.ordering-policy=fair|root.orphan.capacity=5|node-locality-delay=40|root.capacity=33"))
	tree := must(queue.Build(imported.Config))
	a := tree.Get("root.a")
	got := fmt.Sprintln(a.Ordering, a.UserLimitFactor, a.MinUserLimitPercent, a.MaxJobs, a.MaxRunningJobs, a.DefaultPriority, a.NoPreemption, a.DefaultPool,
		a.CanUsePool("big"), tree.Root().MaxJobs, tree.UserMaxRunningJobs("ann"), tree.UserMaxRunningJobs("a.b"), imported.Config.Mappings, imported.Config.MappingsOverride)
	if want := "fair 1.5 25 7 3 4 true gpu false 99 2 5 [{*  %user} { ops a}] true\n"; got != want {
		t.Errorf("\n got %swant %s", got, want)
	}
	notes := strings.Join(imported.Notes(), "\n")
	for _, want := range []string{`"g:a" is left out`, `"u:ann:gone" is left out`, "f:17: " + Prefix + "root.ordering-policy has no effect", "orphan", "locality", "root.capacity"} {
		if !strings.Contains(notes, want) {
			t.Errorf("no note of %s in\n%s", want, notes)
		}
	}
	if len(imported.Ignored) != 4 {
		t.Errorf("ignored %v", imported.Ignored)
	}
	checkExport(t, tree)
}

func TestAcceptsTheZeroSumsThatYARNDoes(t *testing.T) {
	for _, settings := range []string{
		"root.queues=a,b|root.a.capacity=100|root.b.queues=x,y",
		"root.queues=a,b|root.a.capacity=1w|root.a.queues=x",
		"root.queues=a,b|root.a.capacity=[memory=2Gi,vcores=2,yarn.io/gpu=1]",
		oneQueue + "root.a.queues=x|root.a.allow-zero-capacity-sum=true",
	} {
		tree := must(queue.Build(read(lines(settings)).Config))
		if last := tree.Percentages("", nil)[len(tree.Queues())-1]; last.Guarantee != 0 {
			t.Errorf("%s: the last queue has %v", settings, last)
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		lines("root.queues=a,b|root.a.capacity=70|root.b.capacity=40"):                                             `f:3: .*root.b.capacity: .* root sum to 110`,
		lines("root.queues=a,b|root.a.capacity=50|root.b.capacity=1w"):                                             `f:3: .*legacy-queue-mode`,
		lines("root.queues=a,b|root.a.capacity=100|root.b.queues=x|root.b.x.capacity=100"):                         `f:4: .*no capacity itself`,
		lines(oneQueue + "root.a.queues=x"):                                                                        `f:3: .*root.a sum to 0`,
		lines(oneQueue + "root.accessible-node-labels.g.capacity=100|root.a.accessible-node-labels.g.capacity=50"): `f:4: .*label g sum to 50`,
		lines(oneQueue + "root.state=STOPPED|root.a.state=running"):                                                `f:4: .*under a STOPPED parent`,
		lines(oneQueue + "root.a.maximum-capacity=101"):                                                            `f:3: .*out of range`,
		lines(oneQueue + "root.a.maximum-applications=many"):                                                       `f:3: .*whole number`,
		lines(oneQueue + "root.a.minimum-user-limit-percent=200"):                                                  `f:3: .*root.a.minimum-user-limit-percent: .*0 to 100`,
		lines("root.queues=a|root.a.capacity=[vcores=4]|root.a.maximum-capacity=[vcores=2]"):                       `f:3: .*maximum-capacity: .*below its capacity`,
		lines("x=1|root.queues=a/b|root.a/b.capacity=100"):                                                         `f:2: .*root.queues: .*cannot name a queue`,
		lines("root.queues=" + strings.Repeat("a,", 4000) + "|root.a.queues=" + strings.Repeat("a,", 4000)):        `f:2: .*at most 5000`,
		lines("root.queues=a,a"):                                                            `f:1: .*listed twice`,
		lines("root.queues=a|oops"):                                                         `f:2: .*has no '='`,
		"<configuration>\n<property>\n</configuration>":                                     `f:3: malformed XML`,
		"<configuration/>\njunk":                                                            `f:2: malformed XML`,
		"<configuration>\n<xi:include href='/etc/passwd'/></configuration>":                 `f:2: included files are not read`,
		"<!DOCTYPE c [<!ENTITY e SYSTEM 'other.xml'>]>\n<configuration>&e;</configuration>": `f:2: malformed XML`,
		strings.Repeat("<configuration>", 100_000):                                          `f:1: .*nested`,
		"{\"property\": [\n{\"name\": \"a\"},\n{\"name\": \"a\",}]}":                        `f:3: malformed JSON`,
		"{\"property\": [\n{\"name\": \"a\"},\n7]}":                                         `f:3: this is not a property`,
	} {
		if _, err := Read("f", []byte(text)); err == nil || !regexp.MustCompile("^"+want).MatchString(err.Error()) {
			t.Errorf("%.200s\n got %v\nwant %s", text, err, want)
		}
	}
}

// checkExport reads a tree's export back, and compares shares and rights.
func checkExport(t *testing.T, tree *queue.Tree) {
	t.Helper()
	if edited, err := Edit(tree, Mutation{Set: Export(tree)}); err != nil || !edited.Config().Equal(tree.Config()) {
		t.Errorf("the export, put back, changes the tree or fails: %v", err)
	}
	var text strings.Builder
	for _, p := range Export(tree) {
		fmt.Fprintf(&text, "%s=%s\n", p.Name, p.Value)
	}
	imported := read(text.String())
	again := must(queue.Build(imported.Config))
	if notes := imported.Notes(); len(notes) > 0 {
		t.Errorf("the export draws notes: %q", notes)
	}
	names, total := resource.KnownNames(), resource.Vector{64_000, 65_536_000, 1_000_000, 8000, 100_000}
	for _, pool := range slices.Concat([]string{""}, tree.Pools()) {
		if !reflect.DeepEqual(tree.Resolve(pool, names, total), again.Resolve(pool, names, total)) {
			t.Errorf("shares in pool %q differ after\n%s", pool, &text)
		}
	}
	describe := func(q *queue.Queue) string {
		return fmt.Sprintln(q.Path, q.Stopped, q.Spec.Submit, q.Spec.Administer, q.Ordering, q.MaxJobs, q.MaxRunningJobs, q.DefaultPool, q.DefaultPriority, q.UserLimitFactor)
	}
	for i, q := range tree.Queues() {
		if got, want := describe(again.Queues()[i]), describe(q); got != want {
			t.Errorf("\n got %swant %s", got, want)
		}
	}
}
