package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// manifestVersion is that of a cache entry. Entries of any other are pulled again.
const manifestVersion = 2

// Image is an unpacked image.
type Image struct {
	// Root is its tree, which must never be written to.
	Root string `json:"-"`

	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	Env        []string `json:"env,omitempty"`
	WorkingDir string   `json:"workingDir,omitempty"`
	StopSignal string   `json:"stopSignal,omitempty"`
	User       User     `json:"user"`
	// Exposed are the ports that it says it listens on, in order.
	Exposed []uint32 `json:"exposed,omitempty"`
	// Digest is what its reference named: its manifest, or the index that has it.
	Digest string `json:"digest"`
}

// manifest is an entry's image.json, which is written last.
type manifest struct {
	Version int   `json:"version"`
	Bytes   int64 `json:"bytes"`
	// Account is the number of the one that it was unpacked for.
	Account uint32 `json:"account,omitempty"`
	Image
}

// Cache is a directory of images. Its methods may be called concurrently.
type Cache struct {
	dir   string
	limit int64
	inUse func(root string) bool

	mu      sync.Mutex
	entries map[string]*entry
	bytes   int64
}

type entry struct {
	key      string
	manifest manifest
	used     time.Time
	// holders counts the callers who keep it from eviction.
	holders int
	// turn is held by whoever fills the entry, and guards ready.
	turn  chan struct{}
	ready bool
}

// OpenCache opens a cache of at most limit bytes, and deletes what an
// interrupted pull left in it. Images for which inUse is true are not evicted.
func OpenCache(dir string, limit int64, inUse func(root string) bool) (*Cache, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	c := &Cache{dir: dir, limit: limit, inUse: inUse, entries: map[string]*entry{}}
	for _, file := range files {
		e := &entry{key: file.Name(), turn: make(chan struct{}, 1)}
		data, err := os.ReadFile(c.path(e, "image.json"))
		e.ready = err == nil && json.Unmarshal(data, &e.manifest) == nil && e.manifest.Version == manifestVersion
		if !e.ready {
			if !inUse(c.path(e, "root")) {
				_ = os.RemoveAll(c.path(e))
			}
			continue
		}
		if info, err := file.Info(); err == nil {
			e.used = info.ModTime()
		}
		c.entries[e.key] = e
		c.bytes += e.manifest.Bytes
	}
	return c, nil
}

func (c *Cache) path(e *entry, names ...string) string {
	return filepath.Join(c.dir, e.key, filepath.Join(names...))
}

// errNotCached is what obtain returns when it has nothing to fill an entry with.
var errNotCached = errors.New("not in the cache")

// A filler unpacks an image into a directory, asking for room as it goes.
type filler func(root string, room func(bytes int64) error) (Image, error)

// obtain returns the key's entry, held and ready. Of several callers that find
// it missing, one fills it and the others wait.
func (c *Cache) obtain(ctx context.Context, key string, account uint32, fill filler) (_ *entry, err error) {
	c.mu.Lock()
	e := c.entries[key]
	if e == nil && fill != nil {
		e = &entry{key: key, manifest: manifest{Account: account}, turn: make(chan struct{}, 1)}
		c.entries[key] = e
	} else if e == nil {
		c.mu.Unlock()
		return nil, errNotCached
	}
	e.holders++
	e.used = time.Now()
	c.mu.Unlock()
	defer func() {
		if err != nil {
			c.release(e)
		}
	}()
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	switch {
	case e.ready:
		return e, os.Chtimes(c.path(e), time.Time{}, time.Now())
	case fill == nil:
		return nil, errNotCached
	}
	if err := c.fill(e, fill); err != nil {
		_ = os.RemoveAll(c.path(e))
		c.mu.Lock()
		c.bytes -= e.manifest.Bytes
		e.manifest = manifest{Account: account}
		c.mu.Unlock()
		return nil, err
	}
	e.ready = true
	return e, nil
}

func (c *Cache) release(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.holders--; e.holders == 0 && !e.ready {
		delete(c.entries, e.key)
	}
}

func (c *Cache) fill(e *entry, fill filler) error {
	if err := os.Mkdir(c.path(e), 0o700); err != nil {
		return err
	}
	image, err := fill(c.path(e, "root"), func(bytes int64) error { return c.grow(e, bytes) })
	if err != nil {
		return err
	}
	e.manifest.Version, e.manifest.Image = manifestVersion, image
	data, err := json.Marshal(e.manifest)
	if err != nil {
		return err
	}
	// The tree must be on disk before anything there says that it is whole.
	dir, err := os.Open(c.path(e))
	if err != nil {
		return err
	}
	if err := errors.Join(os.NewSyscallError("syncfs", unix.Syncfs(int(dir.Fd()))), dir.Close()); err != nil {
		return err
	}
	return os.WriteFile(c.path(e, "image.json"), data, 0o600)
}

// grow makes room for more of an entry, evicting those unused for longest.
func (c *Cache) grow(e *entry, bytes int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if bytes > c.limit-e.manifest.Bytes {
		return fmt.Errorf("it unpacks to more than this node's image cache of %d MiB", c.limit>>20)
	}
	for bytes > c.limit-c.bytes {
		var oldest *entry
		for _, other := range c.entries {
			if other.holders == 0 && (oldest == nil || other.used.Before(oldest.used)) && !c.inUse(c.path(other, "root")) {
				oldest = other
			}
		}
		if oldest == nil && c.heldBy(e.manifest.Account)+bytes <= c.limit/assuredPart {
			break
		} else if oldest == nil {
			return fmt.Errorf("%w: its %d MiB are taken by images in use", ErrFull, c.limit>>20)
		}
		_ = os.Remove(c.path(oldest, "image.json")) // first, in case of a crash
		if err := os.RemoveAll(c.path(oldest)); err != nil {
			oldest.ready = false
			return err
		}
		delete(c.entries, oldest.key)
		c.bytes -= oldest.manifest.Bytes
	}
	c.bytes += bytes
	e.manifest.Bytes += bytes
	return nil
}

// assuredPart is the part of the limit that an account gets even beyond it, so
// that no other's images keep it from running any.
const assuredPart = 4

// heldBy needs the lock.
func (c *Cache) heldBy(account uint32) (bytes int64) {
	for _, e := range c.entries {
		if e.manifest.Account == account {
			bytes += e.manifest.Bytes
		}
	}
	return bytes
}

// ErrFull means that the image would fit if others were not in use.
var ErrFull = errors.New("the node's image cache is full")
