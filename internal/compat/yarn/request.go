package yarn

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/format/hadoop"
	"github.com/stint-scheduler/stint/internal/format/textfile"
)

const (
	maxDepth = 8
	// maxElements allows for an entry with a key and a value for each property.
	maxElements = 4 * hadoop.MaxProperties
	// minElementBytes is less than any that means something takes. With it, what
	// a body grows to is bounded by its size, which is what the intake counts.
	minElementBytes = 8
)

// element is part of a request's body. JSON is read into the shape of the same
// request in XML: a field is a child, and a list is that child repeated.
type element struct {
	name     string
	text     string
	children []*element
}

// read returns the body, which is the element root. Authenticate the caller
// first, and call release once the body is no longer needed.
func (c *call) read(root string) (body *element, release func(), err error) {
	kind, _, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type"))
	switch kind {
	case "application/json", "application/xml", "text/xml", "", "application/x-www-form-urlencoded": // the last is curl's default
	default:
		return nil, nil, errorf(http.StatusUnsupportedMediaType, "the body is %.80q; send application/json or application/xml", kind)
	}
	data, release, err := c.intake.Read(c.w, c.r)
	if err != nil && !errors.Is(err, gateway.ErrTooLarge) && !errors.Is(err, gateway.ErrTooSlow) && !errors.Is(err, gateway.ErrBusy) {
		return nil, nil, badRequest("%v", err)
	} else if err != nil {
		return nil, nil, err
	}
	if body, err = parse(data, root); err != nil {
		release()
		return nil, nil, err
	}
	return body, release, nil
}

// parse tells JSON from XML by the first character.
func parse(data []byte, root string) (*element, error) {
	text, err := textfile.Read(bytes.NewReader(data), "body", MaxRequestBytes)
	if err != nil {
		return nil, err
	}
	p := parser{limit: min(maxElements, 64+len(text)/minElementBytes)}
	top := new(element)
	switch start := bytes.TrimSpace(text); {
	case bytes.HasPrefix(start, []byte("<")):
		err = p.readXML(text, top)
	case bytes.HasPrefix(start, []byte("{")):
		err = p.readJSON(text, top, root)
	default:
		err = fmt.Errorf("it is neither a JSON object nor XML; send a %s", root)
	}
	if err != nil {
		return nil, badRequest("the body is malformed: %.300v", err)
	}
	if len(top.children) != 1 || top.children[0].name != root || top.stray() {
		return nil, badRequest("the body must be one <%s> element", root)
	}
	return top.children[0], nil
}

type parser struct{ elements, limit int }

var errTooManyValues = fmt.Errorf("it has more than %d values, or more than one for every %d bytes", maxElements, minElementBytes)

func (p *parser) add(parent *element, name string, depth int) (*element, error) {
	if p.elements++; p.elements > p.limit {
		return nil, errTooManyValues
	} else if depth > maxDepth {
		return nil, fmt.Errorf("it has more than %d levels", maxDepth)
	}
	child := &element{name: name}
	parent.children = append(parent.children, child)
	return child, nil
}

func (p *parser) readXML(text []byte, top *element) error {
	// The decoder would hold all of a tag's attributes before any could be counted.
	if quotes := bytes.Count(text, []byte(`"`)) + bytes.Count(text, []byte("'")); quotes > p.limit {
		return errTooManyValues
	}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	// The text is UTF-8 by now, whatever its declaration says.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	open, texts := []*element{top}, [maxDepth + 1][]byte{}
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			top.text = string(texts[0])
			return nil
		} else if err != nil {
			return err
		}
		last := len(open) - 1
		switch token := token.(type) {
		case xml.StartElement:
			child, err := p.add(open[last], token.Name.Local, len(open))
			if err != nil {
				return err
			}
			for _, attribute := range token.Attr {
				if attribute.Name.Space == "" && attribute.Name.Local != "xmlns" {
					return fmt.Errorf("<%s> takes no attribute %s; write it as an element", child.name, attribute.Name.Local)
				}
			}
			open, texts[last+1] = append(open, child), texts[last+1][:0]
		case xml.EndElement:
			open[last].text, open = string(texts[last]), open[:last]
		case xml.CharData:
			texts[last] = append(texts[last], token...)
		}
	}
}

func (p *parser) readJSON(text []byte, top *element, root string) error {
	// Checked whole first, since a decoder's offsets count from the value that it is in.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &struct{}{})); ok {
		return fmt.Errorf("JSON syntax error on line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), syntax)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := p.readValue(decoder, top, root, 1); err != nil {
		return err
	}
	// Some clients wrap the object in its name.
	if outer := top.children[0]; len(outer.children) == 1 && outer.children[0].name == root {
		top.children = outer.children
	}
	return nil
}

func (p *parser) readValue(decoder *json.Decoder, parent *element, name string, depth int) error {
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	child, err := p.add(parent, name, depth)
	if err != nil {
		return err
	}
	delimiter, nested := token.(json.Delim)
	if !nested {
		if token != nil {
			child.text = fmt.Sprint(token)
		}
		return nil
	}
	if delimiter == '[' {
		parent.children, child = parent.children[:len(parent.children)-1], parent
	}
	for err == nil && decoder.More() {
		if delimiter == '{' {
			token, _ = decoder.Token() // the text is valid
			name, _ = token.(string)
		}
		err = p.readValue(decoder, child, name, depth+1)
	}
	if err == nil {
		_, err = decoder.Token()
	}
	return err
}

// stray reports whether an element that should hold only others holds text.
func (e *element) stray() bool { return strings.TrimSpace(e.text) != "" }

func (e *element) isEmpty() bool { return len(e.children) == 0 && !e.stray() }

// value returns the text of an element that should hold nothing else.
func (e *element) value() (string, error) {
	if len(e.children) > 0 {
		return "", badRequest("%.80q must be text, but holds %.80q", e.name, e.children[0].name)
	}
	return e.text, nil
}

// fields returns the texts of an element's children of the given names, and
// refuses any other that is not empty.
func (e *element) fields(names ...string) ([]string, error) {
	if e.stray() {
		return nil, badRequest("%s holds the text %.40q; give it %s", e.name, e.text, strings.Join(names, " and "))
	}
	texts, seen := make([]string, len(names)), make([]bool, len(names))
	for _, child := range e.children {
		var err error
		switch i := slices.Index(names, child.name); {
		case i < 0:
			err = e.unsupported(child)
		case seen[i]:
			err = badRequest("%s has more than one %s; keep one", e.name, child.name)
		default:
			seen[i] = true
			texts[i], err = child.value()
		}
		if err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// unsupported refuses a child, unless it says nothing, as clients send what they did not set.
func (e *element) unsupported(child *element) error {
	if child.isEmpty() {
		return nil
	}
	return badRequest("the field %.80q of %s is not supported; leave it out", child.name, e.name)
}
