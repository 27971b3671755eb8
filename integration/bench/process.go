package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"
)

// process is a child of the benchmark. If it could not be started, await says so.
type process struct {
	ctx   context.Context
	name  string
	pid   int
	err   error
	input io.WriteCloser
	lines chan string // its latest output; closed at the end
	// kill ends it and its descendants, and waits for it.
	kill func()
}

// launch starts a process that the stage ends, with all its descendants.
func (s *stage) launch(command *exec.Cmd) *process {
	p := &process{ctx: s.ctx, name: filepath.Base(command.Path), lines: make(chan string, 256)}
	output, sink, err := os.Pipe()
	p.err = err
	if err != nil {
		return p
	}
	defer sink.Close()
	go p.collect(output)
	command.Stderr = sink
	if command.Stdout == nil {
		command.Stdout = sink
	}
	command.Env = append(os.Environ(), "TMPDIR="+s.dir)
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	p.err = err
	if err != nil {
		return p
	}
	p.pid, p.input = command.Process.Pid, input
	p.kill = sync.OnceFunc(func() {
		for _, pid := range family(p.pid) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		_ = command.Wait() // It was killed.
	})
	s.onClose(p.kill)
	return p
}

// collect never makes the process wait: it forgets the oldest line instead.
func (p *process) collect(output io.ReadCloser) {
	defer close(p.lines)
	defer output.Close()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if len(p.lines) == cap(p.lines) {
			select {
			case <-p.lines:
			default:
			}
		}
		p.lines <- lines.Text()
	}
}

var errSilent = errors.New("did not say")

// await reads on to a line that matches, and returns the pattern's last group.
func (p *process) await(pattern string, limit time.Duration) (string, error) {
	if p.err != nil {
		return "", p.err
	}
	wanted, timeout, last := regexp.MustCompile(pattern), time.After(limit), ""
	for {
		select {
		case line, open := <-p.lines:
			if !open {
				return "", fmt.Errorf("%s exited: %s", p.name, last)
			}
			if match := wanted.FindStringSubmatch(line); match != nil {
				return match[len(match)-1], nil
			}
			last = line
		case <-timeout:
			return "", fmt.Errorf("%s %w %q within %v; its last line: %s", p.name, errSilent, pattern, limit, last)
		case <-p.ctx.Done():
			return "", p.ctx.Err()
		}
	}
}

// address waits until the process is ready, and returns its HOST:PORT. Roles word it as sighost does.
func (p *process) address() (string, error) { return p.await(`ready.*url=\w+://([\d.:]+)`, patience) }
