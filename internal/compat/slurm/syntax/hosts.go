package syntax

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Bounds on a list of hosts.
const (
	maxHosts         = 200_000
	maxHostItemBytes = 64 << 10
	maxHostBytes     = 256
)

// ExpandHosts returns the names in a list such as gpu[01-03,7],login.
func ExpandHosts(text string) (hosts []string, err error) {
	for _, item := range SplitList(text) {
		if len(item) > maxHostItemBytes {
			return nil, fmt.Errorf("%.40q is longer than %d bytes; split it", item, maxHostItemBytes)
		}
		if hosts, err = expand(hosts, "", item); err != nil {
			return nil, fmt.Errorf("%.60q is not a list of hosts: %w", item, err)
		}
	}
	return hosts, nil
}

// expand appends the names that start with a prefix and go on as a pattern says.
func expand(hosts []string, prefix, pattern string) ([]string, error) {
	plain, rest, bracketed := strings.Cut(pattern, "[")
	ranges, rest, closed := strings.Cut(rest, "]")
	switch prefix += plain; {
	case len(prefix) > maxHostBytes:
		return nil, fmt.Errorf("a name is longer than %d bytes", maxHostBytes)
	case bracketed != closed || strings.Contains(plain, "]"):
		return nil, errors.New("its brackets do not match")
	case len(hosts) == maxHosts:
		return nil, fmt.Errorf("it has more than %d names", maxHosts)
	case !bracketed:
		return append(hosts, prefix), nil
	case strings.Count(rest, "[") > 3:
		return nil, errors.New("a name has more than four pairs of brackets")
	}
	for item := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 63)
		last, err := strconv.ParseUint(to, 10, 63)
		if firstErr != nil || err != nil || first > last {
			return nil, fmt.Errorf("%.20q is not a number or a range", item)
		}
		for n := first; n <= last; n++ {
			if hosts, err = expand(hosts, prefix+zeroPadded(strconv.FormatUint(n, 10), len(from)), rest); err != nil {
				return nil, err
			}
		}
	}
	return hosts, nil
}

func zeroPadded(digits string, width int) string {
	return strings.Repeat("0", max(width-len(digits), 0)) + digits
}

// FoldHosts is the inverse of ExpandHosts. It keeps the order of the names.
func FoldHosts(hosts []string) string {
	if len(hosts) == 1 {
		return hosts[0]
	}
	var items []string
	for len(hosts) > 0 {
		prefix, _ := splitHost(hosts[0])
		var numbers []string
		for _, host := range hosts {
			own, number := splitHost(host)
			if own != prefix || number == "" {
				break
			}
			numbers = append(numbers, number)
		}
		if len(numbers) < 2 {
			items, hosts = append(items, hosts[0]), hosts[1:]
		} else {
			items, hosts = append(items, prefix+"["+foldNumbers(numbers)+"]"), hosts[len(numbers):]
		}
	}
	return strings.Join(items, ",")
}

// splitHost cuts off the number at the end of a name, if it has one that can be counted with.
func splitHost(host string) (prefix, number string) {
	if prefix = strings.TrimRight(host, "0123456789"); len(host)-len(prefix) > 18 {
		return host, ""
	}
	return prefix, host[len(prefix):]
}

func foldNumbers(numbers []string) string {
	var runs []string
	for len(numbers) > 0 {
		first, _ := strconv.ParseUint(numbers[0], 10, 64) // splitHost has seen to that
		n := 1
		for n < len(numbers) && numbers[n] == zeroPadded(strconv.FormatUint(first+uint64(n), 10), len(numbers[0])) {
			n++
		}
		run := numbers[0]
		if n > 1 {
			run += "-" + numbers[n-1]
		}
		runs, numbers = append(runs, run), numbers[n:]
	}
	return strings.Join(runs, ",")
}

// CompareHosts orders names by their text and then by the number at their end, so n2 comes before n10.
func CompareHosts(a, b string) int {
	prefixA, numberA := splitHost(a)
	prefixB, numberB := splitHost(b)
	if order := strings.Compare(prefixA, prefixB); order != 0 {
		return order
	}
	if len(numberA) != len(numberB) {
		return len(numberA) - len(numberB)
	}
	return strings.Compare(numberA, numberB)
}
