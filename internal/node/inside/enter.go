package inside

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// Place is where a command runs, and the files of its streams. Its paths are not patterns.
type Place struct {
	// Dir is absolute, or empty for where the process is.
	Dir string
	job.Output
	// Umask is in octal, or empty.
	Umask string
}

// Enter returns the words which, put before a command, run it in the place.
func (p Place) Enter(binary string) []string {
	return []string{binary, enterCommand, p.Dir, p.Stdin, p.Stdout, p.Stderr, strconv.FormatBool(p.Truncate), p.Umask}
}

// EnterByShell is Enter by way of a Shell, which starts in a fraction of the time
// that this binary takes. Whatever the shell cannot do at once, it leaves to the
// binary, which makes directories and explains. Paths reach it only as arguments.
func (p Place) EnterByShell(shell []string, binary string) []string {
	var open, use string
	add := func(stream int, redirection string, argument int) {
		spare := 3 + stream
		if stream > 0 && p.Truncate {
			open += fmt.Sprintf(` %d>"$%d"`, spare, argument)
		}
		open += fmt.Sprintf(` %d%s"$%d"`, spare, redirection, argument)
		use += fmt.Sprintf(" %d%.1s&%d %[3]d>&-", stream, redirection, spare)
	}
	if p.Stdin != "" {
		add(0, "<", 4)
	}
	if p.Stdout != "" {
		add(1, ">>", 5)
	}
	if p.Stderr != "" {
		add(2, ">>", 6)
	} else if p.Stdout != "" {
		use += " 2>&1"
	}
	script := `if { cd "${3:-.}" && umask $8 && case $9 in */*) [ -x "$9" ];; *) command -v "$9";; esac && command exec` + open + `; } >/dev/null 2>&1; ` +
		`then unset OLDPWD; shift 8; exec "$@"` + use + `; fi; exec "$@" 3>&- 4>&- 5>&-`
	return slices.Concat(shell, []string{"-c", script, "stint"}, p.Enter(binary))
}

// Shell returns one with which EnterByShell has the same outcome as Enter, for a
// command with those variables, or nil. Under a shell /dev/stderr and its like are not the task's.
func (p Place) Shell(env []string) []string {
	special := func(path string) bool {
		return path != os.DevNull && (strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/"))
	}
	switch {
	case special(p.Stdout) || special(p.Stderr):
		return nil
	case !slices.ContainsFunc(env, func(pair string) bool { return !shellKeeps(pair) }):
		return []string{shell}
	case !slices.ContainsFunc(env, func(pair string) bool { return !bashKeeps(pair) }) && unix.Access(bash, unix.X_OK) == nil:
		// With these flags it passes functions on unread, and runs no file of the user's.
		return []string{bash, "--norc", "-p"}
	}
	return nil
}

const bash = "/bin/bash"

// bashKeeps is shellKeeps for bash. It keeps exported functions, which everyone
// who uses environment modules has, but would add its own options to those exported.
func bashKeeps(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return strings.HasPrefix(name, "BASH_FUNC_") || shellKeeps(pair) && name != "SHELLOPTS" && name != "BASHOPTS"
}

// shellKeeps reports whether every shell passes a NAME=value pair on. Some drop
// such names as those of bash's exported functions.
func shellKeeps(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	for i, c := range name {
		if c != '_' && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9' || i == 0) {
			return false
		}
	}
	return true
}

func enter(args []string) (int, error) {
	const placeWords = 6
	if len(args) <= placeWords {
		return 0, errors.New("there is no command to run")
	}
	p, argv := Place{args[0], job.Output{Stdin: args[1], Stdout: args[2], Stderr: args[3], Truncate: args[4] == "true"}, args[5]}, args[placeWords:]
	setUmask(p.Umask)
	files, err := p.open()
	if err != nil {
		return 0, err
	}
	if files[2] = cmp.Or(files[2], files[1]); p.Dir != "" {
		if err := errors.Join(os.Chdir(p.Dir), os.Setenv("PWD", p.Dir), os.Unsetenv("OLDPWD")); err != nil {
			return 0, err
		}
	}
	log, err := unix.FcntlInt(os.Stderr.Fd(), unix.F_DUPFD_CLOEXEC, 3)
	for stream, file := range files {
		if file != nil && err == nil {
			err = unix.Dup2(int(file.Fd()), stream)
		}
	}
	if err == nil {
		env := os.Environ()
		err = p.execute(argv, env, func(path string, argv []string) error { return syscall.Exec(path, argv, env) })
	}
	if files[2] != nil {
		fmt.Fprintln(files[2], CannotStart+err.Error()) // that is where its user looks first
	}
	os.Stderr = os.NewFile(uintptr(log), "log")
	return 0, err
}

// setUmask does nothing if there is none.
func setUmask(octal string) {
	if mask, err := strconv.ParseUint(octal, 8, 12); err == nil {
		syscall.Umask(int(mask))
	}
}

// open checks the directory, and returns the files of those streams that have one.
func (p Place) open() (files [3]*os.File, err error) {
	if p.Dir != "" {
		if _, err := os.Stat(p.Dir + "/."); err != nil {
			return files, unusable("workdir", p.Dir, err)
		}
	}
	if p.Stdin != "" {
		if files[0], err = os.Open(p.resolve(p.Stdin)); err != nil {
			return files, unusable("input", p.resolve(p.Stdin), err)
		}
	}
	// Always appending, so that tasks and streams which share a file never write over each other.
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if p.Truncate {
		flags |= os.O_TRUNC
	}
	for i, path := range []string{p.Stdout, p.Stderr} {
		if path == "" {
			continue
		}
		path = p.resolve(path)
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			files[1+i], err = os.OpenFile(path, flags, 0o666)
		}
		if err != nil {
			closeAll(files[:])
			return files, unusable("output", path, err)
		}
	}
	return files, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // also a nil one, or one twice
	}
}

func (p Place) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return cmp.Or(p.Dir, ".") + "/" + path
}

func unusable(what, path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("%s %q: %w; it must be within reach of the role's account (uid %d) on node %s", what, path, err, os.Getuid(), os.Getenv("STINT_NODE"))
}

// notFound is the error of a command that does not exist.
type notFound struct{ error }

// execute finds a command as a shell in the place would, and has run start it.
func (p Place) execute(argv, env []string, run func(path string, argv []string) error) error {
	if len(argv) == 0 {
		return errors.New("there is no command to run")
	}
	name, path := argv[0], p.resolve(argv[0])
	if !strings.Contains(name, "/") {
		search := lookUp(env, "PATH")
		dirs := filepath.SplitList(search)
		at := slices.IndexFunc(dirs, func(dir string) bool {
			path = p.resolve(filepath.Join(dir, name))
			info, err := os.Stat(path)
			return err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil
		})
		if at < 0 {
			return notFound{fmt.Errorf("command %q not found in PATH (%.500q); give its full path, or set PATH", name, search)}
		}
	}
	err := run(path, argv)
	if errors.Is(err, syscall.ENOEXEC) { // a script without a #! line
		err = run(shell, append([]string{shell, path}, argv[1:]...))
	}
	if err == nil {
		return nil
	} else if _, missing := os.Stat(path); errors.Is(missing, fs.ErrNotExist) {
		return notFound{fmt.Errorf("command %q not found", path)}
	}
	return fmt.Errorf("cannot run %q: %w", path, err)
}

// lookUp returns a variable's last value among NAME=value pairs.
func lookUp(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}
