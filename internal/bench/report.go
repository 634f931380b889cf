package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

func report(lines []line) string {
	text := []string{
		conditions(lines) + " Medians, with the fastest and slowest of several rounds.",
		"The ratio is the best peer's time divided by rowsync's. Memory is the runtime's.",
		"",
		"| Work | rowsync | Peers | Ratio | Must | Aim | Peak memory |",
		"|---|---|---|---|---|---|---|",
	}
	var peak float64
	for _, l := range lines {
		text = append(text, tableRow(l.label(l.title), l.cells()...))
		peak = max(peak, l.peakMiB())
	}
	if peak > 0 {
		text = append(text, "", fmt.Sprintf("Peak memory was %.0f MiB. Must be under %d MiB: %s. Aim, under %d MiB: %s.",
			peak, memoryMust, verdict(peak < memoryMust), memoryAim, verdict(peak < memoryAim)))
	}
	return strings.Join(append(text, cpuTable(lines)...), "\n") + "\n"
}

func tableRow(first string, cells ...string) string {
	return "| " + first + " | " + strings.Join(cells, " | ") + " |"
}

func conditions(lines []line) string {
	var machines, servers []string
	for _, l := range lines {
		machines, servers = append(machines, l.Machine), append(servers, l.Servers...)
	}
	return strings.Join(slices.Concat(distinct(machines), distinct(servers)), ", ") + "."
}

// label says so if the sizes are not those of the titles and goals.
func (l line) label(text string) string {
	if l.Scale != 1 {
		return fmt.Sprintf("%s (scale %g)", text, l.Scale)
	}
	return text
}

func (l line) measured() bool { return !l.Failed && l.Subject.Samples != nil }

// ratio also returns the best peer. The line must be measured and have one.
func (l line) ratio() (float64, series) {
	best := slices.MinFunc(l.Peers, func(a, b series) int { return cmp.Compare(a.time(), b.time()) })
	return float64(best.time()) / float64(l.Subject.time()), best
}

func (l line) cells() []string {
	var peers []string
	for _, peer := range l.Peers {
		peers = append(peers, peer.Name+" "+peer.spread())
	}
	for _, program := range l.Missing {
		peers = append(peers, program+" is not installed")
	}
	switch {
	case l.Failed:
		return []string{"**failed**", "", "", "", "", ""}
	case !l.measured():
		return []string{"not measured", strings.Join(peers, "; "), "", "", "", ""}
	}
	var ratio, memory string
	if l.Peers != nil {
		times, _ := l.ratio()
		ratio = fmt.Sprintf("%.2f×", times)
	}
	if l.peakMiB() > 0 {
		memory = fmt.Sprintf("%.0f MiB", l.peakMiB())
	}
	return []string{l.Subject.spread(), strings.Join(peers, "; "), ratio, l.goal(l.must), l.goal(l.aim), memory}
}

// goal does not call a goal met while a peer that might be the best is missing.
func (l line) goal(goal float64) string {
	if goal == 0 {
		return ""
	}
	outcome := "unknown"
	if l.Peers != nil {
		if ratio, _ := l.ratio(); ratio < goal || l.Missing == nil {
			outcome = verdict(ratio >= goal)
		}
	}
	return fmt.Sprintf("%.2g×: %s", goal, outcome)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func (l line) peakMiB() (peak float64) {
	for _, s := range l.Subject.Samples {
		peak = max(peak, s.PeakMiB)
	}
	return peak
}

func cpuTable(lines []line) (text []string) {
	for _, l := range lines {
		if !l.measured() || l.Peers == nil || l.Subject.Samples[0].Count == 0 {
			continue
		}
		var peers []string
		for _, peer := range l.Peers {
			peers = append(peers, peer.Name+" "+peer.cpuPerMillion())
		}
		text = append(text, tableRow(l.label(l.title), l.Subject.cpuPerMillion(), strings.Join(peers, "; ")))
	}
	if text == nil {
		return nil
	}
	return append([]string{
		"", "Seconds of CPU for a million rows or changes, of the mover / the source server / the target server. The mover is",
		"the runtime, or a peer's own programs.", "", "| Work | rowsync | Peers |", "|---|---|---|",
	}, text...)
}

func (s series) cpuPerMillion() string {
	of := func(part func(cpu) time.Duration) float64 {
		return median(s.sorted(func(s sample) time.Duration { return part(s.CPU) * 1e6 / time.Duration(max(s.Count, 1)) })).Seconds()
	}
	return fmt.Sprintf("%.1f / %.1f / %.1f", of(func(c cpu) time.Duration { return c.Mover }),
		of(func(c cpu) time.Duration { return c.Source }), of(func(c cpu) time.Duration { return c.Target }))
}

func elapsed(s sample) time.Duration { return s.Time }

func (s series) time() time.Duration { return median(s.sorted(elapsed)) }

func (s series) sorted(figure func(sample) time.Duration) []time.Duration {
	figures := make([]time.Duration, len(s.Samples))
	for i, one := range s.Samples {
		figures[i] = figure(one)
	}
	slices.Sort(figures)
	return figures
}

func median(sorted []time.Duration) time.Duration {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (s series) spread() string {
	times := s.sorted(elapsed)
	if len(times) == 1 {
		return show(times[0])
	}
	return fmt.Sprintf("%s (%s to %s)", show(median(times)), show(times[0]), show(times[len(times)-1]))
}

func show(d time.Duration) string {
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}
