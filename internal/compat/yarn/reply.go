package yarn

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"iter"
	"net/http"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/compat/gateway"
)

const xmlHeader = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>`

// prefersXML reports whether an Accept header ranks XML above JSON.
func prefersXML(accept string) bool {
	best, isXML := 0.0, false
	for choice := range strings.SplitSeq(strings.ToLower(accept), ",") {
		kind, parameters, _ := strings.Cut(choice, ";")
		quality := 1.0
		if _, text, stated := strings.Cut(parameters, "q="); stated {
			quality, _ = strconv.ParseFloat(strings.TrimSpace(text), 64)
		}
		switch strings.TrimSpace(kind) {
		case "application/xml", "text/xml":
			if quality > best {
				best, isXML = quality, true
			}
		case "application/json":
			if quality >= best {
				best, isXML = quality, false
			}
		}
	}
	return isXML
}

// document is text in the form that the caller asked for.
type document struct {
	bytes.Buffer
	xml bool
}

func newDocument(asXML bool) *document {
	d := &document{xml: asXML}
	d.either("", xmlHeader)
	return d
}

func (d *document) either(inJSON, inXML string) {
	if d.xml {
		d.WriteString(inXML)
	} else {
		d.WriteString(inJSON)
	}
}

// encode adds a value, which in XML is an element of the given name.
func (d *document) encode(name string, value any) error {
	if d.xml {
		return xml.NewEncoder(d).EncodeElement(value, xml.StartElement{Name: xml.Name{Local: name}})
	}
	err := json.NewEncoder(d).Encode(value)
	if err == nil {
		d.Truncate(d.Len() - len("\n"))
	}
	return err
}

// begin sends the status, after which no error can be.
func (c *call) begin(status int) {
	kind := "application/json; charset=utf-8"
	if c.xml {
		kind = "application/xml; charset=utf-8"
	}
	c.w.Header().Set("Content-Type", kind)
	c.w.WriteHeader(status)
}

// send reports whether the reader is still there. If not, there is nobody to tell.
func (c *call) send(text []byte) bool { return gateway.Write(c.w, text) == nil }

// reply sends a value under its name.
func (c *call) reply(status int, name string, value any) error {
	if c.xml {
		return c.replyBare(status, name, value)
	}
	return c.replyBare(status, name, map[string]any{name: value})
}

// replyBare is reply for the values whose name Hadoop leaves out in JSON.
func (c *call) replyBare(status int, name string, value any) error {
	d := newDocument(c.xml)
	if err := d.encode(name, value); err != nil {
		return err
	}
	c.begin(status)
	c.send(d.Bytes())
	return nil
}

// pageSize is how many items of a list are in memory at once.
const pageSize = 1000

// replyList sends a list a page at a time, as {"apps": {"app": [...]}} or, if
// it is empty, as {"apps": {}}.
func replyList[Item any](c *call, name, itemName string, pages iter.Seq2[[]Item, error]) error {
	d, begun := newDocument(c.xml), false
	d.either(`{"`+name+`":{`, "<"+name+">")
	for page, err := range pages {
		if err == nil && len(page) == 0 {
			continue
		} else if err == nil {
			err = d.encodePage(itemName, page, !begun)
		}
		switch {
		case err != nil && begun:
			panic(http.ErrAbortHandler) // so that part of a list cannot pass for the whole
		case err != nil:
			return err
		case !begun:
			c.begin(http.StatusOK)
			begun = true
		}
		if !c.send(d.Bytes()) {
			return nil
		}
		d.Reset()
	}
	if begun {
		d.either("]", "")
	} else {
		c.begin(http.StatusOK)
	}
	d.either("}}", "</"+name+">")
	c.send(d.Bytes())
	return nil
}

// replyItems is replyList for a short list.
func replyItems[Item any](c *call, name, itemName string, items ...Item) error {
	return replyList(c, name, itemName, func(yield func([]Item, error) bool) { yield(items, nil) })
}

// encodePage adds a slice of items. In JSON all pages make one array, which it leaves open.
func (d *document) encodePage(name string, page any, first bool) error {
	if first {
		d.either(`"`+name+`":`, "")
	}
	start := d.Len()
	if err := d.encode(name, page); err != nil || d.xml {
		return err
	}
	if !first {
		d.Bytes()[start] = ','
	}
	d.Truncate(d.Len() - len("]"))
	return nil
}
