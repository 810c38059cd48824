package codec

import (
	"reflect"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/testing/filltest"
)

func TestADigestFollowsEveryStoredField(t *testing.T) {
	seen := map[state.Digest]string{state.DigestOf(&job.Config{}): "no field"}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[job.Config]()) {
		if field.Anonymous {
			continue
		}
		var config job.Config
		filltest.Fill(reflect.ValueOf(&config).Elem().FieldByIndex(field.Index))
		digest := state.DigestOf(&config)
		if other, repeated := seen[digest]; repeated {
			t.Errorf("%s has the digest of %s", field.Name, other)
		}
		seen[digest] = field.Name
	}
}

func TestADigestSurvivesBeingStored(t *testing.T) {
	for _, config := range []job.Config{filltest.Filled[job.Config](), {Template: job.Template{Ports: []string{}, Env: map[string]string{}, Health: &job.Health{}}}} {
		if stored := must(reread(config)); state.DigestOf(&stored) != state.DigestOf(&config) {
			t.Errorf("%+v has another digest once stored", config)
		}
	}
}
