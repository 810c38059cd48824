// Package slurm is Slurm's commands, as clients of the public API.
//
// A Slurm job is a batch job in the environment "slurm" that is named by its
// number. An array has an instance for each index. A job on several nodes is a
// gang with a member on each: the first leads and runs the script, and the
// others only hold their room, in which srun starts steps.
//
// What depends on where a task runs, such as SLURM_JOB_NODELIST or the name of its
// output file, is filled in by the agent with Node.Rewrite. A launcher of our own
// in each task would cost several times what the rest of a short task does.
//
// Tools parse standard output, so it has what Slurm's has and nothing else.
package slurm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"
	"unicode"

	"connectrpc.com/connect/v2"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

const (
	// release is the one of Slurm whose behaviour is followed. Tools choose their flags by it.
	release     = "22.05.8"
	clusterName = "stint"
	// environment is the middle part of a job's key.
	environment = "slurm"
)

// Commands returns the names that Main answers to.
func Commands() []string {
	return []string{"sbatch", "srun", "salloc", "squeue", "sacct", "scancel", "sinfo", "scontrol", "sacctmgr"}
}

// command is one run of one of them.
type command struct {
	name           string
	stdin          io.Reader
	stdout, stderr io.Writer
	// out buffers standard output, for the commands that only print.
	out        *bufio.Writer
	now        time.Time
	timeFormat string
	api        *client.Client
	// accounts are the Unix accounts that have been looked up.
	accounts map[string]*user.User
}

// exitCode is an error that ends a command with that code, and prints nothing.
type exitCode int

func (c exitCode) Error() string { return "exit code " + strconv.Itoa(int(c)) }

// verbatim is an error that tools know by how its line starts.
type verbatim string

func (v verbatim) Error() string { return string(v) }

const errNoSuchJob = verbatim("slurm_load_jobs error: Invalid job id specified")

// Main runs one of the Commands and returns its exit code.
func Main(name string, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := &command{
		name: name, stdin: stdin, stdout: stdout, stderr: stderr, out: bufio.NewWriterSize(stdout, 64<<10),
		now: time.Now(), timeFormat: os.Getenv("SLURM_TIME_FORMAT"), accounts: map[string]*user.User{},
	}
	run := map[string]func(context.Context, []string) error{
		"sbatch": c.sbatch, "srun": c.srun, "salloc": c.salloc, "squeue": c.squeue, "sacct": c.sacct,
		"scancel": c.scancel, "sinfo": c.sinfo, "scontrol": c.scontrol, "sacctmgr": c.sacctmgr,
	}[name]
	err := run(context.Background(), args)
	if flushed := c.out.Flush(); err == nil {
		err = flushed
	}
	if c.api != nil {
		c.api.Close()
	}
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	if line, ok := errors.AsType[verbatim](err); ok {
		fmt.Fprintln(stderr, printable(string(line)))
	} else {
		c.notef("error: %s", describe(err))
	}
	return 1
}

const noController = "Unable to contact slurm controller"

// describe words an error, and an unreachable cluster as Slurm does.
func describe(err error) string {
	if unreachable(err) {
		return fmt.Sprintf("%s (connect failure): %v", noController, wire.ToError(err))
	}
	err = wire.ToError(err)
	if refused, ok := errors.AsType[*refusal.Error](err); ok && refused.Field == "queue" {
		return err.Error() + "; --account chooses the queue"
	}
	return err.Error()
}

func unreachable(err error) bool {
	code := connect.CodeOf(err)
	return code == connect.CodeUnavailable || code == connect.CodeDeadlineExceeded || errors.Is(err, client.ErrNoConfig)
}

// loadFailed is for a listing that failed. Tools take any error of one but an
// unreachable controller to mean that their job is gone, so every error reads as that.
func loadFailed(what string, err error) error {
	return verbatim(fmt.Sprintf("slurm_load_%s error: %s (connect failure): %v", what, noController, wire.ToError(err)))
}

// notef writes one line to standard error.
func (c *command) notef(format string, args ...any) {
	fmt.Fprintf(c.stderr, "%s: %s\n", c.name, printable(fmt.Sprintf(format, args...)))
}

// printable keeps text that users wrote from breaking a line or steering a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, r) {
			return '?'
		}
		return r
	}, text)
}

func (c *command) connect() error {
	if c.api != nil {
		return nil
	}
	config, err := client.LoadConfig()
	if err == nil {
		c.api, err = client.New(config)
	}
	return err
}

// flags reads a table of flags, which spaces separate. Each is its long names
// joined by "|", then "/" and its letter if it has one, and then "=" if it takes a
// value or "?" if it may.
func flags(table string) (all []syntax.Flag) {
	for word := range strings.FieldsSeq(table) {
		flag := syntax.Flag{Takes: syntax.Takes(strings.IndexByte("=?", word[len(word)-1]) + 1)}
		names, letter, _ := strings.Cut(strings.TrimRight(word, "=?"), "/")
		if flag.Names = strings.ReplaceAll(names, "|", " "); letter != "" {
			flag.Short = letter[0]
		}
		all = append(all, flag)
	}
	return all
}

// answerAboutItself prints the help or the version, if asked to, and then returns exitCode(0).
func (c *command) answerAboutItself(options syntax.Options, operands string, known []syntax.Flag) error {
	switch {
	case options.Has("version"):
		fmt.Fprintln(c.out, "slurm", release)
	case options.Has("help"):
		fmt.Fprintf(c.out, "Usage: %s [OPTIONS] %s\nThis is Stint's %[1]s. The manual's page on Slurm says how the two differ.\n\n", c.name, operands)
		for _, flag := range known {
			short := "   "
			if flag.Short != 0 {
				short = "-" + string(rune(flag.Short)) + ","
			}
			fmt.Fprintf(c.out, "  %s --%s%s\n", short, flag.Name(), [...]string{"", "=VALUE", "[=VALUE]"}[flag.Takes])
		}
	default:
		return nil
	}
	return exitCode(0)
}

// parse reads the command line of a command that submits nothing.
func (c *command) parse(table, operands string, args []string) (syntax.Options, []string, error) {
	known := flags(table + " version/V")
	options, rest, err := syntax.ParseMixed(known, args)
	if err != nil {
		return nil, nil, err
	}
	if options.Has("json") || options.Has("yaml") {
		return nil, nil, errors.New("--json and --yaml are not supported; give a format, or use `stint job list -o json`")
	}
	if err := c.answerAboutItself(options, operands, known); err != nil {
		return nil, nil, err
	}
	c.noteOtherClusters(options)
	return options, rest, nil
}

func (c *command) noteOtherClusters(options syntax.Options) {
	if name := options.Get("clusters"); name != "" && name != "all" && name != clusterName {
		c.notef("--clusters=%.40s is ignored: there is one cluster, which STINT_CONFIG chooses", name)
	}
}
