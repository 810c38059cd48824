package logfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

const chunkBytes = 32 << 10

// Read hands over what the log holds from the offset on, skipping what rotation
// has dropped, and returns the offset at which to go on. Data is valid only
// during the call of deliver.
func (l Log) Read(offset int64, deliver func(offset int64, data []byte) error) (int64, error) {
	starts, err := l.starts()
	for i := 0; i < len(starts) && err == nil; i++ {
		if i+1 == len(starts) || starts[i+1] > offset {
			offset = max(offset, starts[i])
			err = l.withFile(starts[i], func(file *os.File, size int64) error {
				buffer := make([]byte, min(max(starts[i]+size-offset, 0), chunkBytes))
				for offset < starts[i]+size {
					n, err := file.ReadAt(buffer, offset-starts[i])
					if n == 0 && errors.Is(err, io.EOF) {
						return nil // it has been shortened
					} else if n == 0 {
						return err
					}
					if err := deliver(offset, buffer[:n]); err != nil {
						return err
					}
					offset += int64(n)
				}
				return nil
			})
		}
	}
	return offset, err
}

// Tail returns the offset at which the last so many lines begin.
func (l Log) Tail(lines int) (int64, error) {
	starts, err := l.starts()
	if err != nil {
		return 0, err
	}
	var offset int64
	atEnd := true // a newline that ends the log begins no line
	buffer := make([]byte, chunkBytes)
	for _, start := range slices.Backward(starts) {
		err := l.withFile(start, func(file *os.File, size int64) error {
			for size > 0 && lines > 0 {
				chunk := buffer[:min(size, chunkBytes)]
				size -= int64(len(chunk))
				if _, err := file.ReadAt(chunk, size); err != nil && !errors.Is(err, io.EOF) {
					return err
				}
				for i := len(chunk) - 1; i >= 0 && lines > 0; i-- {
					if chunk[i] == '\n' && !atEnd {
						lines--
						offset = start + size + int64(i) + 1
					}
					atEnd = false
				}
			}
			return nil
		})
		if err != nil || lines <= 0 {
			return offset, err
		}
	}
	return 0, nil
}

// withFile calls use on one file, unless rotation has just deleted it.
func (l Log) withFile(start int64, use func(file *os.File, size int64) error) error {
	file, err := os.OpenFile(l.path(start), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return use(file, info.Size())
}
