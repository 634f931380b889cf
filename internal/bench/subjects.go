package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// rowsync runs a task, with roundTrip added to the way to each database. The flow's databases are left out.
func rowsync(name string, flow rig.Flow, roundTrip time.Duration) contender {
	return contender{name: name, apart: flow.Task.ManageSource, prepare: func(t T, source, target *testdb.DB) mover {
		ctx, flow := context.Background(), flow
		flow.Source, flow.Target = distant(t, source, roundTrip), distant(t, target, roundTrip)
		r := rig.Serve(t)
		return mover{
			runtime: r,
			load: func() {
				testenv.Must(t, r.Put(flow))
				catchUp(t, r)
			},
			pause: func() {
				testenv.Must(t, r.Client.Stop(ctx, rig.TaskName, api.StopRequest{}))
				r.Stop(t) // so that peak memory is that of the backlog
				r.Start(t)
			},
			resume: func() { testenv.Must(t, r.Client.Resume(ctx, rig.TaskName, api.ResumeRequest{})) },
			watch: func() {
				if status := r.Status(t, rig.TaskName); status.Status == api.StatusFailed {
					t.Fatalf("%s failed: %s", name, status.Error)
				}
			},
			end: func() { r.Stop(t) },
		}
	}}
}

// catchUp, unlike the rig's Wait, has patience for any scale.
func catchUp(t T, r *rig.Runtime) {
	testenv.Must(t, r.Client.Wait(context.Background(), rig.TaskName, api.WaitCaughtUp))
}

func task(name string, settings api.Task, rules ...api.ConflictRule) contender {
	return rowsync(name, rig.Flow{Task: settings, Rules: rules}, 0)
}

var (
	plain     = task("rowsync", api.Task{})
	fullLoad  = task("plain load", api.Task{Mode: api.FullLoad})
	confirmed = task("confirmed", api.Task{WriteMode: api.Confirmed})
	tolerant  = task("fault_tolerant", api.Task{WriteMode: api.FaultTolerant, StopOnErrors: new(int64(0))})
)

// workers commit apart, so a last row in the target does not show that all are done.
func workers(n int64) contender {
	return task(fmt.Sprint(n, " workers"), api.Task{ApplyWorkers: &n}).with(func(t T, _, _ *testdb.DB, m *mover) {
		resume := m.resume
		m.resume = func() { resume(); catchUp(t, m.runtime) }
	})
}

// All below work on a table named events, with the columns id, amount and happened.

func mapping(name string, mode api.Mode, events api.TableMapping) contender {
	events.SourceTable = "events"
	return rowsync(name, rig.Flow{Task: api.Task{Mode: mode}, Mappings: []api.TableMapping{events, {Include: []string{"*"}}}}, 0)
}

// showing returns a contender whose target should hold the result of a query on the source.
func (c contender) showing(query string) contender {
	return c.with(func(_ T, _, _ *testdb.DB, m *mover) { m.shows = map[string]string{"events": query} })
}

func where(column string, op api.Operator, value string) []api.Condition {
	return []api.Condition{{Comparison: api.Comparison{Column: column, Op: op, Values: []string{value}}}}
}

// mapped renames one column of indexedTable, drops another and has a filter that every row passes.
var mapped = mapping("mapped", api.FullLoad, api.TableMapping{
	Columns: []api.Column{
		{Name: "id"}, {Name: "account"}, {Name: "kind", Alias: "category"}, {Name: "amount"}, {Name: "happened"}, {Name: "reference"}, {Name: "note"}, {Name: "details"},
	},
	Filter: where("amount", api.OpGe, "0"),
}).showing("SELECT id, account, kind, amount, happened, reference, note, details FROM events")

const filteredRows = "SELECT * FROM events WHERE account > 5000"

var (
	filtered             = mapping("filtered", "", api.TableMapping{Filter: where("account", api.OpGt, "5000")}).showing(filteredRows)
	filteredSubscription = subscriptionTo("filtered subscription", "TABLE finish, events WHERE (account > 5000)").showing(filteredRows)
)

// masked hashes a column of a shape. Its key fills one block of SHA-256, so the pads of the HMAC are 64 times ] and 7.
var masked = mapping("masked", "", api.TableMapping{
	MaskKey: new(strings.Repeat("k", 64)), MaskKeyVersion: new(int64(1)),
	ColumnRules: []api.ColumnRule{{Names: []string{"email"}, Mask: api.MaskHash}},
}).showing("SELECT id, account, kind, amount, happened, {masked email} AS email, note FROM events")

// loaded returns a contender that loads beforehand, and is timed on the step that next returns.
func (c contender) loaded(next func(t T, source, target *testdb.DB, m *mover) func()) contender {
	return c.with(func(t T, source, target *testdb.DB, m *mover) {
		m.load()
		m.load = next(t, source, target, m)
		settle(t, source)
		settle(t, target)
	})
}

