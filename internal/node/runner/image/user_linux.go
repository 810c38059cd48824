package image

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/stint-scheduler/stint/internal/node/runner/idmap"
)

// mostTableBytes bounds what is read of an image's lists of users and groups.
const mostTableBytes = 1 << 20

// User is whom an image runs as, by the image's own numbers.
type User struct {
	Name   string   `json:"name"`
	UID    uint32   `json:"uid"`
	GID    uint32   `json:"gid"`
	Groups []uint32 `json:"groups,omitempty"`
}

// table returns the rows of /etc/passwd or /etc/group, each of at least four fields.
func (t *tree) table(name string) (rows [][]string) {
	path, err := securejoin.SecureJoin(t.root, name)
	if err != nil {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, mostTableBytes))
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) >= 4 {
			rows = append(rows, fields)
		}
	}
	return rows
}

// lookUp finds a name or a number in a table. A number need not be there.
func lookUp(rows [][]string, wanted string) (id uint32, row []string, ok bool) {
	if i := slices.IndexFunc(rows, func(row []string) bool { return row[0] == wanted || row[2] == wanted }); i >= 0 {
		row, wanted = rows[i], rows[i][2]
	}
	number, err := strconv.ParseUint(wanted, 10, 30)
	return uint32(number), row, err == nil
}

// findUser resolves an image's USER, such as "redis" or "1000:1000". One that
// the image does not list gets a line in /etc/passwd, which many programs need.
func (t *tree) findUser(stated string) (User, error) {
	name, group, _ := strings.Cut(stated, ":")
	if name == "" || name == "root" {
		name = "0"
	}
	uid, row, ok := lookUp(t.table("/etc/passwd"), name)
	if !ok {
		return User{}, fmt.Errorf("it runs as the user %.60q, which its /etc/passwd does not have", name)
	}
	user, groups := User{Name: "user", UID: uid}, t.table("/etc/group")
	if row != nil {
		user.Name, group = row[0], cmp.Or(group, row[3])
	} else if uid == 0 {
		user.Name = "root"
	}
	if user.GID, _, ok = lookUp(groups, cmp.Or(group, "0")); !ok && group != "root" {
		return User{}, fmt.Errorf("it runs as the group %.60q, which its /etc/group does not have", group)
	}
	for _, row := range groups {
		if gid, err := strconv.ParseUint(row[2], 10, 16); err == nil && slices.Contains(strings.Split(row[3], ","), user.Name) {
			user.Groups = append(user.Groups, uint32(gid))
		}
	}
	if row != nil {
		return user, nil
	}
	path, err := securejoin.SecureJoin(t.root, "/etc/passwd")
	if err == nil {
		err = t.makeDirs(filepath.Dir(path))
	}
	if err != nil {
		return User{}, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return User{}, err
	}
	_, err = fmt.Fprintf(file, "\n%s:x:%d:%d::/sandbox:/bin/sh\n", user.Name, user.UID, user.GID)
	return user, errors.Join(err, file.Chmod(0o644), file.Close())
}

// makeVolume makes the directory of a VOLUME, for the user, if the image lacks it.
func (t *tree) makeVolume(volume string, user User) error {
	path, err := securejoin.SecureJoin(t.root, volume)
	if _, absent := os.Lstat(path); err != nil || absent == nil {
		return err
	}
	if err := t.makeDirs(path); err != nil || os.Geteuid() != 0 {
		return err
	}
	return os.Lchown(path, int(user.UID), int(user.GID))
}

// shift gives each file the owner on the node that stands for its own.
func (t *tree) shift(ids idmap.Map) error {
	if ids.Block == 0 {
		return nil
	}
	shifted := map[uint64]bool{} // of the files that have several names
	return filepath.WalkDir(t.root, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err := cmp.Or(err, syscall.Lstat(path, &stat)); err != nil || shifted[stat.Ino] {
			return err
		}
		if stat.Nlink > 1 {
			shifted[stat.Ino] = true
		}
		uid, gid := ids.OnNode(stat.Uid, stat.Gid)
		return os.Lchown(path, uid, gid)
	})
}
