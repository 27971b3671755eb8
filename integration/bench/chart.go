package main

import (
	"fmt"
	"html"
	"os"
	"strings"
)

// writeChart draws the two headline cases as bars, on linear scales from zero. A yardstick's bar is hollow.
func writeChart(path string, all results) error {
	const top, rowHeight, panelWidth, nameWidth, barWidth = 44, 30, 420, 110, 240
	var shapes strings.Builder
	label := func(x, y int, attributes, text string) {
		fmt.Fprintf(&shapes, `<text x="%d" y="%d"%s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
	}
	height := top
	for panel, p := range []struct {
		name, title string
		rate        *metric
	}{
		{convertWork, "JSON readings parsed, converted and filtered, a second", signalRate},
		{headline, "Ints delivered to 8 WebSocket clients, a second", deliveryRate},
	} {
		rows := all.where(func(r result) bool {
			return r.name == p.name && r.err == nil && (r.system == ours || !isOurs(r.system))
		})
		longest := 0.0
		for _, r := range rows {
			longest = max(longest, medianOf(r.samples(p.rate)))
		}
		label(panel*panelWidth+16, 26, ` font-weight="600"`, p.title)
		for i, r := range rows {
			x, y, figure := panel*panelWidth+nameWidth, top+i*rowHeight, medianOf(r.samples(p.rate))
			paint := `fill="none" stroke="#8c959f" stroke-dasharray="3"`
			switch {
			case r.system == ours:
				paint = `fill="#0969da"`
			case isPeer(r.system):
				paint = `fill="#8c959f"`
			}
			length := barWidth * figure / longest
			label(x-10, y+15, ` text-anchor="end"`, r.system)
			fmt.Fprintf(&shapes, `<rect x="%d" y="%d" width="%.1f" height="20" %s/>`+"\n", x, y, length, paint)
			label(x+int(length)+8, y+15, "", formatCount(figure))
			height = max(height, y+rowHeight+10)
		}
	}
	svg := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">`+"\n"+`<rect width="100%%" height="100%%" rx="6" fill="#fff"/>`+"\n%[3]s</svg>\n",
		2*panelWidth, height, &shapes)
	return os.WriteFile(path, []byte(svg), 0o644)
}
