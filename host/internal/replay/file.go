package replay

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/projecttest"
	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/envelope"
	"github.com/sighost/sighost/sdk/x/flow"
)

// maxStepBack is how far the times of a file may go back, as they do when a host's clock is corrected.
// A file in which they go further is not in the order of t.
const maxStepBack = time.Minute

// File is a replay of what `sigctl history --by t --format json` has printed.
type File struct {
	Project *project.Loaded
	// BuiltIn are the capsule types that run as they are.
	BuiltIn []capsule.Type
	// Watch has patterns of the outputs to print. Without any, those are all that the file does not have,
	// of the services that it has.
	Watch []string
	// Out gets the outputs' lines, and Failures a line for each instance that could not use some signals.
	Out, Failures io.Writer
}

// Run reads the text twice, since an output that is anywhere in it emits nothing of its own from the
// start. A text that cannot seek is copied to a temporary file.
func (f File) Run(ctx context.Context, recording io.Reader) error {
	patterns, err := f.parseWatch()
	if err != nil {
		return err
	}
	first, again, closeCopy, err := twice(recording)
	if err != nil {
		return err
	}
	defer closeCopy()
	recorded, err := f.survey(ctx, first)
	if err != nil {
		return err
	}
	watched := f.watched(patterns, recorded)
	if len(watched) == 0 {
		return errors.New("the file has every output of its services, so none is left to work out; give it only their sources")
	}

	out := &printer{out: f.Out}
	replay := &projecttest.Replay{
		Plans: f.plansFor(slices.Concat(recorded, watched)), BuiltIn: f.BuiltIn,
		Recorded: recorded, Watchers: map[terminal.Ref]func(value.Signal){},
	}
	for _, ref := range watched {
		replay.Watchers[ref] = out.of(ref)
	}
	second, err := again()
	if err != nil {
		return err
	}
	r := newReader(decoded(second), func(name string) (int, error) {
		ref, _ := terminal.Parse(name)
		output := slices.Index(recorded, ref)
		if output < 0 {
			return 0, errors.New("the file has changed while it was read")
		}
		return output, nil
	})
	err = play(ctx, r, replay, func([]flow.Cue) error { return out.failure() })
	if err == nil {
		f.reportFailures(replay.Failures())
	}
	replay.Stop()
	return cmp.Or(err, out.flush())
}

// twice returns a text for a first reading, and what gives it again after that.
func twice(r io.Reader) (first io.Reader, again func() (io.Reader, error), closeCopy func(), err error) {
	rewind := func(file io.ReadSeeker, to int64) func() (io.Reader, error) {
		return func() (io.Reader, error) {
			_, err := file.Seek(to, io.SeekStart)
			return file, err
		}
	}
	if file, seeks := r.(io.ReadSeeker); seeks {
		start, err := file.Seek(0, io.SeekCurrent)
		if err == nil {
			return file, rewind(file, start), func() {}, nil
		}
	}
	copied, err := os.CreateTemp("", "sighost-replay-")
	if err != nil {
		return nil, nil, nil, fmt.Errorf("a pipe needs a temporary file: %w", err)
	}
	_ = os.Remove(copied.Name()) // It lasts while it is open.
	return io.TeeReader(r, copied), rewind(copied, 0), func() { copied.Close() }, nil
}

func decoded(r io.Reader) io.Reader { return text.NewReader(bufio.NewReaderSize(r, blockBytes)) }

// survey returns the outputs that a text has, and refuses most of what is wrong with it.
func (f File) survey(ctx context.Context, recording io.Reader) ([]terminal.Ref, error) {
	var recorded []terminal.Ref
	r := newReader(decoded(recording), func(name string) (int, error) {
		ref, err := f.output(name)
		if err == nil && !slices.Contains(recorded, ref) {
			recorded = append(recorded, ref)
		}
		return 0, err
	})
	r.skim = true
	done := make(chan error, 1)
	go func() { done <- checkOrder(ctx, r) }() // The read of a pipe cannot be interrupted.
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-done:
		if err == nil && len(recorded) == 0 {
			err = errEmpty
		}
		return recorded, err
	}
}

func checkOrder(ctx context.Context, r *reader) error {
	var c flow.Cue
	var latest int64
	for ctx.Err() == nil {
		_, err := r.next(&c)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if back := time.Duration(latest - c.Time); back > maxStepBack && c.Lost == 0 {
			return r.refuse(fmt.Errorf("its t is %v before that of an earlier line; `sigctl history` keeps the order of t with --by t", back))
		}
		latest = max(latest, c.Time)
	}
	return context.Cause(ctx)
}

