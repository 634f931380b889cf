package task_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/postgres"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/task"
)

// lateDatabase lets something happen after a survey has read the ledger, and before it checks the log.
type lateDatabase struct {
	connector.Database
	meanwhile func()
}

type lateLog struct {
	changeLog
	meanwhile func()
}

func (d lateDatabase) Log() connector.Log { return lateLog{d.Database.Log(), d.meanwhile} }

func (l lateLog) Check(ctx context.Context, capture connector.Capture, from connector.Position) (api.Findings, error) {
	l.meanwhile()
	return l.changeLog.Check(ctx, capture, from)
}

func lateEngine(meanwhile func()) task.Engine {
	meanwhile = sync.OnceFunc(meanwhile)
	return task.Engine{Drivers: map[api.Engine]connector.Driver{
		api.Postgres: func(ctx context.Context, config connector.Config) (connector.Database, error) {
			db, err := postgres.Open(ctx, config)
			return lateDatabase{db, meanwhile}, err
		},
	}}
}

func TestAPlanIsNotMisledByATaskThatMovesOn(t *testing.T) {
	server := testdb.Start(t, testdb.KindPostgres, testdb.Options{Settings: []string{"max_slot_wal_keep_size=-1"}})
	source, target := server.Database(t), testdb.Postgres(t)
	source.Exec(t, "CREATE TABLE item (id serial PRIMARY KEY)")
	spec := task.Spec{
		Task: api.Task{Name: "task"}, Source: source.Config(), Target: target.Config(),
		Mappings: []mapping.Rules{{TableMapping: api.TableMapping{Name: "all", Include: []string{"*"}}}},
	}
	// moveOn runs the task until the source has released all the log that there is now.
	moveOn := func() {
		runner := lateEngine(func() {}).NewRunner(spec, task.Host{
			Log: slog.New(slog.DiscardHandler), Report: func(api.Status) {}, Remember: func(context.Context, task.Memory) error { return nil },
		})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { _ = runner.Stream(ctx) })
		end := source.Value(t, "SELECT pg_current_wal_insert_lsn()::text")
		testenv.Eventually(t, func() error {
			source.Exec(t, "INSERT INTO item DEFAULT VALUES")
			if source.Value(t, `SELECT 1 FROM pg_replication_slots WHERE database = current_database() AND active AND NOT temporary
				AND confirmed_flush_lsn > $1::text::pg_lsn`, end) == "" || target.Value(t, "SELECT to_regclass('item_pkey')") == "NULL" {
				return fmt.Errorf("the task has not passed %s", end)
			}
			return nil
		})
	}
	plan := func(from api.StartFrom, meanwhile func(), want string) {
		t.Helper()
		proposed := spec
		proposed.Task.StartFrom = &from
		findings, err := lateEngine(meanwhile).Plan(t.Context(), proposed)
		testenv.Must(t, err)
		var codes []api.Code
		for _, f := range findings {
			codes = append(codes, f.Code)
		}
		if fmt.Sprint(codes) != want {
			t.Errorf("want the findings %s, have %s: %v", want, codes, findings)
		}
	}
	here := func() api.StartFrom {
		source.Exec(t, "INSERT INTO item DEFAULT VALUES")
		return api.StartFrom{Position: source.Value(t, "SELECT pg_current_wal_lsn()::text")}
	}
	moveOn()

	// The task keeps its slot, so it gets none of the advice for a new one.
	plan(api.StartFrom{Now: new(true)}, moveOn, fmt.Sprint([]api.Code{api.CodeSkip}))
	// A point that the task has passed is out of reach, unless it passed it by starting there.
	plan(here(), moveOn, fmt.Sprint([]api.Code{api.CodeGap}))
	spec.Task.StartFrom = new(here())
	plan(*spec.Task.StartFrom, moveOn, "[]")
}
