package deploy_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

const (
	versionMark = "\nversion of acme: "
	acmeStatus  = "serving vault from broker.example"
)

// ownVersion reads what site.release has appended to the program. The test binary itself is version 0.
func ownVersion() string {
	file, err := os.Open(self)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	_, _ = file.Seek(-64, io.SeekEnd)
	tail, _ := io.ReadAll(file)
	if _, version, found := bytes.Cut(tail, []byte(versionMark)); found {
		return string(version)
	}
	return "0"
}

// acme is a vendor's module. The words in its version change what it does.
type acme struct {
	*module.Module
	version                 string
	greeting, licence, data string
}

func serveAcme() {
	a := &acme{version: ownVersion(), greeting: "hello"}
	info := module.Info{Name: "acme", Version: a.version, KeepsFiles: true, Role: access.Admin}
	if name, renamed := strings.CutPrefix(a.version, "named "); renamed {
		info.Name = name
	}
	a.Module = module.New(info)
	module.Setting(a.Module, &a.greeting, "greeting", "What it says")
	module.Setting(a.Module, &a.data, "data", "A file or folder", module.Path)
	if strings.Contains(a.version, "licensed") {
		module.Setting(a.Module, &a.licence, "licence", "The key that came with it", module.Secret, module.Required)
	}
	a.OnStart(a.start)
	a.Status(func() string { return acmeStatus })
	a.HandleFunc("GET /"+info.Name+"/hello", access.Read, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, a.greeting, " from ", a.version)
	})
	a.HandleFunc("GET /"+info.Name+"/try", access.Read, a.try)
	a.HandleFunc("GET /"+info.Name+"/operator", access.Operator, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, access.CallerOf(r.Context()).Name)
	})
	a.Capsule(capsule.Type{
		Name: info.Name + "_stamp", Inputs: []string{capsule.Default}, Outputs: []string{capsule.Default},
		Check: func(capsule.Properties) error {
			if strings.Contains(a.version, "picky") {
				return errors.New("will not do")
			}
			return nil
		},
		New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
			return capsule.HandlerFunc(func(_ string, v value.Value) { ctx.Output(capsule.Default).Emit(v) }), nil
		},
	})
	a.Serve()
}

// start takes a lock, and so fails if two versions ever run together.
func (a *acme) start(context.Context) error {
	lock, err := syscall.Open(filepath.Join(a.StateDir(), "lock"), syscall.O_CREAT|syscall.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if err := syscall.Flock(lock, syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("another process has the lock: %w", err)
	}
	if strings.Contains(a.version, "broken") || a.greeting == "refuse" {
		return errors.New("the flux capacitor is missing")
	}
	return nil
}
