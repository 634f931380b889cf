package main

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

func example() result {
	seconds := func(name string, times ...time.Duration) series {
		s := series{Name: name}
		for _, n := range times {
			n *= time.Second
			s.Samples = append(s.Samples, sample{Time: n, CPU: cpu{n / 4, n / 2, n}, Count: 2_000_000})
		}
		return s
	}
	return result{Scale: 1, Subject: seconds("rowsync", 9, 2, 4), Peers: []series{seconds("dump", 20), seconds("subscription", 5, 7)}}
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestGoalsAreJudgedAgainstTheBestPeer(t *testing.T) {
	lines := []line{{row{must: 1.3, aim: 2}, example()}}
	expect(t, report(lines), "4.00 s (2.00 s to 9.00 s)")
	expect(t, report(lines), "1.50× | 1.3×: met | 2×: **missed**")
	expect(t, report(lines), "| 0.5 / 1.0 / 2.0 | dump 2.5 / 5.0 / 10.0;")
	lines[0].Missing = []string{"pgcopydb"}
	expect(t, report(lines), "1.3×: unknown")
	lines[0].Failed = true
	expect(t, report(lines), "**failed**")
}

func TestChartIsDrawnFromTheResultsOfSeveralRuns(t *testing.T) {
	saved, drawn := filepath.Join(t.TempDir(), "results.json"), filepath.Join(t.TempDir(), "chart.svg")
	for _, name := range []string{"pg-load", "mysql-load"} {
		all, err := readResults(saved)
		testenv.Must(t, err)
		all[name] = example()
		testenv.Must(t, all.write(saved))
	}
	all, err := readResults(saved)
	testenv.Must(t, err)
	testenv.Must(t, writeChart(drawn, all.of(rows)))
	svg, err := os.ReadFile(drawn)
	testenv.Must(t, err)
	var chart struct {
		Texts []string `xml:"g>text"`
	}
	testenv.Must(t, xml.Unmarshal(svg, &chart))
	expect(t, strings.Join(chart.Texts, "; "), "PostgreSQL load; against subscription; 1.50×; MySQL load; against subscription; 1.50×")
}

func TestRowsHaveNamesOfTheirOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, r := range rows {
		if seen[r.name] {
			t.Errorf("two rows are named %s", r.name)
		}
		seen[r.name] = true
	}
}

func TestCPUIncludesChildrenThatHaveEnded(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	before := familyCPU(os.Getpid())
	child := exec.Command("sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done")
	testenv.Must(t, child.Run())
	const rounding = 20 * time.Millisecond
	if got, want := familyCPU(os.Getpid())-before, child.ProcessState.UserTime(); got < want-rounding {
		t.Errorf("got %v, but the child alone used %v", got, want)
	}
}
