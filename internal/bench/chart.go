package main

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"text/template"
)

// The chart has a background of its own, so that it reads the same on light and dark pages.
var chart = template.Must(template.New("").Parse(
	`<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{{.Height}}" viewBox="0 0 760 {{.Height}}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="14" fill="#1f2328">
<title>Speed of rowsync against the fastest peer</title>
<rect width="760" height="{{.Height}}" rx="8" fill="#f6f8fa"/>
<text x="20" y="32" font-size="17" font-weight="bold">Speed of rowsync against the fastest peer</text>
<text x="20" y="52" font-size="12" fill="#59636e">The peer's time divided by rowsync's. {{html .Conditions}}</text>
<text x="{{printf "%.0f" .Even}}" y="78" font-size="12" fill="#59636e" text-anchor="middle">as fast as the peer</text>
<path d="M{{printf "%.0f" .Even}} 84V{{.Bottom}}" stroke="#59636e" stroke-dasharray="4 3"/>
{{range .Bars}}<g transform="translate(0 {{.Y}})">
<text x="20" y="13">{{html .Label}}</text>
<text x="20" y="29" font-size="12" fill="#59636e">against {{html .Peer}}</text>
<rect x="{{$.Left}}" y="3" width="{{printf "%.0f" .Width}}" height="24" rx="2" fill="{{if lt .Ratio 1.0}}#bc4c00{{else}}#0969da{{end}}" fill-opacity="0.85"/>
<text x="740" y="20" font-weight="bold" text-anchor="end">{{printf "%.2f" .Ratio}}×</text>
</g>
{{end}}</svg>
`))

type bar struct {
	Label, Peer  string
	Y            int
	Ratio, Width float64
}

// writeChart draws the headline rows that were measured beside all their peers.
func writeChart(path string, lines []line) error {
	const left, width, top, pitch = 310, 370, 90, 42
	lines = slices.DeleteFunc(lines, func(l line) bool { return l.headline == "" || !l.measured() || l.Missing != nil })
	if len(lines) == 0 {
		return errors.New("-chart: no headline row was measured beside all its peers")
	}
	bars, highest := make([]bar, len(lines)), 1.0
	for i, l := range lines {
		ratio, peer := l.ratio()
		bars[i] = bar{Label: l.headline, Peer: l.label(strings.ReplaceAll(peer.Name, `\|`, "|")), Y: top + i*pitch, Ratio: ratio}
		highest = max(highest, ratio)
	}
	for i := range bars {
		bars[i].Width = width * bars[i].Ratio / highest
	}
	bottom := top + len(bars)*pitch
	var svg bytes.Buffer
	if err := chart.Execute(&svg, map[string]any{
		"Bars": bars, "Conditions": conditions(lines), "Left": left, "Even": left + width/highest, "Bottom": bottom - 4, "Height": bottom + 12,
	}); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o644)
}
