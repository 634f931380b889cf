package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// sample is one run of a contender.
type sample struct {
	Time time.Duration
	CPU  cpu
	// Count is that of the rows or changes that were moved, where the time is for moving them.
	Count int
	// PeakMiB is the runtime's.
	PeakMiB float64
}

// series is all the runs of a contender.
type series struct {
	Name    string
	Samples []sample
}

// result is what was measured for a row.
type result struct {
	Machine string
	Servers []string
	Scale   scale
	Subject series
	Peers   []series
	// Missing names the programs whose absence kept the row, or a peer, from being measured.
	Missing []string
	Failed  bool
}

// results are by the name of the row.
type results map[string]result

func readResults(path string) (results, error) {
	all := results{}
	text, err := os.ReadFile(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) {
		return all, all.write(path) // so that a path that cannot be written fails before the measurements
	}
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil {
		return nil, fmt.Errorf("-results %s: %w", path, err)
	}
	return all, nil
}

func (all results) write(path string) error {
	text, err := json.MarshalIndent(all, "", " ")
	if err != nil || path == "" {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}

// line is a row with its result.
type line struct {
	row
	result
}

// of leaves out the rows that have no result.
func (all results) of(rows []row) (lines []line) {
	for _, r := range rows {
		if res, ok := all[r.name]; ok {
			lines = append(lines, line{r, res})
		}
	}
	return lines
}
