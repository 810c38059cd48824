package resource

import (
	"strings"
	"testing"
)

func wantError(t *testing.T, input string, err error, fragment string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), fragment) {
		t.Errorf("%.60q: got error %v, want one with %q", input, err, fragment)
	}
}

func TestAmountsAreReadAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct {
		name  string
		want  Amount
		texts []string
	}{
		{Mem, 2048 * One, []string{"2048", "2G", "2g", "2Gi", "2GB", "2GiB", "2gib", " 2 GiB ", "2048Mi", "2048m", "2097152K", "2147483648B", "2.048e3"}},
		{Disk, 1536 * 1024 * One, []string{"1.5T", "1536G"}},
		{CPUs, 500, []string{"0.5", ".5", "500m", "+0.5", "5e-1", "0.4995"}},
		{"licences", 0, []string{"0", "0.000", "0e999999999999999999999"}},
		{CPUs, MaxAmount, []string{"1e12"}},
	} {
		for _, text := range c.texts {
			if got, err := ParseAmount(c.name, text); got != c.want || err != nil {
				t.Errorf("%s %q = %v, %v; want %v", c.name, text, got, err, c.want)
			}
		}
	}
}

func TestBadAmountsNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"": "not an amount", "-": "not an amount", ".": "not an amount", "1,5": "not an amount", "NaN": "not an amount",
		"-1": "negative", "1e18": "too large", "1e99999999999999999999": "too large", "0.0004": "too small",
		"2G": "unknown unit", "500M": "unknown unit", strings.Repeat("9", 100): "too long",
	} {
		wantError(t, text, errorOf(ParseAmount(CPUs, text)), cause)
	}
	wantError(t, "2Gx", errorOf(ParseAmount(Mem, "2Gx")), "unknown unit")
	wantError(t, "sum", errorOf(ParseQuantities("cpus:1e12;cpus:1")), "more than can be held")
}

func TestFormatChoosesAReadableUnit(t *testing.T) {
	for text, want := range map[string]string{"0": "0", "0.5": "0.5MiB", "256": "256MiB", "1536": "1.5GiB", "15999": "15.62GiB", "3T": "3TiB"} {
		if got := Format(Mem, must(ParseAmount(Mem, text))); got != want {
			t.Errorf("mem %s shows as %s, want %s", text, got, want)
		}
	}
	if got := quantities("mem:2G;cpus:500m").Readable(); got != "cpus 0.5, mem 2GiB" {
		t.Errorf("got %s", got)
	}
}

func TestSlipsForKnownNamesAreRefused(t *testing.T) {
	for name, fix := range map[string]string{
		"cpu": "write cpus", "GPU": "write gpus", "memory": "write mem", "ram": "write mem", "Disk": "write disk",
		"": "no name", "a\x1b[2J": "rename it", "-x": "rename it", strings.Repeat("x", 64): "shorten",
	} {
		wantError(t, name, CheckName(name), fix)
	}
	for _, name := range []string{"cpus", "example.com/fpga", "matlab_seats"} {
		if err := CheckName(name); err != nil {
			t.Error(err)
		}
	}
}

func TestOverrideReplacesOnlyTheNamesGiven(t *testing.T) {
	node := resources("cpus:6;cpus(shop):2;mem:8G;gpus:2;ports:[20000-32000]")
	got := node.Override(resources("cpus:1;gpus:0;seats(ml):3"))
	if want := "mem:8192; ports:[20000-32000]; cpus:1; seats(ml):3"; got.String() != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestReservationsAreToldApartByRole(t *testing.T) {
	node := must(ParseResources("cpus(*):6;cpus(web):2;mem:1G;gpus(idle):0", "ml"))
	if got := strings.Join(node.Roles(), " "); got != "ml web" {
		t.Errorf("roles are %s", got)
	}
	if got := node.ForRole("").String() + " / " + node.ForRole("ml").String(); got != "cpus:6 / mem(ml):1024" {
		t.Errorf("got %s", got)
	}
}

func TestValidateRefusesWhatNoNodeCanOffer(t *testing.T) {
	if err := resources("cpus:4;cpus(a):1;gpus:0;ports:[1-9];ports(a):[10-65535];zones:{a,b}").Validate(); err != nil {
		t.Error(err)
	}
	for text, cause := range map[string]string{
		"cpu:1": "write cpus", "cpus:[1-2]": "given as ranges", "ports:5": "must be ranges", "ports:[1-65536]": "must be ranges",
		"ports:[1-9];ports(a):[9-12]": "overlaps", "gpus:1.5": "whole devices", "cpus:6e8;cpus(a):6e8": "more than one node",
	} {
		wantError(t, text, resources(text).Validate(), cause)
	}
	wantError(t, "twice", Resources{{Name: CPUs, Scalar: One}, {Name: CPUs, Scalar: One}}.Validate(), "twice")
	wantError(t, "unordered", Resources{{Name: "ids", Kind: KindRanges, Ranges: Ranges{{5, 6}, {1, 2}}}}.Validate(), "ascend")
}
