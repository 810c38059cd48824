package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/step"
)

// stepStreams joins a step's ranks to srun's own streams, or to the files of -o, -e and -i.
// A file that ranks share is written by srun, so that their lines do not mix; one
// that is named after a rank or a node is opened there.
type stepStreams struct {
	*step.Step
	options syntax.Options
	// variable returns one of a rank's.
	variable func(rank int, name string) string
	appends  bool
	closers  []io.Closer
}

func (c *command) connectStreams(s *step.Step, options syntax.Options, variable func(rank int, name string) string) (closeAll func() error, err error) {
	mode, err := openMode(cmp.Or(options.Get("open-mode"), os.Getenv(openModeVariable)))
	if err != nil {
		return nil, err
	}
	streams := &stepStreams{Step: s, options: options, variable: variable, appends: mode == "a"}
	if options.Has("pty") {
		s.Terminal = step.OpenTerminal(c.stdin, c.stdout)
	}
	if err := cmp.Or(streams.connectInput(), streams.connectOutput(c.stdout, c.stderr)); err != nil {
		return nil, errors.Join(err, streams.close())
	}
	return streams.close, nil
}

func (s *stepStreams) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = cmp.Or(err, closer.Close())
	}
	return err
}

func (s *stepStreams) path(pattern string, rank int) string {
	path := syntax.ExpandPattern(pattern, patternValues(func(name string) string { return s.variable(rank, name) }))
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.Dir, path)
}

func perRank(pattern string) (found bool) {
	syntax.ExpandPattern(pattern, func(letter byte) (string, bool) {
		found = found || strings.IndexByte("tnN", letter) >= 0
		return "", false
	})
	return found
}

func (s *stepStreams) files(rank int) *stintv1.Output {
	r := &s.Ranks[rank]
	r.Files = cmp.Or(r.Files, &stintv1.Output{Truncate: !s.appends})
	return r.Files
}

func (s *stepStreams) connectInput() error {
	pattern := s.options.Get("input")
	if s.options.Has("pty") {
		pattern = "0"
	}
	switch only, err := strconv.Atoi(pattern); {
	case strings.EqualFold(pattern, "none"):
		return nil
	case err == nil && only >= 0 && only < len(s.Ranks):
		s.Ranks[only].Stdin = true
		return nil
	case perRank(pattern):
		for rank := range s.Ranks {
			s.files(rank).Stdin = s.path(pattern, rank)
		}
		return nil
	case pattern != "" && pattern != "-" && !strings.EqualFold(pattern, "all"):
		file, err := os.Open(s.path(pattern, 0))
		if err != nil {
			return optionError("input", err)
		}
		s.Stdin, s.closers = file, append(s.closers, file)
	}
	for rank := range s.Ranks {
		s.Ranks[rank].Stdin = true
	}
	return nil
}

func (s *stepStreams) connectOutput(stdout, stderr io.Writer) (err error) {
	output, errorOutput := s.options.Get("output"), cmp.Or(s.options.Get("error"), s.options.Get("output"))
	if stdout, err = s.open(output, stdout); err != nil {
		return optionError("output", err)
	}
	if errorOutput == output && output != "" {
		stderr = stdout
	} else if stderr, err = s.open(errorOutput, stderr); err != nil {
		return optionError("error", err)
	}
	for rank := range s.Ranks {
		if perRank(output) {
			s.files(rank).Stdout = s.path(output, rank)
		}
		if perRank(errorOutput) {
			s.files(rank).Stderr = s.path(errorOutput, rank)
		}
		s.Ranks[rank].Stdout, s.Ranks[rank].Stderr = s.byLines(stdout, rank), s.byLines(stderr, rank)
	}
	return nil
}

// open returns what srun writes a stream to, which is nil if it writes none.
func (s *stepStreams) open(pattern string, own io.Writer) (io.Writer, error) {
	switch {
	case pattern == "" || pattern == "-" || strings.EqualFold(pattern, "all"):
		return own, nil
	case perRank(pattern) || strings.EqualFold(pattern, "none"):
		return nil, nil
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !s.appends {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(s.path(pattern, 0), flags, 0o666)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, file)
	return file, nil
}

func (s *stepStreams) byLines(to io.Writer, rank int) io.Writer {
	label := ""
	if s.options.Has("label") {
		label = fmt.Sprintf("%*d: ", len(strconv.Itoa(len(s.Ranks)-1)), rank)
	}
	if to == nil || label == "" && (len(s.Ranks) == 1 || s.options.Has("unbuffered")) || s.Terminal != nil && rank == 0 {
		return to
	}
	lines := step.Lines(to, label)
	s.closers = append(s.closers, lines)
	return lines
}
