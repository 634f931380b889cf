package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
)

// round measures the contenders of a piece of work in turn, several times.
type round struct {
	t T
	*work
	size  scale
	times int
	// contenders are timed as they load, or by the work's own measure, and followers as they work off a backlog.
	contenders, followers []contender
	sources, targets      *server
	samples               map[entry][]sample
}

// entrant is a contender with its databases.
type entrant struct {
	contender
	mover
	source, target *testdb.DB
}

// inTurn returns the items in the order of the nth time, so that each goes first once.
func inTurn[E any](items []E, n int) []E {
	n %= max(len(items), 1)
	return slices.Concat(items[n:], items[:n])
}

func (r *round) newSource() *testdb.DB {
	source := r.sources.Database(r.t)
	r.data.fill(r.t, source, r.size)
	if r.writes != nil {
		source.Exec(r.t, "CREATE TABLE finish (id int PRIMARY KEY)")
	}
	settle(r.t, source)
	return source
}

func (r *round) enter(c contender, source *testdb.DB) entrant {
	target := r.targets.Database(r.t)
	return entrant{c, c.prepare(r.t, source, target), source, target}
}

// retire ends a contender and frees its target, so that the next finds the server as this one did.
func (r *round) retire(e entrant) {
	e.end.run()
	e.target.Drop(r.t)
}

// time takes a sample, which counts only if the contents are right afterwards. Its count is that of the rows.
func (r *round) time(e entrant, work func()) sample {
	before, start := e.cpu(), time.Now()
	work()
	s := sample{Time: time.Since(start), CPU: e.cpu().since(before), PeakMiB: e.peakMiB()}
	e.after.run()
	s.Count = compare(r.t, e)
	return s
}

func (e entrant) peakMiB() float64 {
	if e.runtime == nil {
		return 0
	}
	return peakMiB(e.runtime.Process.PID())
}

func (r *round) record(c contender, s sample) { r.recordIn(loading, c, s) }

func (r *round) recordIn(p phase, c contender, s sample) {
	r.t.Logf("  %s%s: %s; CPU of the mover %s, source %s, target %s; %.0f MiB", c.nameIn(p), map[phase]string{following: ", backlog"}[p],
		show(s.Time), show(s.CPU.Mover), show(s.CPU.Source), show(s.CPU.Target), s.PeakMiB)
	r.samples[entry{p, c.name}] = append(r.samples[entry{p, c.name}], s)
}

// replicate times loads and then backlogs. All contenders share one source, but for those that would change it.
func replicate(r *round) {
	shared := *r
	shared.followers = nil
	var apart []round
	for _, c := range r.followers {
		if own := *r; c.apart {
			own.contenders, own.followers = nil, []contender{c}
			apart = append(apart, own)
		} else {
			shared.followers = append(shared.followers, c)
		}
	}
	for _, part := range append([]round{shared}, apart...) {
		if len(part.contenders)+len(part.followers) > 0 {
			source := part.newSource()
			part.backlogs(source, part.loads(source))
		}
	}
}

// loads times the way from an empty database to tables with all their rows and indexes. It returns the followers,
// loaded and paused. A server's first load is not timed, as it also pays for log files and memory.
func (r *round) loads(source *testdb.DB) (followers []entrant) {
	if !r.targets.warm && len(r.contenders) > 0 {
		first := r.enter(r.contenders[0], source)
		first.load()
		first.after.run()
		r.retire(first)
		r.targets.warm = true
	}
	keep := func(e entrant) {
		e.pause()
		settle(r.t, e.target)
		followers = append(followers, e)
	}
	for n := range r.times {
		for _, c := range inTurn(r.contenders, n) {
			e := r.enter(c, source)
			r.record(c, r.time(e, e.load))
			if n == r.times-1 && slices.ContainsFunc(r.followers, c.is) {
				keep(e)
			} else {
				r.retire(e)
			}
		}
	}
	for _, c := range r.followers {
		if !slices.ContainsFunc(r.contenders, c.is) {
			e := r.enter(c, source)
			e.load()
			keep(e)
		}
	}
	return followers
}

// backlogs makes one backlog at a time for all the followers, and times each from its resumption until a last row is
// visible in its target.
func (r *round) backlogs(source *testdb.DB, followers []entrant) {
	for n := 0; n < r.times && len(followers) > 0; n++ {
		changes := r.writes(r.t, source, r.size, n)
		source.Exec(r.t, fmt.Sprintf("INSERT INTO finish VALUES (%d)", n))
		flush(r.t, source)
		for _, e := range inTurn(followers, n) {
			e.before.run()
			s := r.time(e, func() {
				e.resume()
				// Each read is a transaction of its own: a long one would keep the target from pruning rows.
				poll(r.t, e.watch, func() bool { return e.target.Value(r.t, "SELECT count(*) FROM finish") == fmt.Sprint(n+1) })
			})
			s.Count = changes
			r.recordIn(following, e.contender, s)
			if n == r.times-1 {
				r.retire(e)
			} else {
				e.pause()
				settle(r.t, e.target)
			}
		}
	}
}

// longest bounds a measurement that never ends.
const longest = 30 * time.Minute

// poll calls watch about once a second.
func poll(t T, watch step, done func() bool) {
	for n, start := 1, time.Now(); !done(); n++ {
		if time.Since(start) > longest {
			t.Fatalf("not done after %v", longest)
		}
		if time.Sleep(10 * time.Millisecond); n%100 == 0 {
			watch.run()
		}
	}
}
