package pmi

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
)

func TestMapping(t *testing.T) {
	for places, want := range map[string]string{
		"a":                         "(vector,(0,1,1))",
		"aabbcc":                    "(vector,(0,3,2))",
		"abab":                      "(vector,(0,2,1),(0,2,1))",
		"aaab":                      "(vector,(0,1,3),(1,1,1))",
		strings.Repeat("aab", 1000): "(vector,(0,3000,1))",
	} {
		if got := Mapping(strings.Split(places, "")); got != want {
			t.Errorf("%.10s is mapped as %s, not %s", places, got, want)
		}
	}
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func TestMembersOfAGangMeetWhicheverStartsFirst(t *testing.T) {
	const size = 3
	first := freeAddress(t)
	var ranks sync.WaitGroup
	for rank := size - 1; rank >= 0; rank-- {
		m := &Member{Rank: rank, Size: size, Local: freeAddress(t), ID: 77, First: first, Key: []byte("key")}
		stop, err := m.Start(func(err error) { t.Error(err) })
		if err != nil {
			t.Fatal(err)
		}
		defer stop()
		talk := func(id int, exchanges ...[2]string) {
			conn, err := net.Dial("tcp", m.Local)
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			fmt.Fprintf(conn, "cmd=initack pmiid=%d\n", id)
			replies := bufio.NewReader(conn)
			for _, exchange := range exchanges {
				fmt.Fprint(conn, exchange[0])
				if got, _ := replies.ReadString('\n'); strings.TrimSpace(got) != exchange[1] {
					t.Errorf("rank %d: %q got %q, not %q", rank, exchange[0], got, exchange[1])
				}
			}
		}
		next := (rank + 1) % size
		ranks.Go(func() { talk(78, [2]string{"", ""}) })
		ranks.Go(func() {
			talk(77, [][2]string{
				{"", "cmd=initack"}, {"", "cmd=set size=3"}, {"", fmt.Sprint("cmd=set rank=", rank)}, {"", "cmd=set debug=0"},
				{fmt.Sprintf("cmd=put kvsname=stint key=k%d value=v=%[1]d\n", rank), "cmd=put_result rc=0 msg=success"},
				{"cmd=barrier_in\n", "cmd=barrier_out"},
				{fmt.Sprintf("cmd=get kvsname=stint key=k%d\n", next), fmt.Sprint("cmd=get_result rc=0 msg=success value=v=", next)},
				{"cmd=finalize\n", "cmd=finalize_ack"},
			}...)
		})
	}
	ranks.Wait()
}

func FuzzSession(f *testing.F) {
	f.Add([]byte("cmd=init pmi_version=1\ncmd=put key=a value=b\ncmd=barrier_in\ncmd=get key=a\ncmd=abort exitcode=3\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		server := NewServer(1, "")
		_ = server.Open(0, func(line []byte) {
			if text := string(line); !strings.HasPrefix(text, "cmd=") || strings.Index(text, "\n") != len(text)-1 {
				t.Errorf("%q is not one reply", line)
			}
		}).Receive(data)
		if len(server.values) > maxValuesPerRank+1 {
			t.Errorf("it stores %d values", len(server.values))
		}
	})
}
