package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/sighost/sighost/sdk/base/text"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func printable(s string) string { return text.Printable(s) }

// printableLines is printable for a text whose line breaks are meant. It indents all lines but the first.
func printableLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(text), "\t", "  "), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n  ")
}

// table gathers rows, and prints them in columns.
type table [][]any

func (t table) print() error {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range t {
		for _, cell := range row {
			fmt.Fprint(columns, printable(fmt.Sprint(cell)), "\t")
		}
		fmt.Fprintln(columns)
	}
	_ = columns.Flush() // It writes to memory.
	for line := range strings.Lines(aligned.String()) {
		if _, err := fmt.Println(strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

// printJSON prints one line for each item.
func printJSON[Item any](items ...Item) error {
	for _, item := range items {
		line, err := json.Marshal(item)
		if err == nil {
			_, err = fmt.Println(printable(string(line)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func counted[Count int | int64 | uint64](count Count, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

func signalCount(count uint64) string { return counted(count, "signal") }
