package mesos

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
)

const containerSandbox = "/sandbox"

// setContainer gives a job its image, if there is one, and its volumes.
func (d *draft) setContainer(c *schema.ContainerInfo, t *task) error {
	c = cmp.Or(c, &schema.ContainerInfo{})
	if err := cmp.Or(checkContainer(c), d.setImage(c)); err != nil {
		return err
	}
	if d.Image != "" {
		d.Env["MESOS_SANDBOX"], d.Env["MESOS_DIRECTORY"] = containerSandbox, containerSandbox
	}
	others := slices.Clone(c.Volumes)
	for _, l := range t.held() {
		if !l.isVolume() {
			continue
		}
		if l.mount == nil || l.mount.Mode != "RW" {
			return fmt.Errorf("volume %.200s needs a container_path, and the mode RW", l.volume.ID)
		}
		at := l.mount.ContainerPath
		// A volume is shown elsewhere in an image by naming its place in the sandbox.
		if i := slices.IndexFunc(others, func(v schema.Volume) bool { return v.HostPath == at && d.Image != "" }); i >= 0 {
			at, others = others[i].ContainerPath, slices.Delete(others, i, i+1)
		}
		if err := d.addVolume(volumeName(t.Node, l.volume.ID), at); err != nil {
			return err
		}
	}
	for _, v := range others {
		source := cmp.Or(v.Source, &schema.VolumeSource{HostPath: &schema.HostPath{Path: v.HostPath}})
		switch {
		case source.Secret != nil && source.Secret.Reference != nil && source.Secret.Reference.Key == "" && filepath.IsLocal(v.ContainerPath):
			d.Secrets = append(d.Secrets, &stintv1.SecretUse{Name: source.Secret.Reference.Name, Path: v.ContainerPath})
		case source.HostPath != nil && path.IsAbs(source.HostPath.Path) && v.Image == nil && d.Image != "":
			d.Mounts = append(d.Mounts, &stintv1.Mount{Source: source.HostPath.Path, Target: inContainer(v.ContainerPath), Writable: v.Mode == "RW"})
		default:
			return fmt.Errorf("the volume at %.200q is not supported; Stint has paths of the host in an image, named secrets in the sandbox, and persistent volumes", v.ContainerPath)
		}
	}
	return nil
}

func inContainer(at string) string {
	if path.IsAbs(at) {
		return at
	}
	return path.Join(containerSandbox, at)
}

func (d *draft) addVolume(from, at string) error {
	use := &stintv1.VolumeUse{Name: fmt.Sprint("v", len(d.Volumes)), From: from}
	switch {
	case d.Image != "":
		use.Path = inContainer(at)
	case filepath.IsLocal(at):
		at = "./" + path.Clean(at)
		d.prologue += fmt.Sprintf(`mkdir -p %s && ln -s "$%s" %s || exit; `, quote("./"+path.Dir(at)), job.Volume{Name: use.GetName()}.Variable(), quote(at))
	default:
		return fmt.Errorf("without an image, the container_path %.200q must lie within the sandbox", at)
	}
	d.Volumes = append(d.Volumes, use)
	return nil
}

func checkContainer(c *schema.ContainerInfo) error {
	docker := cmp.Or(c.Docker, &schema.DockerInfo{})
	switch {
	case c.LinuxInfo != nil || c.RlimitInfo != nil || c.TtyInfo != nil || docker.Privileged:
		return errors.New("linux_info, rlimit_info, tty_info and privileged are not supported; leave them out")
	case c.Hostname != "" || docker.Network != "" && docker.Network != "HOST" || len(docker.PortMappings) > 0 ||
		slices.ContainsFunc(c.NetworkInfos, func(n schema.NetworkInfo) bool { return n.Name != "" || len(n.PortMappings) > 0 }):
		return errors.New("containers share their node's network and host name; use the network HOST, and listen on ports from the offer")
	}
	return nil
}

func (d *draft) setImage(c *schema.ContainerInfo) error {
	switch {
	case c.Type == "DOCKER" && c.Docker == nil:
		return errors.New("a container of type DOCKER needs its DockerInfo")
	case c.Type == "DOCKER":
		d.Image, d.docker = c.Docker.Image, true
		for _, p := range c.Docker.Parameters {
			if p.Key == "entrypoint" && p.Value != nil {
				d.entrypoint = *p.Value
			} else if p.Key != "label" {
				return fmt.Errorf("the Docker parameter %.80q is not supported; only entrypoint and label are", p.Key)
			}
		}
	case c.Mesos != nil && c.Mesos.Image != nil:
		image := c.Mesos.Image.Docker
		if c.Mesos.Image.Type != "DOCKER" || image == nil || image.Credential != nil || image.Config != nil && image.Config.Reference == nil {
			return errors.New("only images of type DOCKER are supported, with a config that names a secret which holds user:password")
		}
		if d.Image = image.Name; image.Config != nil {
			d.ImageSecret = image.Config.Reference.Name
		}
	}
	return nil
}
