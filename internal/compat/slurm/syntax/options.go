// Package syntax reads and writes Slurm's notations: command lines, #SBATCH
// lines, times, sizes, lists of hosts, features and the patterns of file names.
// It knows nothing of a cluster.
package syntax

import (
	"fmt"
	"slices"
	"strings"
)

// Takes says whether a flag has a value.
type Takes uint8

// A value that may be left out must be joined to its flag, as in --nice=5 or -k0.
const (
	Nothing Takes = iota
	Value
	MaybeValue
)

// Flag is one flag of a command.
type Flag struct {
	// Names are its long names, separated by spaces. Options are known by the first.
	Names string
	Short byte
	Takes Takes
}

// Name returns the first of its long names.
func (f Flag) Name() string {
	name, _, _ := strings.Cut(f.Names, " ")
	return name
}

// Option is a flag as it was given.
type Option struct{ Name, Value string }

// Options are in the order in which they were given, so a later one overrides an earlier.
type Options []Option

// Lookup returns the last value of a flag.
func (o Options) Lookup(name string) (value string, given bool) {
	for _, option := range slices.Backward(o) {
		if option.Name == name {
			return option.Value, true
		}
	}
	return "", false
}

// Get returns the last value of a flag, or "".
func (o Options) Get(name string) string {
	value, _ := o.Lookup(name)
	return value
}

// Has reports whether a flag was given.
func (o Options) Has(name string) bool {
	_, given := o.Lookup(name)
	return given
}

// Last returns the option that came last of some that exclude each other, or a zero one.
func (o Options) Last(names ...string) Option {
	for _, option := range slices.Backward(o) {
		if slices.Contains(names, option.Name) {
			return option
		}
	}
	return Option{}
}

// List returns the items of all the values of a flag, which commas separate.
func (o Options) List(name string) (items []string) {
	for _, option := range o {
		if option.Name == name {
			items = append(items, SplitList(option.Value)...)
		}
	}
	return items
}

// SplitList splits at the commas outside brackets, and drops empty items.
func SplitList(text string) []string {
	depth := 0
	return strings.FieldsFunc(text, func(r rune) bool {
		switch r {
		case '[':
			depth++
		case ']':
			depth--
		}
		return depth <= 0 && (r == ',' || r == ' ' || r == '\n' || r == '\t')
	})
}

// Parse reads flags as getopt_long does, up to the first word that is none. It returns the words from there on.
func Parse(flags []Flag, args []string) (options Options, rest []string, err error) {
	return parse(flags, args, false)
}

// ParseMixed is Parse for a command whose flags may follow its other words.
func ParseMixed(flags []Flag, args []string) (options Options, rest []string, err error) {
	return parse(flags, args, true)
}

func parse(flags []Flag, args []string, mixed bool) (options Options, rest []string, err error) {
	take := func(flag Flag, value string, joined bool) error {
		switch {
		case joined && flag.Takes == Nothing:
			return fmt.Errorf("option '--%s' takes no value", flag.Name())
		case !joined && flag.Takes == Value && len(args) == 0:
			return fmt.Errorf("option '--%s' requires a value", flag.Name())
		case !joined && flag.Takes == Value:
			value, args = args[0], args[1:]
		}
		options = append(options, Option{flag.Name(), value})
		return nil
	}
	for len(args) > 0 && err == nil {
		word := args[0]
		if isFlag := len(word) > 1 && word[0] == '-'; !isFlag && !mixed {
			break
		} else if args = args[1:]; !isFlag {
			rest = append(rest, word)
			continue
		}
		if word == "--" {
			break
		}
		if long, isLong := strings.CutPrefix(word, "--"); isLong {
			name, value, joined := strings.Cut(long, "=")
			var flag Flag
			if flag, err = findLong(flags, name); err == nil {
				err = take(flag, value, joined)
			}
			continue
		}
		for letters := word[1:]; letters != "" && err == nil; {
			i := slices.IndexFunc(flags, func(f Flag) bool { return f.Short != 0 && f.Short == letters[0] })
			if i < 0 {
				return nil, nil, fmt.Errorf("invalid option %q", "-"+letters[:1])
			}
			if letters = letters[1:]; flags[i].Takes == Nothing {
				err = take(flags[i], "", false)
			} else {
				err, letters = take(flags[i], letters, letters != ""), ""
			}
		}
	}
	if err != nil {
		return nil, nil, err
	}
	return options, append(rest, args...), nil
}

// findLong takes a whole name, or the start of only one flag's.
func findLong(flags []Flag, given string) (Flag, error) {
	var near []string
	var found Flag
	for _, flag := range flags {
		for name := range strings.SplitSeq(flag.Names, " ") {
			if name == given {
				return flag, nil
			}
			if given != "" && found != flag && strings.HasPrefix(name, given) {
				near, found = append(near, "--"+name), flag
			}
		}
	}
	switch len(near) {
	case 0:
		return found, fmt.Errorf("unrecognized option %.60q", "--"+given)
	case 1:
		return found, nil
	}
	return found, fmt.Errorf("option '--%s' is ambiguous; write one of %s", given, strings.Join(near, ", "))
}
