package hadoop

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"unicode"
)

const maxXMLDepth = 16

// xmlReader follows the elements of Hadoop's configuration XML.
type xmlReader struct {
	file    string
	add     func(Property) error
	open    []string
	sawRoot bool
	current Property
	text    strings.Builder
}

func readXML(file string, text []byte, add func(Property) error) error {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	// The text is UTF-8 by now, whatever its declaration says.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	r := xmlReader{file: file, add: add}
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return errorAt(file, syntax.Line, "malformed XML: %.200s", printable(syntax.Msg))
		}
		if err != nil {
			return errorAt(file, line, "malformed XML: %.200s", printable(err.Error()))
		}
		if err := r.take(token, line); err != nil {
			return err
		}
	}
}

func (r *xmlReader) take(token xml.Token, line int) error {
	switch token := token.(type) {
	case xml.StartElement:
		return r.start(token, line)
	case xml.EndElement:
		return r.end(token.Name.Local)
	case xml.CharData:
		if junk := bytes.TrimLeft(token, " \t\r\n"); len(r.open) == 0 && len(junk) > 0 {
			line += bytes.Count(token[:len(token)-len(junk)], []byte("\n"))
			return errorAt(r.file, line, "malformed XML: %.40q stands outside <configuration>; remove it", junk)
		}
		r.text.Write(token)
	}
	return nil
}

func (r *xmlReader) start(element xml.StartElement, line int) error {
	name := element.Name.Local
	switch {
	case len(r.open) == 0 && (r.sawRoot || name != "configuration"):
		return errorAt(r.file, line, "malformed XML: <%s> stands outside <configuration>; put all properties inside one <configuration> element", shown(name))
	case len(r.open) == maxXMLDepth:
		return errorAt(r.file, line, "the XML is nested more than %d deep; put each <property> directly in <configuration>", maxXMLDepth)
	case name == "include":
		return errorAt(r.file, line, "included files are not read; paste in their properties, or use the ResourceManager's scheduler-conf")
	case name == "property":
		r.current = Property{Line: line}
		for _, attribute := range element.Attr {
			r.set(attribute.Name.Local, attribute.Value)
		}
	}
	r.open, r.sawRoot = append(r.open, name), true
	r.text.Reset()
	return nil
}

func (r *xmlReader) end(name string) error {
	r.open = r.open[:len(r.open)-1]
	if name == "property" {
		return r.add(r.current)
	}
	if len(r.open) > 0 && r.open[len(r.open)-1] == "property" {
		r.set(name, r.text.String())
	}
	return nil
}

func (r *xmlReader) set(part, text string) {
	switch part {
	case "name":
		r.current.Name = text
	case "value":
		r.current.Value = text
	case "final":
		r.current.Final = strings.TrimSpace(text) == "true"
	}
}

// printable mends the library's messages, which quote the file as it is.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
