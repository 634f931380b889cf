package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
)

// natives are each engine's own ways to load and to follow.
var natives = map[testdb.Kind]map[phase][]contender{
	pg:    {loading: {pgDump, subscription}, following: {subscription}},
	my:    {loading: {replicaOf(my)}, following: {replicaOf(my)}},
	maria: {loading: {replicaOf(maria)}, following: {replicaOf(maria)}},
}

// crossLoaders are the peers that load one engine from another. None follows.
var crossLoaders = map[[2]testdb.Kind][]contender{
	{maria, pg}: {pgloader}, {maria, my}: {dumpOf(maria)}, {my, maria}: {dumpOf(my)},
}

var phases = map[phase]string{loading: "load", following: "backlog"}

// wideRows is the matrix of engines, shapes and features. Its one goal is that rowsync is no slower than a peer.
func wideRows() (all []row) {
	plains := map[testdb.Kind]*work{}
	for _, kind := range testdb.Kinds {
		w := plainShape.on(kind)
		plains[kind] = w
		all = append(all, native(w, loading, plainShape.title), native(w, following, plainShape.title))
		if kind == maria {
			continue
		}
		all = slices.Concat(all, featureRows(w), batchRows(kind))
		for _, s := range shapes {
			w := s.on(kind)
			if !s.whole { // its load is the plain one
				all = append(all, native(w, loading, s.title))
			}
			all = append(all, native(w, following, s.title))
		}
	}
	return slices.Concat(all, crossRows(plains), commandRows())
}

func short(kind testdb.Kind) string { return strings.Replace(string(kind), string(pg), "pg", 1) }

func (s shape) on(kind testdb.Kind) *work {
	return s.between("wide-"+short(kind)+"-"+s.name, kind, kind)
}

// native holds rowsync against the engine's own tools.
func native(w *work, p phase, title string) row {
	return row{
		name: w.name + "-" + phases[p], title: fmt.Sprintf("%s %s: %s", engines[w.target], phases[p], title),
		work: w, phase: p, subject: plain, peers: natives[w.target][p], must: 1,
	}
}

// variant is the row with another subject. Peers that are given are rowsync's plain case, and set no goal.
func (r row) variant(name string, subject contender, peers ...contender) row {
	r.name, r.subject = "wide-"+short(r.work.target)+"-"+name, subject
	if peers != nil {
		r.peers, r.must = peers, 0
	}
	return r
}

func featureRows(w *work) (all []row) {
	some := shape{name: "filter", filtered: true}.on(w.target)
	for _, p := range []phase{loading, following} {
		filter := native(some, p, "a filter").variant("filter-"+phases[p], filtered, plain)
		if w.target == pg {
			filter.peers, filter.must = []contender{filteredSubscription}, 1
		}
		all = append(all, filter, native(w, p, "a hashed column").variant("mask-"+phases[p], masked, plain))
	}
	few := shape{name: "confirmed", rows: 20_000, transactions: 4000}.on(w.target)
	return append(all,
		native(w, following, "a conflict rule").variant("conflict-rule-backlog", ruled, plain),
		native(w, following, "two-way, with conflicts").variant("two-way-backlog", twoWay, plain),
		native(w, following, "write_mode fault_tolerant").variant("fault-tolerant-backlog", tolerant),
		native(few, following, "write_mode confirmed").variant("confirmed-backlog", confirmed))
}

func batchRows(kind testdb.Kind) (all []row) {
	w := shape{name: "batch", schema: "CREATE INDEX by_time ON events (happened)"}.on(kind)
	for _, c := range []contender{incrementalRun("incremental", true), plain.command("verify"), plain.command("reload --yes", "wait")} {
		r := row{title: engines[kind] + ": " + c.name, work: w}
		all = append(all, r.variant(strings.Fields(c.name)[0], c, plain))
	}
	return all
}

// crossRows holds each pair of engines that has no peer against rowsync between two servers like its target.
func crossRows(plains map[testdb.Kind]*work) (all []row) {
	for _, source := range testdb.Kinds {
		for _, target := range testdb.Kinds {
			if source == target {
				continue
			}
			s := plainShape
			if source == my && target == maria { // which cannot read a dump with MySQL's default collation
				s.schema = "ALTER DATABASE COLLATE utf8mb4_general_ci; ALTER TABLE events CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci"
			}
			w := s.between("wide-"+short(source)+"-to-"+short(target), source, target)
			for _, p := range []phase{loading, following} {
				r := native(w, p, plainShape.title)
				r.title = engines[source] + " to " + r.title
				if r.peers = crossLoaders[[2]testdb.Kind{source, target}]; r.peers == nil || p == following {
					r.peers, r.against, r.must = []contender{plain}, plains[target], 0
				}
				all = append(all, r)
			}
		}
	}
	return all
}

func commandRows() []row {
	w := shape{name: "commands", rows: 1000}.on(pg)
	all := []row{
		native(w, loading, "1,000 rows"),
		{name: w.name + "-apply", title: "From terraform apply to the first row", work: w, subject: terraform},
	}
	for _, c := range []contender{
		plain.command("status"), plain.command("wait"), plain.command("stop"), stopped.command("resume", "wait"),
		plain.command("reload --yes", "wait"), plain.command("verify"), rejecting.command("rejects"),
	} {
		name := strings.Trim(strings.Fields(c.name)[0], ",")
		all = append(all, row{name: w.name + "-" + name, title: "Commands on 1,000 rows: " + c.name, work: w, subject: c})
	}
	return all
}
