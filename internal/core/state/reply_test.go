package state

import (
	"fmt"
	"testing"
)

func TestAFloodOfRequestsPushesOutOnlyItsOwnReplies(t *testing.T) {
	for name, flood := range map[string]struct{ requests, size int }{"many": {KeptReplies + 1000, 10}, "large": {100, 4 << 20}} {
		s, body := New(), make([]byte, flood.size)
		remember := func(request string, user uint64, body []byte) {
			if err := s.apply(Remember{request, body, user}); err != nil {
				t.Fatal(err)
			}
		}
		remember("quiet", 1, nil)
		for i := range flood.requests {
			remember(fmt.Sprint(i), 2, body)
		}
		_, quiet := s.Reply("quiet")
		_, first := s.Reply("0")
		_, last := s.Reply(fmt.Sprint(flood.requests - 1))
		if !quiet || first || !last || s.replyBytes > keptReplyBytes+int64(flood.size)+1000 {
			t.Errorf("%s: kept the other user's %t, the flood's first %t and last %t, in %d bytes", name, quiet, first, last, s.replyBytes)
		}
	}
}
