package slurm

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/step"
)

const (
	// scriptFile is the script's name in the sandbox.
	scriptFile = "slurm_script"
	// maxScriptBytes leaves room in a job's text for the environment.
	maxScriptBytes = 512 << 10
)

func (c *command) sbatch(ctx context.Context, args []string) error {
	known := jobFlags(sbatchFlags)
	given, args, err := syntax.Parse(known, args)
	if err != nil {
		return err
	}
	if err := c.answerAboutItself(given, "[SCRIPT [ARGUMENT...]]", known); err != nil {
		return err
	}
	text, name, err := c.readScript(given, args)
	if err != nil {
		return err
	}
	script, err := syntax.ParseScript(known, text)
	if err != nil {
		return err
	}
	options := slices.Concat(script.Options, optionsFromEnvironment("SBATCH_", known), given)
	if script.Foreign && !options.Has("ignore-pbs") {
		c.notef("#PBS and #BSUB lines are ignored: only #SBATCH lines are read")
	}
	if err := c.judge(options); err != nil {
		return err
	}
	s, err := c.prepare(ctx, options, name)
	if err == nil {
		c.setEnvironment(ctx, s)
		err = cmp.Or(s.setArray(), s.setScript(text, args), s.setStreams())
	}
	if err == nil && options.Has("test-only") {
		return c.testOnly(ctx, s)
	}
	var created *stintv1.CreateJobResponse
	if err == nil {
		created, err = c.submit(ctx, s)
	}
	if err != nil {
		return fmt.Errorf("Batch job submission failed: %s", describe(err)) //nolint:staticcheck // Slurm's words
	}
	if options.Has("parsable") {
		fmt.Fprintln(c.stdout, created.GetNumber())
	} else if !options.Has("quiet") {
		fmt.Fprintln(c.stdout, "Submitted batch job", created.GetNumber())
	}
	if options.Has("wait") {
		return c.awaitEnd(ctx, s, created)
	}
	return nil
}

// readScript returns a script's text, and the name that its job gets by default.
func (c *command) readScript(options syntax.Options, args []string) (text, name string, err error) {
	source, name := c.stdin, "sbatch"
	switch line, wrapped := options.Lookup("wrap"); {
	case wrapped && len(args) > 0:
		return "", "", errors.New("--wrap takes the place of a script and its arguments; put the whole command in quotes")
	case wrapped:
		// The colon keeps a comment in the command from being read as a directive.
		return "#!/bin/sh\n:\n" + line + "\n", "wrap", nil
	case len(args) > 0 && args[0] == ":":
		return "", "", syntax.ErrHeterogeneous
	case len(args) > 0:
		file, err := os.Open(args[0])
		if err != nil {
			return "", "", fmt.Errorf("Unable to open file %s: %w", args[0], errors.Unwrap(err)) //nolint:staticcheck // Slurm's words
		}
		defer file.Close()
		source, name = file, filepath.Base(args[0])
	}
	data, err := io.ReadAll(io.LimitReader(source, maxScriptBytes+1))
	if len(data) > maxScriptBytes {
		err = fmt.Errorf("the batch script is longer than %d KiB; submit a short one that runs it", maxScriptBytes>>10)
	}
	return string(data), name, err
}

func (s *submission) setScript(text string, args []string) error {
	spec := s.Spec
	if !utf8.ValidString(text) { // an old comment in Latin-1, say
		text, spec.Annotations[noteEncoding] = base64.StdEncoding.EncodeToString([]byte(text)), "base64"
	}
	if i := slices.IndexFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return fmt.Errorf("%.60q is not UTF-8; write it into the script", args[i])
	}
	if len(args) > 0 {
		path, _ := filepath.Abs(args[0]) // prepare has found the directory
		spec.Annotations[noteCommand], args = strings.Join(append([]string{path}, args[1:]...), " "), args[1:]
	}
	spec.Files = []*stintv1.InlineFile{{Path: scriptFile, Content: text, Executable: true}}
	spec.Command, spec.Workdir = &stintv1.Command{Args: append([]string{scriptFile}, args...)}, job.LiteralPath(s.dir)
	spec.Umask = step.Umask()
	if s.options.Last("requeue", "no-requeue").Name == "no-requeue" {
		spec.Rerun = new(false)
	}
	return nil
}

func (s *submission) setArray() error {
	text, given := s.options.Lookup("array")
	if !given {
		return nil
	}
	array, err := syntax.ParseArray(text)
	if err != nil {
		return optionError("array", err)
	}
	list, _, _ := strings.Cut(text, "%")
	list = strings.Trim(list, "[],")
	s.Numbered, s.Spec.Indices, s.Spec.MaxRunning, s.Spec.Annotations[noteArray] = "instances", list, int32(array.MaxRunning), list
	if s.Spec.Gang {
		s.Numbered, s.series = "jobs", array.Indices
	}
	stride := "1"
	if last := strings.LastIndexByte(list, ':'); last >= 0 && !strings.Contains(list[last:], ",") {
		stride = list[last+1:]
	}
	maps.Copy(s.Spec.Env, map[string]string{
		"SLURM_ARRAY_TASK_COUNT": strconv.Itoa(array.Indices.Len()), "SLURM_ARRAY_TASK_STEP": stride,
		"SLURM_ARRAY_TASK_MIN": fmt.Sprint(array.Indices[0].First), "SLURM_ARRAY_TASK_MAX": fmt.Sprint(array.Indices[len(array.Indices)-1].Last),
	})
	return nil
}

