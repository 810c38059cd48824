package yarn

import (
	"bytes"
	"encoding/json"
	"net/http"
)

// Reword wraps all that stands in front of the API's handler, and turns its
// refusals, such as that there is no leader, from Stint's form into Hadoop's.
func Reword(front http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		held := &refusalHolder{ResponseWriter: w}
		front.ServeHTTP(held, r)
		if held.status == 0 {
			return
		}
		var refused struct{ Message string }
		_ = json.Unmarshal(held.body.Bytes(), &refused)
		w.Header().Del("Content-Length")
		c := &call{w: w, r: r, xml: prefersXML(r.Header.Get("Accept"))}
		c.fail(&statusError{held.status, refused.Message})
	})
}

// refusalHolder passes on every answer but an error in Stint's form, which it
// knows from this API's own by the charset that those state.
type refusalHolder struct {
	http.ResponseWriter
	// status is set once an error is held.
	status int
	body   bytes.Buffer
}

func (h *refusalHolder) WriteHeader(status int) {
	if status >= http.StatusBadRequest && h.Header().Get("Content-Type") == "application/json" {
		h.status = status
		return
	}
	h.ResponseWriter.WriteHeader(status)
}

func (h *refusalHolder) Write(text []byte) (int, error) {
	if h.status != 0 {
		return h.body.Write(text)
	}
	return h.ResponseWriter.Write(text)
}

// FlushError keeps a server that relays an error from sending a status of 200 ahead of it.
func (h *refusalHolder) FlushError() error {
	if h.status != 0 {
		return nil
	}
	return http.NewResponseController(h.ResponseWriter).Flush()
}

func (h *refusalHolder) Unwrap() http.ResponseWriter { return h.ResponseWriter }
