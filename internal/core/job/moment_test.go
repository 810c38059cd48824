package job

import "testing"

func TestAZoneIsReadHoweverItIsWritten(t *testing.T) {
	for _, text := range []string{
		"2027-01-02T10:00:00Z", "2027-01-02T10:00:00+0000", "2027-01-02T15:30:00+05:30", "2027-01-02 15:30+0530", "2027-01-02T02:00:00-0800", "2027-01-02T11:00+01",
	} {
		if got, err := ParseMoment(text); err != nil || got.String() != "2027-01-02T10:00:00Z" {
			t.Errorf("%s is read as %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"2027-01-02T10:00:00", "2027-01-02T10:00:00+000", "2027-01-02T10:00:00+9900"} {
		if got, err := ParseMoment(text); err == nil {
			t.Errorf("%s is read as %s", text, got)
		}
	}
}