// setStreams keeps the patterns of the script's files, which its node fills in.
func (s *submission) setStreams() error {
	notes, stdout := s.Spec.Annotations, "slurm-%j.out"
	if s.options.Has("array") {
		stdout = "slurm-%A_%a.out"
	}
	path := func(flag string) string {
		if text := s.options.Get(flag); !strings.EqualFold(text, "none") {
			return text
		}
		return os.DevNull
	}
	notes[noteStdout], notes[noteStderr], notes[noteStdin] = cmp.Or(path("output"), stdout), path("error"), path("input")
	mode, err := openMode(s.options.Get("open-mode"))
	if mode != "" {
		s.Spec.Env[openModeVariable] = mode
	}
	return err
}

// openModeVariable is "a" if a job's files, and its steps', are appended to.
const openModeVariable = "SLURM_OPEN_MODE"

func openMode(text string) (string, error) {
	text = strings.ToLower(text)
	if abbreviates := func(mode string) bool { return strings.HasPrefix(mode, text) }; !abbreviates("append") && !abbreviates("truncate") {
		return "", fmt.Errorf("--open-mode: %.40q is unknown; use append or truncate", text)
	}
	return text[:min(len(text), 1)], nil
}

// setEnvironment puts the submitter's variables beneath the job's own.
func (c *command) setEnvironment(ctx context.Context, s *submission) {
	export := s.options.Get("export")
	own := slices.DeleteFunc(step.Environ(), describesOuterJob)
	env := map[string]string{}
	var login []string
	if s.options.Has("get-user-env") || !exportsAll(export) && !strings.EqualFold(export, "nil") {
		var err error
		if login, err = loginEnvironment(ctx); err != nil {
			c.notef("the variables of a login are left out: %v", err)
		}
	}
	for _, pair := range append(login, exported(own, export)...) {
		if name, value, _ := strings.Cut(pair, "="); job.CanCarry(name, value) {
			env[name] = value
		} else {
			c.notef("the variable %.60q is left out: it is not UTF-8, or is too long", name)
		}
	}
	if export != "" && !strings.EqualFold(export, "all") {
		env["SLURM_EXPORT_ENV"] = export
	}
	maps.Copy(env, s.Spec.Env)
	s.Spec.Env = env
}

// describesOuterJob is true of the variables of a job that the caller is in, which would misdescribe another.
func describesOuterJob(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return os.Getenv("SLURM_JOB_ID") != "" && strings.HasPrefix(name, "SLURM") && name != "SLURM_TIME_FORMAT" && name != "SLURM_CONF" || name == stepsVariable
}

// exported returns the variables that --export chooses. A job always has a home, and Slurm's variables.
func exported(environ []string, export string) (chosen []string) {
	items := splitExport(export)
	all := exportsAll(export)
	for _, pair := range environ {
		if name, _, _ := strings.Cut(pair, "="); all || name == "HOME" || strings.HasPrefix(name, "SLURM") || slices.Contains(items, name) {
			chosen = append(chosen, pair)
		}
	}
	return append(chosen, slices.DeleteFunc(items, func(item string) bool { return !strings.Contains(item, "=") })...)
}

func exportsAll(export string) bool {
	return export == "" || slices.ContainsFunc(splitExport(export), func(item string) bool { return strings.EqualFold(item, "all") })
}

// splitExport splits at the commas that are not in quotes, which stay in a value as they do in Slurm.
func splitExport(text string) []string {
	var quote rune
	return strings.FieldsFunc(text, func(r rune) bool {
		if r == quote {
			quote = 0
		} else if quote == 0 && (r == '"' || r == '\'') {
			quote = r
		}
		return r == ',' && quote == 0
	})
}

// awaitEnd returns the highest exit code of a job's scripts, and 1 for any other failure.
func (c *command) awaitEnd(ctx context.Context, s *submission, created *stintv1.CreateJobResponse) (err error) {
	var succeeded bool
	if s.series != nil {
		succeeded, err = c.awaitSeries(ctx, created.GetJob(), s.series)
	} else {
		succeeded, err = c.awaitJob(ctx, created.GetJob())
	}
	if err != nil || succeeded {
		return err
	}
	jobs, err := c.list(ctx, &stintv1.SummarizeJobsRequest{Numbers: []uint64{created.GetNumber()}})
	if err != nil {
		return err
	}
	highest := 1
	for _, r := range jobs.rows(nil) {
		code, _ := r.exit()
		highest = max(highest, code)
	}
	return exitCode(highest)
}

func (c *command) awaitJob(ctx context.Context, key string) (succeeded bool, err error) {
	ended, err := c.await(ctx, key, func(j *stintv1.Job) bool { return j.GetEnded() != nil })
	return ended.GetState() == "SUCCEEDED", err
}

// await follows a job until it has got somewhere, however long the cluster is away.
func (c *command) await(ctx context.Context, key string, reached func(*stintv1.Job) bool) (*stintv1.Job, error) {
	for {
		for j, err := range c.api.FollowJob(ctx, key) {
			if err == nil && reached(j) || err != nil && !unreachable(err) {
				return j, err
			}
		}
		if err := pause(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
