package job

import (
	"cmp"
	"encoding/hex"
	"net/url"
	"path"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// MaxInputs bounds each of a task's lists of files, downloads, secrets and mounts.
const MaxInputs = 100

const maxPathBytes = 1024

// ClientFile is where, in its sandbox, a task with an APIAccess finds its token.
const ClientFile = ".stint-client.yaml"

func (c *Config) validateInputs() error {
	if err := cmp.Or(
		checkCount("files", len(c.Files), MaxInputs), checkCount("downloads", len(c.Downloads), MaxInputs),
		checkCount("secrets", len(c.Secrets), MaxInputs), checkCount("mounts", len(c.Mounts), MaxInputs),
	); err != nil {
		return err
	}
	var paths sandboxPaths
	if c.API != "" {
		paths = sandboxPaths{ClientFile}
	}
	var err error
	for i, file := range c.Files {
		err = cmp.Or(err, paths.add(item("files", i), file.Path), file.validate(item("files", i)))
	}
	for i, download := range c.Downloads {
		err = cmp.Or(err, download.validate(item("downloads", i)), paths.add(item("downloads", i), download.Path))
	}
	for i, secret := range c.Secrets {
		err = cmp.Or(err, secret.validate(item("secrets", i), &paths))
	}
	return cmp.Or(err, c.validateImage())
}

// sandboxPaths are the files that a task's inputs will write.
type sandboxPaths []string

func (p *sandboxPaths) add(input, name string) error {
	field, clean := input+".path", path.Clean(name)
	if name == "" || len(name) > maxPathBytes || path.IsAbs(name) || clean == "." || strings.Contains("/"+name+"/", "/../") || strings.ContainsRune(name, 0) {
		return refusal.Field(field, "path %.80q must name a file inside the sandbox, such as conf/app.yaml", name)
	}
	for _, other := range *p {
		if strings.HasPrefix(clean+"/", other+"/") || strings.HasPrefix(other, clean+"/") {
			return refusal.Field(field, "path %.80q collides with %.80q; give each input its own", name, other)
		}
	}
	*p = append(*p, clean)
	return nil
}

func (d Download) validate(field string) error {
	if address, err := url.Parse(d.URL); err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
		return refusal.Field(field+".url", "url %.80q must be an http or https address", d.URL)
	}
	if sum, err := hex.DecodeString(d.SHA256); err != nil || len(sum) != 32 {
		return refusal.Field(field+".sha256", "a download needs its sha256 as 64 hex digits; sha256sum prints them")
	}
	return nil
}

func (s Secret) validate(field string, paths *sandboxPaths) error {
	err := CheckName(field+".name", "secret name", s.Name)
	if s.Env == "" && s.Path == "" {
		return cmp.Or[error](err, refusal.Field(field, "secret %s goes nowhere; give it an env or a path", s.Name))
	}
	if s.Env != "" {
		err = cmp.Or(err, checkVariable(field+".env", s.Env))
	}
	if s.Path != "" {
		err = cmp.Or(err, paths.add(field, s.Path))
	}
	return err
}

func (c *Config) validateImage() error {
	switch {
	case c.Image == "" && len(c.Mounts) > 0:
		return refusal.Field("mounts", "mounts are for containers; give the job an image, or remove them")
	case c.Image == "" && c.ImageSecret != "":
		return refusal.Field("imageSecret", "imageSecret is for containers; give the job an image, or remove it")
	case len(c.ImageArgs) > 0 && !c.Command.IsZero():
		return refusal.Field("imageArgs", "imageArgs are for an image's entry point, which a command replaces; keep one of the two")
	case len(c.Image) > maxPathBytes || strings.ContainsFunc(c.Image, func(r rune) bool { return r <= ' ' || r >= 0x7f }):
		return refusal.Field("image", "image %.80q is not a reference such as registry/name:tag", c.Image)
	}
	err := checkCount("imageArgs", len(c.ImageArgs), maxListLength)
	for _, word := range c.ImageArgs {
		err = cmp.Or(err, checkText("imageArgs", word))
	}
	if c.ImageSecret != "" {
		err = cmp.Or(err, CheckName("imageSecret", "secret name", c.ImageSecret))
	}
	for i, mount := range c.Mounts {
		err = cmp.Or(err, checkAbsolute(item("mounts", i)+".source", mount.Source), checkAbsolute(item("mounts", i)+".target", mount.Target))
	}
	return err
}

func checkAbsolute(field, name string) error {
	if !path.IsAbs(name) || len(name) > maxPathBytes || strings.Contains(name+"/", "/../") || strings.ContainsRune(name, 0) {
		return refusal.Field(field, "%.80q must be an absolute path without \"..\"", name)
	}
	return nil
}
