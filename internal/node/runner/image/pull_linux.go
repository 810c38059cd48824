package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/stint-scheduler/stint/internal/node/runner/idmap"
)

const mostLayers, mostConfigBytes = 256, 4 << 20

const (
	// An image that is cached waits only so long for its registry to answer.
	cachedPatience = 2 * time.Second
	// The pause after an outage doubles between these.
	leastPause, mostPause = 250 * time.Millisecond, 15 * time.Second
)

// Request asks for an image.
type Request struct {
	Reference string
	// Digest, if set, replaces the reference's tag.
	Digest string
	// Credentials are user:password, or empty.
	Credentials string
	// Owner is whom it is unpacked for. Each has a copy of its own.
	Owner idmap.Owner
	// Patience is how long a registry may be down before the pull fails.
	Patience time.Duration
}

// Pull returns an image, which stays in the cache at least until release is
// called. The registry is asked every time; if it is down or slow, the answer
// that it last gave to the same request stands.
func (c *Cache) Pull(ctx context.Context, request Request) (image Image, release func(), err error) {
	e, err := c.resolve(ctx, request)
	for pause, left := leastPause, request.Patience; isOutage(err) && left > 0; pause, left = min(2*pause, mostPause), left-pause {
		began := time.Now()
		select {
		case <-ctx.Done():
			return Image{}, nil, ctx.Err()
		case <-time.After(pause):
		}
		e, err = c.resolve(ctx, request)
		left -= time.Since(began) - pause
	}
	if err != nil {
		return Image{}, nil, fmt.Errorf("image %s: %w", request.Reference, explain(err, request.Credentials))
	}
	image = e.manifest.Image
	image.Root = c.path(e, "root")
	return image, func() { c.release(e) }, nil
}

func (r Request) parse() (name.Reference, error) {
	ref, err := name.ParseReference(r.Reference)
	if err != nil {
		return nil, errors.New("not a reference such as registry.example/team/app:1.2")
	}
	if isLocal(ref) {
		ref, err = name.ParseReference(r.Reference, name.Insecure)
	}
	if err == nil && r.Digest != "" {
		ref = ref.Context().Digest(r.Digest)
	}
	return ref, err
}

func isLocal(ref name.Reference) bool {
	return isLoopback((&url.URL{Host: ref.Context().RegistryStr()}).Hostname())
}

// key names what is particular to the request's owner.
func (r Request) key(a, b string) string { return hash(fmt.Sprint(r.Owner, a), b) }

func (c *Cache) resolve(ctx context.Context, request Request) (*entry, error) {
	ref, err := request.parse()
	if err != nil {
		return nil, err
	}
	credentials := request.Credentials
	auth := authn.Anonymous
	if credentials != "" {
		user, password, ok := strings.Cut(strings.TrimRight(credentials, "\r\n"), ":")
		if !ok {
			return nil, errors.New("its secret must hold user:password")
		}
		auth = &authn.Basic{Username: user, Password: password}
	}
	grantOf := func(ref name.Reference) string { return "grant-" + request.key(ref.Name(), credentials) }
	grant := grantOf(ref)
	e, err := c.fetch(ctx, request, ref, auth, c.granted(grant) != "")
	switch {
	case err == nil:
		c.grant(e, grant)
		c.grant(e, grantOf(ref.Context().Digest(e.manifest.Digest)))
	case isOutage(err) && ctx.Err() == nil:
		if e, cacheErr := c.obtain(ctx, c.granted(grant), request.Owner.UID, nil); cacheErr == nil {
			return e, nil
		}
	case errors.As(err, new(*transport.Error)):
		c.grant(nil, grant)
	}
	return e, err
}

func (c *Cache) fetch(ctx context.Context, request Request, ref name.Reference, auth authn.Authenticator, cached bool) (*entry, error) {
	puller, err := remote.NewPuller(
		remote.WithAuth(auth), remote.WithTransport(guardedTransport{stallTimeout, isLocal(ref), request.Owner}), remote.WithUserAgent("stint"),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}),
	)
	if err != nil {
		return nil, err
	}
	// With the repository in the key, a copy of a manifest elsewhere opens nothing.
	key := func(digest v1.Hash) string { return request.key(ref.Context().Name(), digest.String()) }
	// Registries do not count a HEAD against their rate limits.
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	impatience := time.AfterFunc(cachedPatience, func() {
		if cached {
			cancel()
		}
	})
	head, err := puller.Head(asking, ref)
	if impatience.Stop(); asking.Err() != nil {
		return nil, cmp.Or(ctx.Err(), errStalled)
	} else if isOutage(err) {
		return nil, err
	} else if err == nil {
		if e, err := c.obtain(ctx, key(head.Digest), request.Owner.UID, nil); !errors.Is(err, errNotCached) {
			return e, err
		}
	}
	descriptor, err := puller.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	return c.obtain(ctx, key(descriptor.Digest), request.Owner.UID, func(root string, room func(int64) error) (Image, error) {
		source, err := descriptor.Image()
		if err != nil {
			return Image{}, err
		}
		image, err := download(source, &tree{root: root, room: room}, request.Owner)
		image.Digest = descriptor.Digest.String()
		return image, err
	})
}

