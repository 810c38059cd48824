package apiserver

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestForetellingTakesAFifthOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f foreteller
		runs := 0
		for end := time.Now().Add(1000 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			f.run(func() { runs++; time.Sleep(time.Second) })
		}
		if runs < 200 || runs > 207 {
			t.Errorf("it ran for %d of 1,000 seconds", runs)
		}
	})
}
