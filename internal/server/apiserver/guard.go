package apiserver

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
)

// Guard refuses what a page from elsewhere made a browser send, directly or
// under a name that it has pointed at this machine. Over TLS the browser checks
// the name itself. A Server guards itself; whatever stands in front of one needs this too.
func Guard(next http.Handler) http.Handler {
	errorWriter := connecthttp.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case r.TLS == nil && !IsLoopbackHost(r.Host):
			_ = errorWriter.Write(w, r, connect.Errorf(connect.CodePermissionDenied,
				"plain HTTP is not served under the host name %.100q; use localhost or 127.0.0.1, or https", r.Host))
		case origin != "" && !isOwnOrigin(r, origin):
			_ = errorWriter.Write(w, r, connect.Errorf(connect.CodePermissionDenied,
				"requests from the origin %.100q are refused; only this server's own pages may call it", origin))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isOwnOrigin(r *http.Request, origin string) bool {
	// A follower forwards plain HTTP over TLS, and a proxy in front may change the host.
	return strings.EqualFold(origin, "http://"+r.Host) ||
		r.TLS != nil && (strings.EqualFold(origin, "https://"+r.Host) || r.Header.Get("Sec-Fetch-Site") == "same-origin")
}

// IsLoopbackHost reports whether a request's Host is one under which plain HTTP is served.
func IsLoopbackHost(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
