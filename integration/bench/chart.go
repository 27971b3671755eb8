package main

import (
	"fmt"
	"html"
	"os"
	"strings"
)

// writeChart draws the headline case as two panels of bars, on linear scales from zero. Without figures it writes nothing.
func writeChart(path string, all results) error {
	rows := all.in(feedSection).where(func(r result) bool { return r.name == headline && r.err == nil })
	if len(rows) == 0 {
		return nil
	}
	const width, top, rowHeight, left, panelWidth, barWidth = 800, 68, 30, 120, 340, 255
	height := top + len(rows)*rowHeight + 10
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="system-ui, sans-serif" font-size="14" fill="#1f2328">`+"\n"+`<rect width="100%%" height="100%%" rx="6" fill="#fff"/>`+"\n", width, height)
	label := func(x, y int, attributes, text string) {
		fmt.Fprintf(&svg, `<text x="%d" y="%d"%s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
	}
	label(left, 26, ` font-weight="600" font-size="16"`, "One source of ints to 8 WebSocket clients, without loss")
	for panel, p := range []struct {
		title string
		of    func(result) float64
	}{
		{"Deliveries a second", func(r result) float64 { return medianOf(r.samples(deliveryRate)) }},
		{"Deliveries per second of CPU", func(r result) float64 { return 1 / medianOf(r.samples(cpuPerDelivery)) }},
	} {
		x, longest := left+panel*panelWidth, 0.0
		label(x, top-12, ` fill="#59636e"`, p.title)
		for _, r := range rows {
			longest = max(longest, p.of(r))
		}
		for i, r := range rows {
			y, figure, paint := top+i*rowHeight, p.of(r), `fill="#8c959f"`
			switch r.system {
			case ours:
				paint = `fill="#0969da"`
			case socketName:
				paint = `fill="none" stroke="#8c959f" stroke-dasharray="3"`
			}
			if panel == 0 {
				label(x-10, y+15, ` text-anchor="end"`, r.system)
			}
			length := barWidth * figure / longest
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="20" %s/>`+"\n", x, y, length, paint)
			label(x+int(length)+8, y+15, "", formatCount(figure))
		}
	}
	return os.WriteFile(path, []byte(svg.String()+"</svg>\n"), 0o644)
}
