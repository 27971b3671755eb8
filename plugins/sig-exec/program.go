package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sighost/sighost/sdk/value"
)

const (
	// watchInterval is how often a program with unread input is looked at.
	watchInterval = 50 * time.Millisecond
	// lingerTime is how long a source has between SIGTERM and SIGKILL, and how long the pipes of a
	// program that has ended are read while a process that it left behind holds them open.
	lingerTime  = 300 * time.Millisecond
	maxLogBytes = 16 << 10
)

// program is one run of an instance's command.
type program struct {
	*instance
	command               *exec.Cmd
	stdin, stdout, stderr pipe

	answer   value.Batch // scratch for the reader
	printed  atomic.Bool // since the writer last looked
	emitting atomic.Bool // its output waits for the service, so it is not to blame for its pace
	exited   chan struct{}

	// Each is set by one goroutine, and read once that has ended.
	exitErr   error
	hung      bool
	asked     bool // to end, by the end of its input
	signalled bool // asked by SIGTERM, since it is a source
	lastWords string
}

type pipe struct{ read, write *os.File }

func (p *pipe) open() (err error) {
	p.read, p.write, err = os.Pipe()
	return err
}

func (p *pipe) close() {
	p.read.Close()
	p.write.Close()
}

// runOnce runs the program to its end. It has finished if it was asked to, and did all its work.
func (in *instance) runOnce(life context.Context) (finished bool, failure error) {
	p := &program{instance: in, exited: make(chan struct{})}
	defer p.stdin.close()
	defer p.stdout.close()
	defer p.stderr.close()
	err := p.start(life)
	if err != nil {
		return false, fmt.Errorf("the program cannot be started: %w", err)
	}

	var workers sync.WaitGroup
	workers.Go(p.writeInput)
	workers.Go(p.readOutput)
	workers.Go(p.logErrors)
	p.exitErr = p.command.Wait()
	close(p.exited)
	_ = p.stderr.read.SetReadDeadline(time.Now().Add(lingerTime))
	_ = p.stdout.read.SetReadDeadline(time.Now()) // The reader then takes what is there.
	workers.Wait()
	in.input.record(0, bytesIn(p.stdin.read))
	return p.outcome()
}

func (p *program) start(life context.Context) error {
	err := errors.Join(p.stdin.open(), p.stdout.open(), p.stderr.open())
	if err != nil {
		return err
	}
	p.command = exec.CommandContext(life, p.path)
	p.command.Env = p.environment
	p.command.Stdin, p.command.Stdout, p.command.Stderr = p.stdin.read, p.stdout.write, p.stderr.write
	p.command.Cancel = func() error {
		p.signal(syscall.SIGKILL)
		return nil
	}
	err = p.command.Start()
	p.stdout.write.Close()
	p.stderr.write.Close()
	return err
}

// signal also reaches what the program has started. It cannot have a process group of its own: it
// must end with the module's.
func (p *program) signal(signal syscall.Signal) {
	select {
	case <-p.exited:
		return
	default:
	}
	others := descendants(p.command.Process.Pid)
	_ = p.command.Process.Signal(signal) // It may have ended since, like any of the others.
	for _, pid := range others {
		_ = syscall.Kill(pid, signal)
	}
}

func (p *program) outcome() (finished bool, failure error) {
	switch {
	case p.hung && p.paired:
		failure = fmt.Errorf("the program left %d lines unanswered, and was killed; with paired it must print and flush one line for each, within timeout_ms", p.causes.count())
	case p.hung:
		failure = fmt.Errorf("the program left its input unread for %v, and was killed; if it needs longer, raise timeout_ms", p.timeout)
	case p.signalled:
		return true, nil
	case p.exitErr != nil:
		failure = fmt.Errorf("the program ended (%w)", p.exitErr)
	default:
		return p.asked && bytesIn(p.stdin.read) == 0, nil
	}
	if p.lastWords != "" {
		failure = fmt.Errorf("%w; it last wrote: %s", failure, p.lastWords)
	}
	return false, failure
}

// writeInput feeds the program, and watches that it reads.
func (p *program) writeInput() {
	alive := time.Now() // when it last showed that it is
	unanswered := 0
	for {
		data, draining, fed := p.input.unwritten()
		written := 0
		if len(data) > 0 {
			_ = p.stdin.write.SetWriteDeadline(time.Now().Add(watchInterval))
			written, _ = p.stdin.write.Write(data) // We hold the other end, so it can only time out.
		}
		unread := bytesIn(p.stdin.read)
		hasRead := p.input.record(written, unread)
		hasPrinted := p.printed.Swap(false)
		keepsUp := hasRead || unread <= written
		if p.paired {
			keepsUp = unanswered == 0
			unanswered = p.causes.count()
		}
		if keepsUp || hasPrinted || p.emitting.Load() {
			alive = time.Now()
		}

		switch {
		case time.Since(alive) > p.timeout, unanswered > maxUnanswered:
			p.hung = true
			p.signal(syscall.SIGKILL)
			return
		case draining && len(data) == 0:
			p.askToEnd(fed)
			return
		}
		var look <-chan time.Time
		switch {
		case len(data) > 0:
			look = time.After(0)
		case unread > 0, unanswered > 0:
			look = time.After(watchInterval)
		}
		select {
		case <-look:
		case <-p.input.wake:
		case <-p.exited:
			return
		}
	}
}

// askToEnd closes the program's input. A source need not read that, so it gets a signal too.
func (p *program) askToEnd(fed bool) {
	p.asked, p.signalled = true, !fed
	p.stdin.write.Close()
	if fed {
		return
	}
	p.signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(lingerTime):
		p.signal(syscall.SIGKILL)
	}
}

// bytesIn returns how much a pipe holds.
func bytesIn(readEnd *os.File) (count int) {
	raw, err := readEnd.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { count, _ = unix.IoctlGetInt(int(fd), requestBytesIn) })
	}
	return count
}

func (p *program) logErrors() {
	lines := bufio.NewReaderSize(p.stderr.read, maxLogBytes)
	for {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		text := strings.TrimSpace(string(line))
		if text != "" {
			p.ctx.Log().Info("the program wrote", "stderr", text)
		}
		p.lastWords = cmp.Or(text, p.lastWords)
	}
}
