package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/internal/format/strict"
)

// durationFlag is a length of time, written as in documents.
type durationFlag time.Duration

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	if *d == 0 {
		return "0" // which the help takes for no default
	}
	return strict.FormatDuration(time.Duration(*d))
}

func (d *durationFlag) Set(text string) error {
	parsed, err := strict.ParseDuration(text)
	*d = durationFlag(parsed)
	return err
}

// pairsFlag collects NAME=VALUE from a flag that may be repeated. Commas in a
// value stay in it.
type pairsFlag map[string]string

func (p *pairsFlag) Type() string   { return "name=value" }
func (p *pairsFlag) String() string { return pairs(*p) }

func (p *pairsFlag) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return errors.New("write it as NAME=VALUE")
	}
	if _, repeated := (*p)[name]; repeated {
		return errors.New("the name is given twice")
	}
	if *p == nil {
		*p = pairsFlag{}
	}
	(*p)[name] = value
	return nil
}

// arguments accepts the arguments that the command's Use line shows: NAME is
// required, [NAME] is optional, and either may be repeated if it has "...".
func arguments(cmd *cobra.Command, args []string) error {
	given := 0
	for _, word := range strings.Fields(cmd.Use)[1:] {
		switch {
		case word == "[flags]" || word == "--":
		case given == len(args) && word[0] != '[':
			return usagef("%s is missing", strings.TrimSuffix(word, "..."))
		case strings.Contains(word, "..."):
			return nil
		default:
			given = min(given+1, len(args))
		}
	}
	if given < len(args) {
		return usagef("unexpected argument %q", args[given])
	}
	return nil
}

func upper(words []string) []string {
	raised := make([]string, len(words))
	for i, word := range words {
		raised[i] = strings.ToUpper(word)
	}
	return raised
}
