//go:build linux

package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"
	"time"

	"github.com/stint-scheduler/stint/examples"
	"github.com/stint-scheduler/stint/internal/cli"
	"github.com/stint-scheduler/stint/internal/compat/slurm"
)

const docDir = "usr/share/doc/stint/"

// copied lists the files that the package takes from the checkout as they are.
var copied = []struct {
	pattern, to string
	mode        fs.FileMode
}{
	{"packaging/debian/conffiles", "DEBIAN/", 0o644},
	{"packaging/debian/p*", "DEBIAN/", 0o755},
	{"packaging/debian/copyright", docDir, 0o644},
	{"packaging/debian/lintian-overrides", "usr/share/lintian/overrides/stint", 0o644},
	{"packaging/systemd/*.service", "lib/systemd/system/", 0o644},
	{"packaging/systemd/*.env", "etc/stint/", 0o600},
	{"packaging/systemd/stint.sysusers", "usr/lib/sysusers.d/stint.conf", 0o644},
	{"packaging/monitoring/alerts.yaml", docDir + "packaging/monitoring/", 0o644},
	{"packaging/monitoring/dashboard.json", docDir + "packaging/monitoring/", 0o644},
	{"README.md", docDir, 0o644},
	{"CHANGELOG.md", docDir, 0o644},
	{"docs/*.md", docDir + "docs/", 0o644},
	{"docs/*.png", docDir + "docs/", 0o644},
}

var maintainerForm = regexp.MustCompile(`^[^<>\n]+ <[^<>\s]+@[^<>\s]+>$`)

// debianVersion makes a pre-release, as in v1.2.0-rc.1, sort before its release.
func debianVersion(version string) string {
	return strings.ReplaceAll(strings.Replace(strings.TrimPrefix(version, "v"), "-", "~", 1), "-", ".")
}

func (r release) buildDeb(binary, architecture string) (string, error) {
	var t tree
	t.copy(os.DirFS(r.out), filepath.Base(binary), "usr/bin/stint", 0o755)
	// Not in /usr/bin, which may have Slurm's own while a site moves.
	for _, name := range slurm.Commands() {
		t.link("usr/lib/stint/slurm/"+name, "../../../bin/stint")
	}
	for _, c := range copied {
		t.copy(os.DirFS(r.source), c.pattern, c.to, c.mode)
	}
	t.copyAll(examples.Files, docDir+"examples/")
	t.add(docDir+noticesFile+".gz", 0o644, compress(r.notices))
	r.addHelp(&t)

	fields := map[string]any{
		"Version": debianVersion(r.version), "Architecture": architecture, "Maintainer": r.maintainer,
		"Commit": r.commit, "Date": r.committed.Format(time.RFC1123Z),
	}
	fill := func(name string) []byte {
		var text bytes.Buffer
		form, err := template.ParseFiles(filepath.Join(r.source, "packaging", "debian", name))
		if t.note(err); err == nil {
			t.note(form.Execute(&text, fields))
		}
		return text.Bytes()
	}
	t.add(docDir+"changelog.gz", 0o644, compress(fill("changelog")))
	sums, kibibytes := t.inventory()
	fields["Kibibytes"] = kibibytes
	t.add("DEBIAN/md5sums", 0o644, sums)
	t.add("DEBIAN/control", 0o644, fill("control"))

	root, err := os.MkdirTemp("", "stint-deb")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(root)
	if err := t.write(root, r.committed); err != nil {
		return "", err
	}
	deb := filepath.Join(r.out, fmt.Sprintf("stint_%s_%s.deb", debianVersion(r.version), architecture))
	_, err = r.run([]string{fmt.Sprint("SOURCE_DATE_EPOCH=", r.committed.Unix())}, "dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", root, deb)
	return deb, err
}

// addHelp adds what is made from the commands themselves.
func (r release) addHelp(t *tree) {
	root := cli.Commands()
	for name, page := range manPages(root, r.stamp) {
		t.add("usr/share/man/man1/"+name+".1.gz", 0o644, compress(page))
	}
	var bash, zsh, fish bytes.Buffer
	t.note(errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true)))
	t.add("usr/share/bash-completion/completions/stint", 0o644, bash.Bytes())
	t.add("usr/share/zsh/vendor-completions/_stint", 0o644, zsh.Bytes())
	t.add("usr/share/fish/vendor_completions.d/stint.fish", 0o644, fish.Bytes())
}

func compress(content []byte) []byte {
	// Neither a valid level nor a buffer can fail.
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestCompression)
	_, _ = w.Write(content)
	_ = w.Close()
	return out.Bytes()
}
