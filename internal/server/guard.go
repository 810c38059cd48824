package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
)

// Guard refuses plain HTTP that a page from elsewhere made a browser send,
// directly or under a name that it has pointed at this machine. A Server guards
// itself; whatever stands in front of one needs this too.
func Guard(next http.Handler) http.Handler {
	errorWriter := connecthttp.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case r.TLS != nil:
			next.ServeHTTP(w, r)
		case !isLoopbackHost(r.Host):
			_ = errorWriter.Write(w, r, connect.Errorf(connect.CodePermissionDenied,
				"plain HTTP is not served under the host name %.100q; use localhost or 127.0.0.1, or https", r.Host))
		case origin != "" && !strings.EqualFold(origin, "http://"+r.Host):
			_ = errorWriter.Write(w, r, connect.Errorf(connect.CodePermissionDenied,
				"requests from the origin %.100q are refused; only this server's own pages may call it", origin))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopbackHost(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
