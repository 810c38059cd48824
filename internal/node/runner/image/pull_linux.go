package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const mostLayers, mostConfigBytes = 256, 4 << 20

// Pull returns an image, which stays in the cache at least until release is
// called. Credentials are user:password, or empty. The registry is asked every
// time; if it is down, the answer that it last gave to the same reference and
// credentials stands.
func (c *Cache) Pull(ctx context.Context, reference, credentials string) (image Image, release func(), err error) {
	e, err := c.resolve(ctx, reference, credentials)
	if err != nil {
		return Image{}, nil, fmt.Errorf("image %s: %w", reference, explain(err, credentials))
	}
	image = e.manifest.Image
	image.Root = c.path(e, "root")
	return image, func() { c.release(e) }, nil
}

func (c *Cache) resolve(ctx context.Context, reference, credentials string) (*entry, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return nil, errors.New("not a reference such as registry.example/team/app:1.2")
	}
	auth := authn.Anonymous
	if credentials != "" {
		user, password, ok := strings.Cut(strings.TrimRight(credentials, "\r\n"), ":")
		if !ok {
			return nil, errors.New("its secret must hold user:password")
		}
		auth = &authn.Basic{Username: user, Password: password}
	}
	grant := "grant-" + hash(ref.Name(), credentials)
	e, err := c.fetch(ctx, ref, auth)
	switch {
	case err == nil:
		c.grant(e, grant)
	case isOutage(err) && ctx.Err() == nil:
		if e, cacheErr := c.obtain(ctx, c.granted(grant), nil); cacheErr == nil {
			return e, nil
		}
	case errors.As(err, new(*transport.Error)):
		c.grant(nil, grant)
	}
	return e, err
}

func (c *Cache) fetch(ctx context.Context, ref name.Reference, auth authn.Authenticator) (*entry, error) {
	puller, err := remote.NewPuller(
		remote.WithAuth(auth), remote.WithTransport(guardedTransport{stallTimeout}), remote.WithUserAgent("stint"),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}),
	)
	if err != nil {
		return nil, err
	}
	// With the repository in the key, a copy of a manifest elsewhere opens nothing.
	key := func(digest v1.Hash) string { return hash(ref.Context().Name(), digest.String()) }
	// Registries do not count a HEAD against their rate limits.
	if head, err := puller.Head(ctx, ref); isOutage(err) {
		return nil, err
	} else if err == nil {
		if e, err := c.obtain(ctx, key(head.Digest), nil); !errors.Is(err, errNotCached) {
			return e, err
		}
	}
	descriptor, err := puller.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	return c.obtain(ctx, key(descriptor.Digest), func(root string, room func(int64) error) (Image, error) {
		source, err := descriptor.Image()
		if err != nil {
			return Image{}, err
		}
		return download(source, &tree{root: root, room: room})
	})
}

func download(source v1.Image, t *tree) (Image, error) {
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
	return Image{Entrypoint: config.Entrypoint, Cmd: config.Cmd, Env: config.Env, WorkingDir: config.WorkingDir}, nil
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
	return errors.As(err, new(net.Error))
}

func explain(err error, credentials string) error {
	refusal, ok := errors.AsType[*transport.Error](err)
	switch {
	case !ok:
		return err
	case refusal.StatusCode == http.StatusNotFound:
		return fmt.Errorf("not found in its registry; check the name and the tag (%w)", err)
	case refusal.StatusCode != http.StatusUnauthorized && refusal.StatusCode != http.StatusForbidden:
		return err
	case credentials == "":
		return errors.New("it does not exist, or its registry wants credentials; give them in imageSecret")
	}
	return errors.New("it does not exist, or its registry refused the credentials in imageSecret")
}
