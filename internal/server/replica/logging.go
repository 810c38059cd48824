package replica

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// repeatAfter spaces out one message of Raft's: it complains many times a
// second of a server that is down.
const repeatAfter = 30 * time.Second

// raftLogger passes Raft's messages to logger. They come one level lower than
// Raft rates them, since elections and absent servers are ordinary events.
func raftLogger(logger *slog.Logger) hclog.Logger {
	intercepted := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	intercepted.RegisterSink(&logSink{logger: logger.With("part", "raft"), last: map[string]time.Time{}})
	return intercepted
}

type logSink struct {
	logger *slog.Logger
	mu     sync.Mutex
	last   map[string]time.Time
}

func (s *logSink) Accept(_ string, rated hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	switch rated {
	case hclog.Error:
		level = slog.LevelWarn
	case hclog.Warn:
		level = slog.LevelInfo
	}
	if !s.logger.Enabled(context.Background(), level) || (level > slog.LevelDebug && s.repeated(message)) {
		return
	}
	plain := make([]any, len(args))
	for i, arg := range args {
		if format, ok := arg.(hclog.Format); ok {
			plain[i] = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		} else {
			plain[i] = fmt.Sprint(arg)
		}
	}
	s.logger.Log(context.Background(), level, message, plain...)
}

func (s *logSink) repeated(message string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.last[message]) < repeatAfter {
		return true
	}
	s.last[message] = time.Now()
	return false
}