// incrementalRun changes 1% of the rows. With deletes, a tenth as many are deleted.
func incrementalRun(name string, deletes bool) contender {
	events := api.TableMapping{ReplicateDeletes: &deletes, Incremental: &api.Incremental{CursorColumn: "happened"}}
	return mapping(name, api.IncrementalMode, events).loaded(func(t T, source, _ *testdb.DB, m *mover) func() {
		if deletes {
			execute(t, source, "DELETE FROM events WHERE {random} < 0.001")
		}
		source.Exec(t, "UPDATE events SET amount = amount + 1, happened = now() WHERE id % 100 = 0")
		return func() {
			testenv.Must(t, m.runtime.Client.Run(context.Background(), rig.TaskName, api.RunRequest{}))
			catchUp(t, m.runtime)
		}
	})
}

// command times commands of the command line, one after the other, on a task that has loaded.
func (c contender) command(commands ...string) contender {
	c.name = strings.Join(commands, ", ")
	return c.loaded(func(t T, _, _ *testdb.DB, m *mover) func() {
		return func() {
			for _, command := range commands {
				m.runtime.CLI(append(strings.Fields(command), rig.TaskName)...).Expect(t, 0)
			}
		}
	})
}

var stopped = plain.with(func(_ T, _, _ *testdb.DB, m *mover) {
	load := m.load
	m.load = func() { load(); m.pause() }
})

// refuse has a PostgreSQL target refuse the rows that fail a check. The rejects are replayed after the time is taken,
// so that the contents can be compared.
func refuse(t T, target *testdb.DB, check string) {
	target.Exec(t, "ALTER TABLE events ADD CONSTRAINT picky CHECK ("+check+") NOT VALID")
}

func replay(t T, target *testdb.DB, m *mover) {
	target.Exec(t, "ALTER TABLE events DROP CONSTRAINT IF EXISTS picky")
	replayed, err := m.runtime.Client.Replay(context.Background(), rig.TaskName)
	testenv.Must(t, err)
	t.Logf("  %d rejects", replayed.Applied)
}

// refusing has one row in 10,000 of a backlog refused.
var refusing = tolerant.with(func(t T, _, target *testdb.DB, m *mover) {
	m.before = func() { refuse(t, target, "id % 10000 <> 1") }
	m.after = func() { replay(t, target, m) }
})

// rejecting has a reject for every row once it has loaded.
var rejecting = tolerant.with(func(t T, source, target *testdb.DB, m *mover) {
	load := m.load
	m.load = func() {
		load()
		refuse(t, target, "false")
		source.Exec(t, "UPDATE events SET amount = amount + 1")
		catchUp(t, m.runtime)
	}
	m.after = func() { replay(t, target, m) }
})

var latestWins = []api.ConflictRule{
	{Tables: []string{"events"}, LatestWins: &api.LatestWins{Column: "happened", DeltaColumns: []string{"amount"}}},
	{Tables: []string{"finish"}, LatestWins: &api.LatestWins{Column: "id"}},
}

// ruled looks for conflicts, and finds none.
var ruled = task("conflict rule", api.Task{ManageSource: true}, latestWins...)

// twoWay has its target update 1.5% of the rows while it is paused. Two thirds of randomWrites go to existing rows, so
// 1% of them conflict.
var twoWay = task("two-way", api.Task{Bidirectional: true, ManageSource: true}, latestWins...).with(func(t T, _, target *testdb.DB, m *mover) {
	m.before = func() {
		target.Exec(t, "UPDATE events SET amount = amount + 5, happened = happened + interval '1' second WHERE id % 200 < 3")
	}
	m.after = func() { catchUp(t, m.runtime) }
})

// terraform is timed from the start of an apply, which creates all the resources, until a first row can be read.
var terraform = task("terraform apply", api.Task{}).with(func(t T, source, target *testdb.DB, m *mover) {
	tf := m.runtime.Terraform(t)
	tf.Connection(t, "source", source)
	tf.Connection(t, "target", target)
	tf.Write(t, "main.tf", `resource "rowsync_table_mapping" "all" {
	  name    = "all"
	  include = ["*"]
	}
	resource "rowsync_task" "all" {
	  name           = "`+rig.TaskName+`"
	  source         = rowsync_connection.source.name
	  target         = rowsync_connection.target.name
	  table_mappings = [rowsync_table_mapping.all.ref]
	}`)
	tf.Run("validate").Expect(t, 0) // after init, which is not timed
	applied := make(chan rig.Result, 1)
	m.after = func() { (<-applied).Expect(t, 0); catchUp(t, m.runtime) }
	m.load = func() {
		go func() { applied <- tf.TryApply() }()
		testenv.Eventually(t, func() error { return target.SQL().QueryRow("SELECT 1 FROM events LIMIT 1").Scan(new(int)) })
	}
})
