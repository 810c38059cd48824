package pmi

import (
	"bufio"
	"context"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"
)

const (
	// greetingTime is how long a caller has to say who it is.
	greetingTime = 10 * time.Second
	// refusalPause makes guessing a member's ID hopeless.
	refusalPause = time.Second
	// firstPatience is how long a member waits for the first one to call MPI_Init.
	firstPatience = 15 * time.Minute
	// spareCallers is how many connections are served beyond those that are needed.
	spareCallers = 8
)

// Member is one task of a gang, as a rank. Its program finds a port on its own
// node, so it is never refused because another node is slower to start. Only when
// a program calls there does the first member open the gang's server, and do the
// others connect to that: a gang without MPI never listens on the network.
type Member struct {
	Rank    int    `cbor:"1,keyasint,omitempty"`
	Size    int    `cbor:"2,keyasint"`
	Mapping string `cbor:"3,keyasint,omitempty"`
	// Local is the address for the member's program, which must know the ID.
	Local string `cbor:"4,keyasint"`
	ID    int32  `cbor:"5,keyasint"`
	// First is the address of the gang's server, whose callers must know the Key.
	First string `cbor:"6,keyasint"`
	Key   []byte `cbor:"7,keyasint"`
}

// Env returns the variables that lead a program to the member.
func (m *Member) Env() []string {
	return []string{"PMI_PORT=" + m.Local, fmt.Sprint("PMI_ID=", m.ID)}
}

// Start serves the member's programs, until stop is called. complain is told
// why one is turned away, or of an Abort, upon which the program waits to be killed.
func (m *Member) Start(complain func(error)) (stop func(), err error) {
	listener, err := net.Listen("tcp", m.Local)
	if err != nil {
		return func() {}, err
	}
	ctx, stop := context.WithCancel(context.Background())
	open := sync.OnceValue(func() error { return m.openServer(ctx, complain) })
	go accept(ctx, listener, spareCallers, func(conn net.Conn) {
		err := m.relay(ctx, conn, open)
		if err != nil {
			complain(err)
		}
		if errors.As(err, new(Abort)) {
			<-ctx.Done() // if its connection closed, MPI_Abort would return
		}
	})
	return stop, nil
}

// accept serves so many connections at a time, and closes everything when ctx ends.
func accept(ctx context.Context, listener net.Listener, most int, serve func(net.Conn)) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for places := make(chan struct{}, most); ; {
		places <- struct{}{}
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { <-places }()
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			serve(conn)
		}()
	}
}

// greeting reads a connection's first line, and returns it if it has the secret under that name.
func greeting(conn net.Conn, name, secret string) (request, *bufio.Reader) {
	lines := bufio.NewReaderSize(conn, maxLine)
	_ = conn.SetReadDeadline(time.Now().Add(greetingTime))
	line, _ := lines.ReadSlice('\n')
	_ = conn.SetReadDeadline(time.Time{})
	first := parse(line)
	if subtle.ConstantTimeCompare([]byte(first[name]), []byte(secret)) != 1 {
		time.Sleep(refusalPause)
		return nil, nil
	}
	return first, lines
}

// relay joins one program to the gang's server.
func (m *Member) relay(ctx context.Context, program net.Conn, open func() error) error {
	first, lines := greeting(program, "pmiid", fmt.Sprint(m.ID))
	if first == nil {
		return nil
	}
	if err := open(); err != nil {
		return err
	}
	server, err := m.dial(ctx)
	if err != nil {
		return fmt.Errorf("the gang's first member has not called MPI_Init, or cannot be reached: %w", err)
	}
	defer server.Close()
	fmt.Fprintf(server, "key=%x rank=%d\n", m.Key, m.Rank)
	fmt.Fprintf(program, "cmd=initack\ncmd=set size=%d\ncmd=set rank=%d\ncmd=set debug=0\n", m.Size, m.Rank)
	go func() {
		_, _ = io.Copy(program, server)
		// It may still come to finalize. If it waits for an answer, this ends its wait.
		_ = program.SetReadDeadline(time.Now().Add(greetingTime))
	}()
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			return nil // the program has gone, and its exit tells the rest
		}
		switch r := parse(line); r["cmd"] {
		case "finalize": // the first member, and so the server, may have ended by now
			_, _ = io.WriteString(program, "cmd=finalize_ack\n")
		case "abort":
			return r.abort()
		default:
			_, _ = server.Write(line) // if that fails, so does the copy
		}
	}
}

func (m *Member) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, firstPatience)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", m.First)
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
		time.Sleep(pause)
	}
}

// openServer does nothing but for the first member.
func (m *Member) openServer(ctx context.Context, complain func(error)) error {
	if m.Rank != 0 {
		return nil
	}
	_, port, _ := net.SplitHostPort(m.First)
	listener, err := net.Listen("tcp", ":"+port)
	if err != nil {
		return err
	}
	server := NewServer(m.Size, m.Mapping)
	go accept(ctx, listener, m.Size+spareCallers, func(conn net.Conn) {
		first, rest := greeting(conn, "key", hex.EncodeToString(m.Key))
		rank, err := strconv.Atoi(first["rank"])
		if err != nil || rank < 0 || rank >= m.Size {
			return
		}
		session := server.Open(rank, func(line []byte) { _, _ = conn.Write(line) })
		for buffer := make([]byte, maxLine); ; {
			n, err := rest.Read(buffer)
			if err != nil {
				return
			}
			if err := session.Receive(buffer[:n]); err != nil {
				complain(fmt.Errorf("rank %d %w", rank, err))
				return
			}
		}
	})
	return nil
}
