// Command bench measures the rowsync binary, with default settings, beside its peers at their best, and prints a
// Markdown report. Every run ends with a comparison of contents.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// T reports failures and runs clean-ups.
type T = testenv.T

var (
	pattern    = flag.String("rows", "", "only the rows whose names match this regular expression")
	rounds     = flag.Int("rounds", 3, "measurements of each contender")
	size       = flag.Float64("scale", 1, "size of the data and backlogs; the goals are for 1")
	list       = flag.Bool("list", false, "list the rows")
	resultFile = flag.String("results", "", "JSON file that keeps the latest result of each row, from one run to the next")
	reportOnly = flag.Bool("report", false, "measure nothing, and report what -results holds")
	chartFile  = flag.String("chart", "", "SVG file to write the headline ratios to")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	if *rounds < 1 || !(*size > 0) || flag.NArg() > 0 {
		return errors.New("-rounds and -scale must be above 0, and rows are chosen with -rows")
	}
	chosen, err := choose(*pattern)
	if err != nil {
		return err
	}
	if *list {
		for _, r := range chosen {
			fmt.Printf("%-34s %s\n", r.name, r.title)
		}
		return nil
	}
	all, err := readResults(*resultFile)
	if err != nil {
		return err
	}
	if !*reportOnly {
		measure(chosen, *rounds, scale(*size), func(r row, res result) {
			all[r.name] = res
			err = all.write(*resultFile)
		})
	}
	lines := all.of(chosen)
	if len(lines) == 0 {
		return errors.New("there is nothing to report: give -results the file of an earlier run of these rows")
	}
	fmt.Print(report(lines))
	if *chartFile != "" {
		err = errors.Join(err, writeChart(*chartFile, all.of(rows)))
	}
	if slices.ContainsFunc(lines, func(l line) bool { return l.Failed }) {
		err = errors.Join(err, errors.New("a row failed"))
	}
	return err
}

func choose(pattern string) ([]row, error) {
	names, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !names.MatchString(r.name) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no row matches %q: see -list", pattern)
	}
	return chosen, nil
}
