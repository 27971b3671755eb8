// Package sandbox confines a module's process with Landlock and seccomp, as far as the kernel can.
//
// Go cannot run code between a fork and its exec. So the host runs its own executable again, and this
// package's init confines that process and then replaces it with the module.
package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Policy is what a confined process may use, besides the system's programs, libraries and certificates.
type Policy struct {
	// Paths are files and folders that it may read and write. One that does not exist is left out.
	Paths []string
	// ClosedPort, if above 0, is a TCP port that it cannot connect to, on any machine.
	ClosedPort int
	// NoTCP closes every port.
	NoTCP bool
	// NoNamespace is for a process that must see all user ids as they are. It gets no /dev/shm of its own.
	NoNamespace bool
}

// Equal reports whether two policies allow the same. Nil stands for no sandbox.
func (p *Policy) Equal(other *Policy) bool {
	if p == nil || other == nil {
		return p == other
	}
	return slices.Equal(p.Paths, other.Paths) && p.ClosedPort == other.ClosedPort && p.NoTCP == other.NoTCP &&
		p.NoNamespace == other.NoNamespace
}

// CheckHides returns an error if the policy would open one of the paths.
func (p *Policy) CheckHides(private []string) error {
	for _, open := range slices.Concat(p.Paths, systemPaths()) {
		for _, path := range private {
			if contains(realPath(open), realPath(path)) {
				return fmt.Errorf("its sandbox would open %s, and with it %s, which it must not reach; move one of them, or allow a narrower path", open, path)
			}
		}
	}
	return nil
}

func contains(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// realPath resolves the links in as much of a path as exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // It fails only without a working directory.
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return resolved
	}
	if filepath.Dir(path) == path {
		return path
	}
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}

// systemPaths may be read and run. They name parts of /usr and /etc, since projects and private keys
// live in the rest.
func systemPaths() []string {
	paths := strings.Fields(`
		/bin /sbin /lib /lib32 /lib64 /nix/store
		/usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/share
		/usr/local/bin /usr/local/sbin /usr/local/lib /usr/local/libexec /usr/local/share
		/etc/ld.so.cache /etc/localtime /etc/mime.types /etc/passwd /etc/group
		/etc/resolv.conf /etc/hosts /etc/nsswitch.conf /etc/gai.conf /etc/services /etc/protocols
		/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/pki/tls/certs /etc/pki/ca-trust
		/dev/zero /dev/random /dev/urandom /proc/cpuinfo /proc/meminfo /sys/devices/system/cpu`)
	for _, variable := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR"} {
		paths = append(paths, filepath.SplitList(os.Getenv(variable))...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}
