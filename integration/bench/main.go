// Command bench measures sighost beside its peers, and prints the figures as Markdown.
//
// It also plays the parts that need a program of their own, such as a publisher: each is this binary,
// run again with the name of a role. It reads /proc, so it works on Linux only.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/sighost/sighost/sdk/x/wire"
)

// options are the command line.
type options struct {
	root     string
	step     time.Duration
	wall     time.Duration
	rate     float64
	rounds   int
	readings int64
	// bin holds the product's binaries, and release those of an earlier one, if any.
	bin, release string
	verbose      bool
}

func (o options) binary(name string) string { return filepath.Join(o.bin, name) }

// tool returns the path of something that `make bench` has installed.
func (o options) tool(name string) string { return filepath.Join(o.root, "bin", name) }

// source returns the path of one of the benchmark's own files.
func (o options) source(name string) string {
	return filepath.Join(o.root, "integration", "bench", name)
}

func main() {
	var err error
	switch {
	case os.Getenv(wire.Handshake.MagicCookieKey) != "":
		playModule()
	case len(os.Args) == 3 && roles[os.Args[1]] != nil:
		var p part
		err = json.Unmarshal([]byte(os.Args[2]), &p)
		if err == nil {
			err = roles[os.Args[1]](p)
		}
	default:
		err = run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var o options
	only := regexp.MustCompile("")
	flag.TextVar(only, "only", only, "run what matches `REGEX`, of the names SECTION/CASE/SYSTEM")
	list := flag.Bool("list", false, "print those names, and run nothing")
	flag.DurationVar(&o.step, "step", 300*time.Millisecond, "how long each rate is offered")
	flag.DurationVar(&o.wall, "wall", 0, "also keep the console's wall under load for this long, such as 1h")
	flag.IntVar(&o.rounds, "rounds", 3, "how often the headline cases are measured")
	flag.Int64Var(&o.readings, "readings", 2_000_000, "how many readings the file has")
	flag.StringVar(&o.bin, "bin", "", "measure the binaries in `DIR`; a case that embeds the host takes only the modules from there")
	flag.StringVar(&o.release, "release", "", "measure the cost of the commit beside the binaries of a release, in `DIR`")
	flag.Float64Var(&o.rate, "rate", 0, "do not search: hold `N` signals a second for one step, and name the processes to profile")
	flag.BoolVar(&o.verbose, "v", false, "tell of each step")
	docs := flag.Bool("docs", false, "write the figures to docs/performance.md and its chart; with -only, the others stay")
	flag.StringVar(&o.root, "root", ".", "the checkout's `DIR`, with its binaries built")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; select cases with -only", flag.Arg(0))
	}
	if o.step <= 0 || o.rate < 0 || o.rounds <= 0 || o.readings <= 0 {
		return errors.New("-step, -rate, -rounds and -readings must be above 0")
	}
	if o.rate > 0 && *docs {
		return errors.New("the figures of a held -rate are not peaks, so -docs cannot take them")
	}
	o.root, err = filepath.Abs(o.root)
	if err != nil {
		return err
	}
	o.bin, err = filepath.Abs(cmp.Or(o.bin, o.tool("")))
	if err != nil {
		return err
	}
	chosen := selectCases(o, only)
	if len(chosen) == 0 {
		return fmt.Errorf("no case matches %q; -list shows them", only)
	}
	if *list {
		for _, c := range chosen {
			fmt.Println(c.key)
		}
		return nil
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A reader that goes away must not leave processes behind.
	r := &runner{options: o, ctx: ctx, began: time.Now()}
	if *docs {
		r.page, err = openPage(o, only.String())
		if err != nil {
			return err
		}
	}
	err = r.run(chosen)
	if o.rate == 0 {
		writeReport(os.Stdout, describeMachine(o), r.results, false)
	}
	return errors.Join(err, r.results.failures())
}
