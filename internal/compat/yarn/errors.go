package yarn

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"connectrpc.com/connect/v2"

	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// statusError is an error that knows its HTTP status.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string { return e.message }

func errorf(status int, format string, args ...any) error {
	return &statusError{status, fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return errorf(http.StatusBadRequest, format, args...)
}

func statusOf(err error) int {
	if known, ok := errors.AsType[*statusError](err); ok {
		return known.status
	}
	switch code := connect.CodeOf(err); {
	case errors.Is(err, gateway.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, gateway.ErrTooSlow):
		return http.StatusRequestTimeout
	case errors.Is(err, gateway.ErrBusy), code == connect.CodeUnavailable, code == connect.CodeCanceled, code == connect.CodeDeadlineExceeded:
		return http.StatusServiceUnavailable
	case code == connect.CodeUnauthenticated:
		return http.StatusUnauthorized
	case code == connect.CodePermissionDenied:
		return http.StatusForbidden
	case code == connect.CodeNotFound:
		return http.StatusNotFound
	case code == connect.CodeResourceExhausted:
		return http.StatusTooManyRequests
	case refusal.CodeOf(err) != 0:
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// classOf returns the Java exception that Hadoop answers a status with.
func classOf(status int) string {
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusRequestTimeout:
		return "org.apache.hadoop.yarn.webapp.BadRequestException"
	case http.StatusUnauthorized:
		return "org.apache.hadoop.security.authorize.AuthorizationException"
	case http.StatusForbidden:
		return "org.apache.hadoop.yarn.webapp.ForbiddenException"
	case http.StatusNotFound:
		return "org.apache.hadoop.yarn.webapp.NotFoundException"
	}
	return "javax.ws.rs.WebApplicationException"
}

type remoteException struct {
	Exception     string `json:"exception" xml:"exception"`
	Message       string `json:"message" xml:"message"`
	JavaClassName string `json:"javaClassName" xml:"javaClassName"`
}

func (c *call) fail(err error) {
	err = wire.ToError(err)
	status := statusOf(err)
	switch status {
	case http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", `Basic realm="Stint"`)
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		c.w.Header().Set("Retry-After", "1")
	}
	class := classOf(status)
	_ = c.reply(status, "RemoteException", remoteException{
		Exception: class[strings.LastIndexByte(class, '.')+1:], Message: cmp.Or(err.Error(), http.StatusText(status)), JavaClassName: class,
	})
}
