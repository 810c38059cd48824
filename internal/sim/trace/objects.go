package trace

import (
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
)

// object is a JSON object that knows its line. Values are strings (numbers keep
// their spelling, as Hadoop takes either) or lists of objects.
type object struct {
	place
	values map[string]string
	lines  map[string]int
	lists  map[string][]*object
}

// maxDepth is well above the two levels that the load simulator's files have.
const maxDepth = 16

// objectReader reads JSON objects that follow one another.
type objectReader struct {
	place
	text    string
	counted int // the bytes whose lines are in place.line
	decoder *json.Decoder
}

// readObjects calls visit with each object at the top of the text, or in a list there.
func readObjects(file, text string, visit func(*object) error) error {
	text = withoutComments(text)
	r := objectReader{place: place{file, 1}, text: text, decoder: json.NewDecoder(strings.NewReader(text))}
	r.decoder.UseNumber()
	for inList := false; ; {
		if !inList && strings.TrimSpace(text[r.decoder.InputOffset():]) == "" {
			return nil
		}
		token, err := r.token()
		switch {
		case err != nil:
			return err
		case token == json.Delim('[') && !inList, token == json.Delim(']'):
			inList = !inList
			continue
		case token != json.Delim('{'):
			return r.errorf("expected a JSON object, starting with '{'")
		}
		o, err := r.object(0)
		if err == nil {
			err = visit(o)
		}
		if err != nil {
			return err
		}
	}
}

// withoutComments blanks the // comments with which Hadoop's manual shows the format.
func withoutComments(text string) string {
	if !strings.Contains(text, "//") {
		return text
	}
	out := []byte(text)
	for i, quoted := 0, false; i < len(out); i++ {
		switch {
		case quoted && out[i] == '\\':
			i++
		case out[i] == '"':
			quoted = !quoted
		case !quoted && strings.HasPrefix(text[i:], "//"):
			for ; i < len(out) && out[i] != '\n'; i++ {
				out[i] = ' '
			}
		}
	}
	return string(out)
}

func (r *objectReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	end := int(r.decoder.InputOffset())
	if err != nil {
		// The decoder may stop short of the blanks before what it cannot read.
		if rest := strings.TrimLeft(r.text[end:], " \t\r\n"); rest != "" {
			end = len(r.text) - len(rest)
		}
	}
	r.line += strings.Count(r.text[r.counted:end], "\n")
	r.counted = end
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, r.errorf("the file ends inside a JSON object; it may have been cut short")
	case err != nil:
		return nil, r.errorf("this is not JSON: %v", err)
	}
	return token, nil
}

// object reads what follows an opening brace.
func (r *objectReader) object(depth int) (*object, error) {
	o := &object{place: r.place, values: map[string]string{}, lines: map[string]int{}}
	for {
		token, err := r.token()
		key, more := token.(string)
		if err != nil || !more {
			return o, err
		}
		o.lines[key] = r.line
		if token, err = r.token(); err != nil {
			return nil, err
		}
		switch value := token.(type) {
		case nil:
		case string:
			o.values[key] = strings.TrimSpace(value)
		case json.Number:
			o.values[key] = value.String()
		case bool:
			o.values[key] = strconv.FormatBool(value)
		case json.Delim:
			if o.lists == nil {
				o.lists = map[string][]*object{}
			}
			if o.lists[key], err = r.nested(value, depth+1); err != nil {
				return nil, err
			}
		}
	}
}

// nested reads the objects that follow an opening brace or bracket.
func (r *objectReader) nested(opening json.Delim, depth int) ([]*object, error) {
	if depth > maxDepth {
		return nil, r.errorf("values are nested more than %d deep", maxDepth)
	}
	if opening == '{' {
		o, err := r.object(depth)
		return []*object{o}, err
	}
	var list []*object
	for {
		token, err := r.token()
		if err != nil || token == json.Delim(']') {
			return list, err
		}
		if inner, ok := token.(json.Delim); ok {
			objects, err := r.nested(inner, depth+1)
			if err != nil {
				return nil, err
			}
			list = append(list, objects...)
		}
	}
}

func (o *object) has(key string) bool { _, ok := o.values[key]; return ok }

// at returns where a key is, or else the object.
func (o *object) at(key string) place {
	if line, ok := o.lines[key]; ok {
		return place{o.file, line}
	}
	return o.place
}

func (o *object) number(key string, unset float64) (float64, error) {
	text, ok := o.values[key]
	if !ok {
		if _, nested := o.lists[key]; nested {
			return 0, o.at(key).errorf("%s is a list or an object; write a number", key)
		}
		return unset, nil
	}
	value, ok := parseNumber(text)
	if !ok {
		return 0, o.at(key).errorf("%s is %.40q; write a number", key, text)
	}
	return value, nil
}
