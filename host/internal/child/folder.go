package child

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/sighost/sighost/sdk/x/gateway"
)

// maxTempDir leaves room for a private folder and a socket's name, within the 104 bytes that macOS
// allows a socket's path.
const maxTempDir = 64

// TempDir returns where the private folders are made: in TMPDIR, unless that is too long to hold sockets.
func TempDir() string {
	given, _ := filepath.Abs(os.TempDir()) // It fails only without a working directory.
	if len(given) <= maxTempDir {
		return given
	}
	const mayWrite = 2
	for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		if syscall.Access(dir, mayWrite) == nil {
			return dir
		}
	}
	return given
}

// tempError blames the temporary folder, not a file in it that the operator has never heard of.
func tempError(what string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot %s in the temporary folder %s: %w; set TMPDIR to another", what, os.TempDir(), err)
}

// Socket returns the path of a socket in the process's private folder.
func (c *Child) Socket(name string) string { return filepath.Join(c.dir, name) }

// HasSocket reports whether a socket is there. A cleaner of temporary files may have taken it.
func (c *Child) HasSocket(name string) bool {
	_, err := os.Lstat(c.Socket(name))
	return err == nil
}

// Listen makes a socket in the private folder, which only the process's group may use.
func (c *Child) Listen(name string) (net.Listener, error) {
	listener, err := gateway.ListenForGroup(c.Socket(name), func(group int) bool { return group == c.pid })
	if err != nil {
		return nil, tempError("make a socket", err)
	}
	return listener, nil
}

// NameGateway tells the process which process group may use the sockets of its routes. It uses a link
// because that never waits for the process, and never writes through whatever the process put there.
func (c *Child) NameGateway(group int) error {
	link := filepath.Join(c.dir, gateway.GroupLink)
	err := os.Symlink(strconv.Itoa(group), link+".new")
	if err == nil {
		err = os.Rename(link+".new", link)
	}
	if err != nil {
		return tempError("make a link", err)
	}
	return nil
}
