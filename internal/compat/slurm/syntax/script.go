package syntax

import (
	"errors"
	"fmt"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// Script is what the head of a batch script states.
type Script struct {
	Options Options
	// Foreign is set if it has directives for another scheduler, such as #PBS.
	Foreign bool
}

// ParseScript reads the #SBATCH lines that come before a script's first command.
func ParseScript(flags []Flag, text string) (Script, error) {
	switch first, _, _ := strings.Cut(text, "\n"); {
	case strings.TrimSpace(text) == "":
		return Script{}, errors.New("the batch script is empty")
	case !strings.HasPrefix(text, "#!"):
		return Script{}, errors.New("this does not look like a batch script; start it with a line such as #!/bin/sh")
	case strings.Contains(text, "\x00"):
		return Script{}, errors.New("the batch script holds a zero byte; submit a program with --wrap")
	case strings.HasSuffix(first, "\r"):
		return Script{}, errors.New(`the batch script has DOS line breaks (\r\n); convert it with dos2unix`)
	}
	var script Script
	number := 0
	for line := range strings.Lines(text) {
		number++
		directive, ok := strings.CutPrefix(line, "#SBATCH")
		if !ok {
			if trimmed := strings.TrimSpace(line); trimmed != "" && trimmed[0] != '#' {
				break
			}
			script.Foreign = script.Foreign || strings.HasPrefix(line, "#PBS ") || strings.HasPrefix(line, "#BSUB ")
			continue
		}
		options, err := parseDirective(flags, directive)
		if err != nil {
			return Script{}, fmt.Errorf("line %d of the batch script: %w", number, err)
		}
		script.Options = append(script.Options, options...)
	}
	return script, nil
}

func parseDirective(flags []Flag, text string) (Options, error) {
	words, err := splitWords(text)
	if err != nil {
		return nil, err
	}
	options, rest, err := Parse(flags, words)
	switch {
	case err != nil || len(rest) == 0:
		return options, err
	case strings.EqualFold(rest[0], "hetjob") || strings.EqualFold(rest[0], "packjob"):
		return nil, ErrHeterogeneous
	}
	return nil, fmt.Errorf("%.60q is not an option; start a comment with #", rest[0])
}

// ErrHeterogeneous refuses a job of several parts.
var ErrHeterogeneous = errors.New("heterogeneous jobs are not supported; write the parts as the groups of a Stint document")

// splitWords honours quotes and backslashes, and stops at a # outside them.
func splitWords(text string) (words []string, err error) {
	var word []byte
	var quote byte
	inWord := false
	text = strings.TrimSpace(text) + " "
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+2 < len(text):
			i++
			word, inWord = append(word, text[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, inWord = c, true
		case quote == 0 && (c == ' ' || c == '\t' || c == '#'):
			if inWord {
				words = append(words, string(word))
			}
			if word, inWord = word[:0], false; c == '#' {
				return words, nil
			}
		default:
			word, inWord = append(word, c), true
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("a %c is not closed", quote)
	}
	return words, nil
}

// ParsePrograms reads the file of srun's --multi-prog, whose lines are ranks and
// their command, such as "1-3 ./worker %t". It returns each rank's command.
func ParsePrograms(text string, ranks int) ([][]string, error) {
	programs, left, number := make([][]string, ranks), ranks, 0
	for line := range strings.Lines(text) {
		words, err := splitWords(line)
		if number++; len(words) == 0 && err == nil {
			continue
		}
		chosen := job.FirstInstances(ranks)
		if err == nil && words[0] != "*" {
			var listed job.Instances
			listed, err = job.ParseInstances(strings.ReplaceAll(words[0], ":", "?"))
			chosen = listed.Within(chosen)
		}
		if err != nil || len(words) < 2 {
			return nil, fmt.Errorf("line %d is not ranks and a command, such as `0-3 ./worker`", number)
		}
		offset := 0
		for rank := range chosen.All() {
			if left == 0 {
				break
			}
			if programs[rank] == nil {
				fill := strings.NewReplacer("%t", fmt.Sprint(rank), "%o", fmt.Sprint(offset))
				for _, word := range words[1:] {
					programs[rank] = append(programs[rank], fill.Replace(word))
				}
				left--
			}
			offset++
		}
	}
	if left > 0 {
		return nil, fmt.Errorf("%d ranks have no command; add a line for them, or one for *", left)
	}
	return programs, nil
}
