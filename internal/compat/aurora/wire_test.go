package aurora

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/server/servertest"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

func sharedLines(t testing.TB, name string) [][]byte {
	return bytes.Split(bytes.TrimRight(servertest.Must(os.ReadFile(sharedtest.Path(t, "aurora/"+name))), "\n"), []byte("\n"))
}

type wireRow struct{ kind, id, name, typ, optional string }

// wireTable holds the rows of each struct, union, enum and method.
type wireTable struct {
	*testing.T
	rows    map[string][]wireRow
	reached map[string]bool
}

func (w wireTable) checkType(place, typ string, ours reflect.Type) {
	if ours.Kind() == reflect.Pointer {
		ours = ours.Elem()
	}
	outer, inner, _ := strings.Cut(strings.TrimSuffix(typ, ">"), "<")
	kind := map[string]reflect.Kind{
		"bool": reflect.Bool, "i32": reflect.Int32, "i64": reflect.Int64, "double": reflect.Float64, "string": reflect.String,
		"list": reflect.Slice, "set": reflect.Slice, "map": reflect.Map,
	}[outer]
	switch rows := w.rows[typ]; {
	case rows != nil && rows[0].kind == "enum":
		w.reached[typ] = true
		if ours.Name() != typ {
			w.Errorf("%s is %s, not %s", place, ours, typ)
		}
	case rows != nil:
		w.checkFields(typ, ours)
	case ours.Kind() != kind || (outer == "set") != strings.HasPrefix(ours.Name(), "Set["):
		w.Errorf("%s is %s, not %s", place, ours, typ)
	case inner != "":
		w.checkType(place, strings.TrimPrefix(inner, "string,"), ours.Elem())
	}
}

func (w wireTable) checkFields(owner string, ours reflect.Type) {
	w.reached[owner] = true
	byID := map[string]reflect.StructField{}
	for f := range ours.Fields() {
		byID[strings.TrimSuffix(f.Tag.Get("thrift"), ",optional")] = f
	}
	kind := w.rows[owner][0].kind
	if _, union := byID[""]; union != (kind == "union") {
		w.Errorf("%s is a %s", owner, kind)
	}
	delete(byID, "")
	for _, row := range w.rows[owner] {
		f, found := byID[row.id]
		if delete(byID, row.id); !found {
			if row.id != "" {
				w.Errorf("%s lacks field %s", owner, row.id)
			}
			continue
		}
		w.checkType(owner+"."+row.name, row.typ, f.Type)
		isStruct := w.rows[row.typ] != nil && w.rows[row.typ][0].kind != "enum"
		optional := f.Type.Kind() == reflect.Pointer || strings.HasSuffix(f.Tag.Get("thrift"), ",optional")
		if kind != "method" && (!strings.EqualFold(f.Name, row.name) || optional != (row.optional != "" || isStruct || kind == "union")) {
			w.Errorf("%s has %s %s for %v", owner, f.Name, f.Type, row)
		}
	}
	if len(byID) > 0 {
		w.Errorf("%s has the further fields %v", owner, slices.Collect(maps.Keys(byID)))
	}
}

func checkEnum[E schema.Enum](w wireTable) {
	for _, row := range w.rows[reflect.TypeFor[E]().Name()] {
		if value := schema.Named[E](row.name); strconv.Itoa(int(value)) != row.id {
			w.Errorf("%s is %d, not %s", row.name, value, row.id)
		}
	}
}

func TestTheSchemaIsWhatIsOnTheWire(t *testing.T) {
	w, ours := wireTable{t, map[string][]wireRow{}, map[string]bool{}}, methods()
	for _, line := range sharedLines(t, "wire.tsv")[1:] {
		cell := strings.Split(string(line), "\t")
		w.rows[cell[1]] = append(w.rows[cell[1]], wireRow{cell[0], cell[2], cell[3], cell[4], cell[5]})
	}
	for name, m := range ours {
		w.checkFields(name, reflect.TypeOf(m.newArgs()).Elem())
	}
	w.checkFields("Response", reflect.TypeFor[schema.Response]())
	for _, check := range []func(wireTable){
		checkEnum[schema.ResponseCode], checkEnum[schema.MaintenanceMode], checkEnum[schema.Mode], checkEnum[schema.CronCollisionPolicy],
		checkEnum[schema.ScheduleStatus], checkEnum[schema.JobUpdateStatus], checkEnum[schema.JobUpdateAction], checkEnum[schema.JobUpdatePulseStatus],
	} {
		check(w)
	}
	// No method takes or returns these.
	unreached := slices.DeleteFunc(slices.Sorted(maps.Keys(w.rows)), func(name string) bool { return w.reached[name] })
	want(t, fmt.Sprint(len(ours), unreached), "45 [Attribute HostAttributes HostMaintenanceRequest Lock LockKey Package]")
}

func TestRecordedRequests(t *testing.T) {
	t.Parallel()
	lines, c := sharedLines(t, "requests.jsonl"), start(t)
	send := func(line int) *schema.Result { return c.Expect(c.Send(lines[line]), schema.OK, "") }
	create, quota, kill, tasks, jobs := 0, 1, 2, 3, 4

	send(create)
	c.run("www/prod/hello", 2)
	var sent schema.DescriptionArgs
	want(t, servertest.Must(schema.JSON.Open(lines[create])).Read(&sent), nil)
	want(t, send(jobs).GetJobsResult.Configs, []schema.JobConfiguration{sent.Description})
	want(t, send(quota).GetQuotaResult.NonProdSharedConsumption.Resources, describeAmounts(map[string]float64{"cpus": 0.5, "mem": 128, "disk": 20}))
	active := send(tasks).ScheduleStatusResult.Tasks
	want(t, instancesOf(active), "0 1")
	if task := active[1].AssignedTask; task.AssignedPorts["org.apache.aurora.port.0"] < 20000 || task.Task.ExecutorConfig != nil || task.SlaveHost != "n1" {
		t.Errorf("the task is %+v", task)
	}
	send(kill)
	want(t, instancesOf(c.Tasks(sent.Description.Key, "KILLING")), "0 1")
}

func TestTiersAreAurorasDefaults(t *testing.T) {
	t.Parallel()
	result := start(t).OK("getTierConfigs", schema.NoArgs{}).GetTierConfigResult
	want(t, fmt.Sprint(*result), "{preemptible [{preferred map[preemptible:false revocable:false]} "+
		"{preemptible map[preemptible:true revocable:false]} {revocable map[preemptible:true revocable:true]}]}")
}
