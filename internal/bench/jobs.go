package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// job is one piece of work with every contender that the chosen rows need for it. They share its data and backlogs.
type job struct {
	*work
	contenders map[phase][]contender
	samples    map[entry][]sample
	done       bool
	failed     bool
}

type entry struct {
	phase     phase
	contender string
}

// jobs are in the order in which the rows first need them.
type jobs []*job

func (all *jobs) of(w *work) *job {
	if i := slices.IndexFunc(*all, func(j *job) bool { return j.work == w }); i >= 0 {
		return (*all)[i]
	}
	*all = append(*all, &job{work: w, contenders: map[phase][]contender{}, samples: map[entry][]sample{}})
	return all.of(w)
}

func (j *job) add(p phase, contenders ...contender) {
	for _, c := range contenders {
		if j.lacks(c) == nil && !slices.ContainsFunc(j.contenders[p], c.is) {
			j.contenders[p] = append(j.contenders[p], c)
		}
	}
}

// lacks names the programs that a contender needs for the work and that are not installed.
func (w *work) lacks(c contender) (missing []string) {
	for _, kind := range []testdb.Kind{w.source, w.target} {
		if _, err := kind.Program().Find(); err != nil {
			missing = append(missing, string(kind))
		}
	}
	for _, program := range []string{w.data.program, c.program} {
		if _, err := exec.LookPath(program); program != "" && err != nil {
			missing = append(missing, program)
		}
	}
	return missing
}

// measure passes on each row's result as soon as it is whole.
func measure(chosen []row, rounds int, size scale, keep func(row, result)) {
	var all jobs
	for _, r := range chosen {
		all.of(r.work).add(r.phase, r.subject)
		all.of(r.peersWork()).add(r.phase, r.peers...)
	}
	var pool servers
	defer pool.close()
	for _, j := range all {
		if j.run(&pool, rounds, size); j.failed {
			pool.close() // what the job left running would disturb the next
		}
		for _, r := range chosen {
			if own, peers := all.of(r.work), all.of(r.peersWork()); own.done && peers.done && (own == j || peers == j) {
				keep(r, r.result(own, peers, size))
			}
		}
	}
}

func (j *job) run(pool *servers, rounds int, size scale) {
	if j.done = true; len(j.contenders) == 0 {
		return
	}
	fmt.Fprintln(os.Stderr, j.name)
	start := time.Now()
	j.failed = !testenv.Run(func(t T) {
		r := round{
			t: t, work: j.work, size: size, times: rounds, contenders: j.contenders[loading], followers: j.contenders[following],
			sources: pool.get(t, "source", j.source), targets: pool.get(t, "target", j.target), samples: j.samples,
		}
		if j.measure == nil {
			replicate(&r)
		} else {
			j.measure(&r)
		}
	})
	fmt.Fprintf(os.Stderr, "  %s in all\n", show(time.Since(start)))
}

func (r row) peersWork() *work { return cmp.Or(r.against, r.work) }

func (r row) result(own, peers *job, size scale) result {
	res := result{
		Machine: fmt.Sprintf("%d cores (%s/%s)", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH), Scale: size,
		Subject: own.series(r.phase, r.subject), Missing: own.lacks(r.subject), Failed: own.failed || peers.failed,
	}
	for _, peer := range r.peers {
		res.Missing = append(res.Missing, peers.lacks(peer)...)
		if s := peers.series(r.phase, peer); s.Samples != nil {
			if peers != own {
				s.Name += " from " + engines[peers.source]
			}
			res.Peers = append(res.Peers, s)
		}
	}
	res.Missing = distinct(res.Missing)
	for _, kind := range []testdb.Kind{own.source, own.target} {
		if found, err := kind.Program().Find(); err == nil {
			res.Servers = append(res.Servers, fmt.Sprintf("%s %d.%d", engines[kind], found.Version[0], found.Version[1]))
		}
	}
	return res
}

func (j *job) series(p phase, c contender) series {
	return series{c.nameIn(p), j.samples[entry{p, c.name}]}
}

func distinct(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
