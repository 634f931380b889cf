package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
)

// work is data to move between two servers. The rows that share one are measured together.
type work struct {
	name           string
	source, target testdb.Kind
	data           data
	writes         writes
	// measure takes the place of loads and backlogs.
	measure func(*round)
}

// phase is the part of a piece of work that a row is about.
type phase int

const (
	loading phase = iota
	following
)

// row is one line of the report.
type row struct {
	name, title string
	// headline is its label in the chart, if it is there.
	headline string
	work     *work
	phase    phase
	subject  contender
	peers    []contender
	// against is the work of the peers, if it is another.
	against *work
	// must and aim are goals, if any, for the best peer's time divided by the subject's.
	must, aim float64
}

// The goals for the runtime's peak resident memory, in MiB.
const (
	memoryMust = 256
	memoryAim  = 128
)

const (
	pg    = testdb.KindPostgres
	my    = testdb.KindMySQL
	maria = testdb.KindMariaDB
)

var engines = map[testdb.Kind]string{pg: "PostgreSQL", my: "MySQL", maria: "MariaDB"}

var (
	pgBulk       = &work{name: "pg-load", source: pg, target: pg, data: both(pgbenchTables, indexedTable)}
	pgBench      = &work{name: "pg-pgbench", source: pg, target: pg, data: pgbenchTables, writes: pgbenchWrites}
	pgRandom     = &work{name: "pg-random", source: pg, target: pg, data: indexedTable, writes: randomWrites}
	pgInserts    = &work{name: "pg-inserts", source: pg, target: pg, data: indexedTable, writes: singleInserts}
	pgBatch      = &work{name: "pg-batch", source: pg, target: pg, data: indexedTable}
	pgPings      = &work{name: "pg-delay", source: pg, target: pg, data: pingTable, measure: delay}
	mySysbench   = &work{name: "mysql-sysbench", source: my, target: my, data: sysbenchTables, writes: sysbenchWrites}
	mariaToPg    = &work{name: "mariadb-pg-load", source: maria, target: pg, data: sysbenchTables}
	manyMappings = &work{name: "terraform-plan", source: pg, target: pg, measure: planning}
)

var rows = slices.Concat(goalRows, withWorkers("pg-backlog-random"), withWorkers("mysql-backlog"), wideRows())

// withWorkers repeats a row with apply_workers. That gives up a guarantee, so it has no goals and is not in the chart.
func withWorkers(name string) (all []row) {
	r := goalRows[slices.IndexFunc(goalRows, func(r row) bool { return r.name == name })]
	for _, n := range []int64{2, 4} {
		all = append(all, row{
			name: fmt.Sprint(name, "-workers", n), title: fmt.Sprint(r.title, ", apply_workers = ", n),
			work: r.work, phase: r.phase, subject: workers(n), peers: r.peers,
		})
	}
	return all
}

var goalRows = []row{
	{
		name: "pg-load", title: "PostgreSQL load: pgbench scale 20 and 1M rows with 3 indexes", headline: "PostgreSQL load",
		work: pgBulk, subject: plain, peers: []contender{pgDump, pgcopydb, subscription}, must: 1.3, aim: 2,
	},
	{
		name: "pg-backlog-pgbench", title: "PostgreSQL backlog: 200k pgbench transactions", headline: "PostgreSQL backlog, pgbench",
		work: pgBench, phase: following, subject: plain, peers: []contender{subscription}, must: 1.5, aim: 2,
	},
	{
		name: "pg-backlog-distant", title: "PostgreSQL backlog: 200k pgbench transactions, 20 ms from each database",
		work: pgBench, phase: following, subject: rowsync("distant", rig.Flow{}, 20*time.Millisecond), peers: []contender{plain}, must: 0.7, aim: 0.9,
	},
	{
		name: "pg-backlog-random", title: "PostgreSQL backlog: 400k random updates, deletes and inserts", headline: "PostgreSQL backlog, random changes",
		work: pgRandom, phase: following, subject: plain, peers: []contender{subscription}, must: 1.1, aim: 2,
	},
	{
		name: "pg-backlog-two-way", title: "PostgreSQL backlog: the random changes, two-way with 1% conflicts",
		work: pgRandom, phase: following, subject: twoWay, peers: []contender{plain}, must: 0.5, aim: 0.7,
	},
	{
		name: "pg-backlog-rejects", title: "PostgreSQL backlog: the random changes, fault_tolerant with 1 row in 10,000 refused",
		work: pgRandom, phase: following, subject: refusing, peers: []contender{plain}, must: 0.5, aim: 0.7,
	},
	{
		name: "pg-backlog-inserts", title: "PostgreSQL backlog: 400k one-row inserts", headline: "PostgreSQL backlog, one-row inserts",
		work: pgInserts, phase: following, subject: plain, peers: []contender{subscription}, must: 1.3, aim: 2,
	},
	{
		name: "pg-mapped-load", title: "PostgreSQL load of 1M rows with an alias, a filter and a dropped column",
		work: pgBatch, subject: mapped, peers: []contender{fullLoad}, must: 0.8, aim: 1,
	},
	{
		name: "pg-incremental", title: "PostgreSQL incremental run, 1% of 1M rows changed, deletes off",
		work: pgBatch, subject: incrementalRun("incremental", false), peers: []contender{fullLoad}, must: 5, aim: 10,
	},
	{
		name: "pg-incremental-deletes", title: "PostgreSQL incremental run, 1% of 1M rows changed, deletes on",
		work: pgBatch, subject: incrementalRun("incremental with deletes", true), peers: []contender{fullLoad}, must: 2, aim: 4,
	},
	{
		name: "pg-verify", title: "PostgreSQL verify of 1M rows",
		work: pgBatch, subject: fullLoad.command("verify"), peers: []contender{fullLoad}, must: 1, aim: 2,
	},
	{
		name: "mysql-load", title: "MySQL load: sysbench, 4 × 250k rows", headline: "MySQL load",
		work: mySysbench, subject: plain, peers: []contender{replicaOf(my)}, must: 2.2, aim: 3,
	},
	{
		name: "mysql-backlog", title: "MySQL backlog: sysbench write-only, 200k changes", headline: "MySQL backlog",
		work: mySysbench, phase: following, subject: plain, peers: []contender{replicaOf(my)}, must: 4, aim: 5,
	},
	{
		name: "mariadb-pg-load", title: "MariaDB to PostgreSQL load: sysbench, 4 × 250k rows", headline: "MariaDB to PostgreSQL load",
		work: mariaToPg, subject: plain, peers: []contender{pgloader}, must: 3.5, aim: 5,
	},
	{
		name: "pg-delay", title: "PostgreSQL commit to visible, p99, at 1,000 transactions a second", headline: "PostgreSQL commit to visible, p99",
		work: pgPings, subject: plain, peers: []contender{subscription}, must: 1.0 / 3, aim: 1,
	},
	{
		name: "terraform-plan", title: "terraform plan over 1,000 table mappings",
		work: manyMappings, subject: plain, peers: []contender{idleProvider, echoProvider}, must: 1 / 1.5, aim: 1,
	},
}