func download(source v1.Image, t *tree, owner idmap.Owner) (Image, error) {
	if manifest, err := source.Manifest(); err != nil {
		return Image{}, err
	} else if size := manifest.Config.Size; len(manifest.Layers) > mostLayers || size < 0 || size > mostConfigBytes {
		return Image{}, fmt.Errorf("it has more than %d layers, or a configuration of more than %d MiB", mostLayers, mostConfigBytes>>20)
	}
	file, err := source.ConfigFile()
	if err != nil {
		return Image{}, err
	}
	if file.OS != "" && file.OS != "linux" || file.Architecture != "" && file.Architecture != runtime.GOARCH {
		return Image{}, fmt.Errorf("it is for %s/%s, and this node is linux/%s", file.OS, file.Architecture, runtime.GOARCH)
	}
	layers, err := source.Layers()
	if err == nil {
		err = t.makeDirs(t.root)
	}
	if err != nil {
		return Image{}, err
	}
	for i, layer := range layers {
		archive, err := layer.Uncompressed()
		if err == nil {
			err = t.apply(archive)
			_ = archive.Close()
		}
		if err != nil {
			return Image{}, fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	config := file.Config
	user, err := t.findUser(config.User)
	for _, volume := range slices.Sorted(maps.Keys(config.Volumes)) {
		if err == nil {
			err = t.makeVolume(volume, user)
		}
	}
	if err != nil {
		return Image{}, err
	}
	image := Image{Entrypoint: config.Entrypoint, Cmd: config.Cmd, Env: config.Env, WorkingDir: config.WorkingDir, StopSignal: config.StopSignal, User: user}
	for port := range config.ExposedPorts {
		port, _, _ = strings.Cut(port, "/") // as in 80/tcp
		if number, err := strconv.ParseUint(port, 10, 16); err == nil && number > 0 {
			image.Exposed = append(image.Exposed, uint32(number))
		}
	}
	slices.Sort(image.Exposed)
	image.Exposed = slices.Compact(image.Exposed)
	return image, t.shift(idmap.Map{Owner: owner, User: user.UID, Group: user.GID})
}

// grant notes that the registry answered a request with this entry and no
// other, or with none if it is nil. A failure costs only the fallback.
func (c *Cache) grant(e *entry, grant string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, other := range c.entries {
		if other == e {
			_ = os.WriteFile(c.path(other, grant), nil, 0o600)
		} else {
			_ = os.Remove(c.path(other, grant))
		}
	}
}

// granted returns the key of the entry that has the grant, if any has.
func (c *Cache) granted(grant string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, e := range c.entries {
		if _, err := os.Stat(c.path(e, grant)); err == nil {
			return key
		}
	}
	return ""
}

func hash(a, b string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(a+"\x00"+b))) }

// isOutage tells a registry that cannot answer from one that says no.
func isOutage(err error) bool {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return refusal.StatusCode >= http.StatusInternalServerError || refusal.StatusCode == http.StatusTooManyRequests
	}
	// Not any net.Error: a file's error is one, and so is a bad certificate.
	return errors.Is(err, errStalled) || errors.As(err, new(*net.OpError)) || errors.As(err, new(*url.Error)) && errors.Is(err, io.EOF)
}

func explain(err error, credentials string) error {
	refusal, ok := errors.AsType[*transport.Error](err)
	switch {
	case !ok:
		return err
	case refusal.StatusCode == http.StatusNotFound && len(refusal.Errors) == 0:
		return errors.New("not found in its registry; check the name and the tag")
	case refusal.StatusCode == http.StatusNotFound:
		return fmt.Errorf("not found in its registry; check the name and the tag (%w)", err)
	case refusal.StatusCode != http.StatusUnauthorized && refusal.StatusCode != http.StatusForbidden:
		if len(refusal.Errors) == 0 { // not a registry's words, so not the job's to read
			return fmt.Errorf("its registry answered %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))
		}
		return err
	case credentials == "":
		return errors.New("it does not exist, or its registry wants credentials; give them in imageSecret")
	}
	return errors.New("it does not exist, or its registry refused the credentials in imageSecret")
}
