package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
)

// pipeSlice is how many lines are written at a time. With 1,000 devices it ends on a warm reading.
const pipeSlice = 2 * sieve

// pipeTo is a source that writes the same lines again and again to a program's input.
func pipeTo(p *process, w workload, eachLine bool) *pacer {
	appendJSON := w.shape().json
	var block []byte
	offsets := []int{0}
	for n := range int64(pipeSlice) {
		block = append(appendJSON(block, n), '\n')
		offsets = append(offsets, len(block))
	}
	if w.Shape == deviceReadings { // An empty line marks the end of a block for Benthos. sigctl skips it.
		block = append(block, '\n')
		offsets[pipeSlice]++
	}
	return &pacer{slice: pipeSlice, send: func(first, count int64) error {
		for end := first + count; first < end; {
			from := first % pipeSlice
			lines := min(end-first, pipeSlice-from)
			if eachLine {
				lines = 1
			}
			if _, err := p.input.Write(block[offsets[from]:offsets[from+lines]]); err != nil {
				return err
			}
			first += lines
		}
		return nil
	}}
}

// spawnFilter starts a program of the system whose lines of output are the deliveries.
func (s *stage) spawnFilter(output io.Writer, program string, args ...string) *process {
	command := exec.Command(program, args...)
	command.Stdout = output
	p := s.launch(command)
	s.counted = append(s.counted, p)
	return p
}

// lineTally counts lines, and inspects them if something is wanted of them.
type lineTally struct {
	*tally
	partial []byte
}

func (t *lineTally) Write(output []byte) (int, error) {
	if t.want != nil {
		t.partial = append(t.partial, output...)
		end := bytes.LastIndexByte(t.partial, '\n') + 1
		for line := range bytes.Lines(t.partial[:end]) {
			t.inspect(line)
		}
		t.partial = t.partial[end:]
	}
	t.add(int64(bytes.Count(output, []byte("\n"))), 0)
	return len(output), nil
}

// sigctlSend is a host that gets its signals from the input of `sigctl send`.
type sigctlSend struct{ sighost }

func (sigctlSend) start(s *stage, w workload) (source, string, error) {
	if err := s.write(oneFileService(true, flowSteps(w)...)); err != nil {
		return nil, "", err
	}
	address, err := startSighost(s, "project")
	if err != nil {
		return nil, "", err
	}
	p := s.spawn(s.binary("sigctl"), "send", "--addr", address, "--file", "-", entry.String())
	return pipeTo(p, w, false), address, p.err
}

// benthos reads its standard input, and does all of the flow in one mapping.
type benthos struct {
	sighost
	// reading is the start of its configuration, up to that mapping.
	reading string
}

// benthosLines takes each line for a message. benthosBlocks is about twice as fast, but needs input that comes in marked blocks.
const (
	benthosLines = `
input:
  stdin: {auto_replay_nacks: false, scanner: {lines: {omit_empty: true}}}
pipeline:
  threads: -1
  processors:`
	benthosBlocks = `
input:
  stdin:
    auto_replay_nacks: false
    scanner:
      lines: {custom_delimiter: "\n\n", max_buffer_size: 1048576}
pipeline:
  threads: -1
  processors:
    - unarchive: {format: lines}`
)

const benthosFlow = `
    - mapping: |
        let fahrenheit = this.temp_c * 1.8 + 32
        root = if $fahrenheit > 5 {
          {"key": this.device, "fahrenheit": $fahrenheit, "humidity": this.humidity, "time": this.ts}
        } else { deleted() }
output:
  stdout: {}
http: {enabled: false}
`

func (b benthos) start(s *stage, w workload) (source, string, error) {
	program := s.binary("bench/benthos")
	if _, err := os.Stat(program); err != nil {
		return nil, "", skipped("Benthos")
	}
	if err := s.write(map[string]string{"benthos.yaml": b.reading + benthosFlow}); err != nil {
		return nil, "", err
	}
	p := s.spawnFilter(&lineTally{tally: s.tally}, program, "run", s.path("benthos.yaml"))
	_, err := p.await("Launching", patience)
	return pipeTo(p, w, false), "", err
}

// barePipe writes ready-made lines to cat, and counts the line ends that come back. It makes and parses no JSON.
type barePipe struct {
	sighost
	// eachLine makes one write for each line, and not one for 2,000.
	eachLine bool
}

func (b barePipe) start(s *stage, w workload) (source, string, error) {
	p := s.spawnFilter(&lineTally{tally: s.tally}, "cat")
	return pipeTo(p, w, b.eachLine), "", p.err
}
