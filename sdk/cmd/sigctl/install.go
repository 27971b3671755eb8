package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/base/durable"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/wire"
)

// modulesDir is the folder modules.d, beside a host's config file.
type modulesDir string

func addConfigFlag(command *cobra.Command) *string {
	return command.Flags().String("config", os.Getenv("SIGHOST_CONFIG"), "the host's config `FILE`; also SIGHOST_CONFIG")
}

func findModulesDir(configFile string) (modulesDir, error) {
	if configFile == "" {
		return "", usageError("name the host's config file with --config")
	}
	info, err := os.Stat(configFile)
	if err != nil || info.IsDir() {
		return "", usageError("--config %s is not a file; for a host that has none yet, one that holds {} will do", configFile)
	}
	return modulesDir(filepath.Join(filepath.Dir(configFile), "modules.d")), nil
}

func binaryName(module string) string { return "sig-" + strings.ReplaceAll(module, "_", "-") }

func (d modulesDir) binary(module string) string { return filepath.Join(string(d), binaryName(module)) }
func (d modulesDir) entry(module string) string  { return filepath.Join(string(d), module+".json") }

func newInstall() *cobra.Command {
	command := &cobra.Command{
		Use: "install BINARY", Short: "Copy a module into modules.d beside the config file, pinned and sandboxed",
		Long: "Copy a module into modules.d beside the config file, and write its entry there, pinned and sandboxed.\n" +
			"Installing a new version keeps the rest of the entry. It needs no running host: `sigctl apply` takes it into use.",
		Example: "  sigctl modules install ./sig-acme --config /etc/sighost/sighost.json --set licence=@acme.key",
		Args:    cobra.ExactArgs(1),
	}
	configFile := addConfigFlag(command)
	settings := command.Flags().StringArray("set", nil, "a setting for the entry, `KEY=VALUE`; repeatable")
	command.RunE = func(_ *cobra.Command, args []string) error {
		dir, err := findModulesDir(*configFile)
		if err != nil {
			return err
		}
		return dir.install(args[0], *settings)
	}
	return command
}

func (d modulesDir) install(source string, settings []string) error {
	program, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	syscall.Umask(0o022) // The host may run as another user.
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return err
	}
	// The copy is what is asked, pinned and kept, so the source cannot change between the three.
	unnamed := d.binary(strconv.Itoa(os.Getpid()))
	staged := durable.Staged(unnamed)
	defer os.Remove(staged)
	if err := durable.Stage(unnamed, program, 0o755, ""); err != nil {
		return err
	}
	description, err := describeModule(staged, source)
	if err != nil {
		return err
	}
	name := description.GetName()
	entry, err := readEntry(d.entry(name))
	if err != nil {
		return err
	}
	if err := entry.set(settings, description); err != nil {
		return err
	}
	sum := sha256.Sum256(program)
	entry["name"], entry["path"], entry["sha256"] = name, binaryName(name), hex.EncodeToString(sum[:])
	stagedEntry := durable.Staged(d.entry(name))
	defer os.Remove(stagedEntry)
	if err := durable.Stage(d.entry(name), entry.encode(), 0o644, d.entry(name)); err != nil {
		return err
	}
	if err := os.Rename(staged, d.binary(name)); err != nil {
		return err
	}
	if err := os.Rename(stagedEntry, d.entry(name)); err != nil {
		return err
	}
	if err := durable.SyncFolder(string(d)); err != nil {
		return err
	}
	for _, line := range entry.advise(description, d.entry(name)) {
		fmt.Println(printable(line))
	}
	return nil
}

// describeModule has sighost ask the binary, inside a sandbox. Errors call it by its source's path.
func describeModule(binary, source string) (*pb.Description, error) {
	binary = absolute(binary)
	var output bytes.Buffer
	said, err := runSighost("runs a module in a sandbox", &output, "--describe", binary)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), binary, source))
	}
	if said != "" {
		fmt.Fprintln(os.Stderr, "sigctl:", printableLines(strings.ReplaceAll(said, binary, source)))
	}
	description := new(pb.Description)
	return description, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(output.Bytes(), description)
}

func newUninstall() *cobra.Command {
	command := &cobra.Command{
		Use: "uninstall MODULE", Short: "Remove a module's entry and binary from modules.d; its state folder stays", Args: cobra.ExactArgs(1),
	}
	configFile := addConfigFlag(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		dir, err := findModulesDir(*configFile)
		if err != nil {
			return err
		}
		return dir.uninstall(args[0])
	}
	return command
}

func (d modulesDir) uninstall(name string) error {
	if !wire.ValidName(name) {
		return usageError("the name %.80q is not %s", name, wire.NameRule)
	}
	// The entry goes first: a binary without one does no harm.
	err := os.Remove(d.entry(name))
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.NotFound, "%s is not installed: there is no %s", name, d.entry(name))
	}
	if err != nil {
		return err
	}
	err = os.Remove(d.binary(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fmt.Printf("Uninstalled %s. To stop it: sigctl apply\n", name)
	return nil
}
