package inside

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/stint-scheduler/stint/internal/protocol/steplink"
)

// Relay returns the command whose input and output are those of a step's holder.
// With create, it starts the holder if there is none.
func Relay(binary, step string, create bool) []string {
	return []string{binary, relayCommand, step, strconv.FormatBool(create)}
}

// socketOf enters the sandbox, which is closed to other accounts, and returns the
// address of a step there. A whole path could be too long for a socket.
func socketOf(step string) (*net.UnixAddr, error) {
	if !steplink.ValidName(step) {
		return nil, errors.New("no step can have that name")
	}
	return &net.UnixAddr{Net: "unix", Name: ".stint-step-" + step}, os.Chdir(os.Getenv("STINT_SANDBOX"))
}

func listen(address *net.UnixAddr) (*net.UnixListener, error) {
	_ = os.Remove(address.Name) // that of a holder which was killed
	return net.ListenUnix("unix", address)
}

func relay(args []string) (int, error) {
	catchAll()
	step, create := args[0], args[len(args)-1] == "true"
	address, err := socketOf(step)
	if err != nil {
		return 0, err
	}
	conn, err := net.DialUnix("unix", nil, address)
	if err != nil && create && step != steplink.Main {
		// A relay dies with all its descendants when its stream breaks, so the holder must be an orphan.
		parent := exec.Command(self, detachCommand, step)
		parent.Stderr = os.Stderr
		if err := parent.Run(); err != nil {
			return 0, err
		}
		conn, err = net.DialUnix("unix", nil, address)
	}
	if err != nil {
		return steplink.CodeAbsent, nil
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.CloseWrite()
	}()
	_, _ = io.Copy(os.Stdout, conn) // the client finds out what a broken stream has lost
	return 0, nil
}

// detach starts a holder with a socket that already listens, and exits.
func detach(args []string) (int, error) {
	address, err := socketOf(args[0])
	if err != nil {
		return 0, err
	}
	listener, err := listen(address)
	if err != nil {
		return 0, err
	}
	socket, err := listener.File()
	if err != nil {
		return 0, err
	}
	holder := exec.Command(self, HoldCommand, args[0])
	holder.Args[0], holder.ExtraFiles, holder.SysProcAttr = "stint", []*os.File{socket}, &syscall.SysProcAttr{Setsid: true}
	return 0, holder.Start()
}