func (f File) output(name string) (terminal.Ref, error) {
	ref, err := terminal.Parse(name)
	if err != nil {
		return ref, err
	}
	plan, err := f.Project.Plan(ref.Service)
	if err != nil {
		return ref, err
	}
	_, err = plan.Resolve(ref.With(terminal.Out))
	return ref, err
}

// parseWatch takes an instance without a terminal for all of its outputs, as `sigctl tail` does.
func (f File) parseWatch() (terminal.Patterns, error) {
	var all terminal.Patterns
	for _, given := range f.Watch {
		whole := given
		if strings.Count(given, "/") == 1 {
			whole += "/*"
		}
		pattern, err := terminal.ParsePatterns([]string{whole})
		if err == nil && !slices.ContainsFunc(outputsOf(f.Project.Services()...), pattern.Match) {
			err = errors.New("the project has no such output")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot watch %.200q: %w", given, err)
		}
		all = append(all, pattern...)
	}
	return all, nil
}

func (f File) watched(patterns terminal.Patterns, recorded []terminal.Ref) []terminal.Ref {
	return slices.DeleteFunc(outputsOf(f.Project.Services()...), func(ref terminal.Ref) bool {
		if len(patterns) > 0 {
			return !patterns.Match(ref)
		}
		inService := func(other terminal.Ref) bool { return other.Service == ref.Service }
		return slices.Contains(recorded, ref) || !slices.ContainsFunc(recorded, inService)
	})
}

func outputsOf(plans ...*project.Plan) (outputs []terminal.Ref) {
	for _, plan := range plans {
		for _, instance := range plan.Instances {
			for _, name := range instance.Type.Outputs {
				outputs = append(outputs, terminal.Ref{Service: plan.Name, Instance: instance.Name, Terminal: name})
			}
		}
	}
	return outputs
}

// plansFor returns the services of the outputs, and those that they import from, also at second hand.
func (f File) plansFor(outputs []terminal.Ref) []*project.Plan {
	all, needed := f.Project.Services(), map[string]bool{}
	for len(outputs) > 0 {
		service := outputs[0].Service
		outputs = outputs[1:]
		if needed[service] {
			continue
		}
		needed[service] = true
		plan, _ := f.Project.Plan(service) // The output is one of the project's.
		for _, instance := range plan.Instances {
			if pattern, isImport := capsules.ImportOf(instance.Type, instance.Properties); isImport {
				imported := slices.DeleteFunc(outputsOf(all...), func(ref terminal.Ref) bool { return !terminal.Patterns{pattern}.Match(ref) })
				outputs = append(outputs, imported...)
			}
		}
	}
	return slices.DeleteFunc(all, func(plan *project.Plan) bool { return !needed[plan.Name] })
}

func (f File) reportFailures(all map[string]flow.Failures) {
	for _, instance := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintln(f.Failures, text.Printable(describeFailures(instance, all[instance])))
	}
}

func describeFailures(instance string, f flow.Failures) string {
	return fmt.Sprintf("%s could not use %d of its signals, the last at %s: %s", instance, f.Count, f.Time.UTC().Format(time.RFC3339), f.Reason)
}

// printer writes signals and gaps as the history does.
type printer struct {
	out    io.Writer
	buffer []byte

	mu  sync.Mutex // The services' goroutine prints, and another looks for a failure.
	err error
}

func (p *printer) of(ref terminal.Ref) func(value.Signal) {
	start := append(value.String(ref.String()).AppendJSON([]byte(`{"terminal":`)), ',')
	return func(s value.Signal) {
		p.buffer = append(p.buffer, start...)
		if s.Lost > 0 {
			p.buffer = appendGap(p.buffer, s)
		} else {
			p.buffer = envelope.Append(p.buffer, s.Time, s.At, s.Value)
		}
		p.buffer = append(p.buffer, "}\n"...)
		if len(p.buffer) >= blockBytes {
			_ = p.flush() // The replay asks for it after each block.
		}
	}
}

func appendGap(line []byte, s value.Signal) []byte {
	line = fmt.Appendf(line, `"gap":"lost","count":%d`, s.Lost)
	if s.Inexact {
		line = append(line, `,"exact":false`...)
	}
	return fmt.Appendf(line, `,"from":%d,"to":%[1]d`, s.Time/milli)
}

func (p *printer) flush() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil {
		_, p.err = p.out.Write(p.buffer)
	}
	p.buffer = p.buffer[:0]
	return p.err
}

func (p *printer) failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}
