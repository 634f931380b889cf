package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// workersBacklog leaves a stopped task of three workers some transactions to apply.
func workersBacklog(s *scene, transactions ...string) {
	s.write("CREATE TABLE spread (id int PRIMARY KEY, n int)", "INSERT INTO spread SELECT g, 0 FROM "+s.series(1000),
		"CREATE TABLE swapped (id int PRIMARY KEY, code int UNIQUE)", "INSERT INTO swapped SELECT g, g FROM "+s.series(400),
		"CREATE TABLE keyless (n int)")
	s.Task.ApplyWorkers = new(int64(3))
	s.apply()
	s.command("stop").Expect(s, 0)
	s.Await(s, rig.TaskName, api.StatusStopped)
	s.write(transactions...)
}

// workersWrites is one transaction, none of whose changes can be applied twice without a trace.
func workersWrites(s *scene) string {
	return fmt.Sprintf(`BEGIN; UPDATE spread SET n = n + 1; DELETE FROM spread WHERE id > 900; INSERT INTO spread SELECT g + 1000, 5 FROM %s;
		UPDATE swapped SET code = -code; UPDATE swapped SET code = 401 + code; INSERT INTO keyless SELECT 1 FROM %[1]s; COMMIT`, s.series(500))
}

func TestWorkersApplyEachChangeOnceAfterAKill(t *testing.T) {
	onBoth(t, func(s *scene) {
		workersBacklog(s, workersWrites(s))
		lock, err := s.Target.SQL().Begin()
		testenv.Must(s, err)
		_, err = lock.Exec("UPDATE spread SET n = n WHERE id = 1")
		testenv.Must(s, err)
		s.command("resume").Expect(s, 0)
		testenv.Eventually(s, func() error {
			if s.Target.Value(s, "SELECT count(*) FROM spread WHERE n = 5") == "0" {
				return fmt.Errorf("no worker has committed")
			}
			return nil
		})
		s.Kill(s)
		s.holds("SELECT n FROM spread WHERE id = 1", "0")
		testenv.Must(s, lock.Rollback())
		s.write("UPDATE spread SET n = n + 1 WHERE id > 500", "INSERT INTO keyless VALUES (1)")

		// What the three have done holds for any number that follows them.
		s.Task.ApplyWorkers = nil
		s.Start(s)
		s.apply()
		s.equal()
		if status := s.Status(s, rig.TaskName); status.Conflicts != 0 {
			s.Errorf("%d conflicts", status.Conflicts)
		}
	})
}

func TestWorkersGoOnAfterARefusedRow(t *testing.T) {
	onBoth(t, func(s *scene) {
		workersBacklog(s, workersWrites(s))
		s.Target.Exec(s, "INSERT INTO spread VALUES (1250, -1)")
		s.command("resume")
		s.fails("insert_row_exists", "id=1250")
		if s.Target.Value(s, "SELECT count(*) FROM spread WHERE n = 5") == "0" {
			s.Errorf("no worker has committed")
		}
		s.Target.Exec(s, "DELETE FROM spread WHERE id = 1250")
		s.resume()
		s.equal()

		s.write("UPDATE spread SET n = n + 1", "UPDATE spread SET id = id + 5000", "INSERT INTO keyless SELECT 2 FROM "+s.series(600))
		s.equal()
	})
}

func TestWorkersSharesFollowARenamedTable(t *testing.T) {
	t.Parallel()
	s := newScene(t, testdb.Postgres(t), testdb.Postgres(t))
	workersBacklog(s, "INSERT INTO spread VALUES (7000, 0)")
	// A wait leaves a message in the log, at which a rename is noticed ahead of the transactions that follow.
	slot := s.Source.Value(s, "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")
	s.write("SELECT pg_logical_emit_message(false, 'rowsync.barrier', '"+strings.TrimPrefix(slot, "rowsync_")+"')", workersWrites(s))
	s.Target.Exec(s, "INSERT INTO spread VALUES (7000, -1)")
	s.command("resume")
	s.fails("id=7000")
	s.write("ALTER TABLE keyless RENAME TO renamed", "ALTER TABLE swapped RENAME TO other")
	s.Target.Exec(s, "DELETE FROM spread WHERE id = 7000")
	s.resume()
	s.equal()
}

// A rejected change of a key ties the old key to the new one.
func TestWorkersKeepATableWithRejectsTogether(t *testing.T) {
	t.Parallel()
	s := newScene(t, testdb.Postgres(t), testdb.Postgres(t))
	s.Task.ErrorActions = map[string]api.ErrorAction{"23514": api.ActionReject, "23505": api.ActionIgnore}
	workersBacklog(s)
	s.Target.Exec(s, "ALTER TABLE spread ADD CHECK (n >= 0)")
	s.write("UPDATE spread SET id = id + 10000, n = -1 WHERE id <= 40")
	s.resume()
	s.write("UPDATE spread SET n = 7; INSERT INTO spread SELECT g, 1 FROM generate_series(1, 40) g")
	s.equal()
}

func TestWorkersStopAtTheLimitOfRejects(t *testing.T) {
	t.Parallel()
	s := newScene(t, testdb.Postgres(t), testdb.Postgres(t))
	s.Task.WriteMode, s.Task.StopOnErrors = api.FaultTolerant, new(int64(10))
	workersBacklog(s, "UPDATE spread SET n = CASE WHEN id <= 15 THEN -1 ELSE 1 END")
	s.Target.Exec(s, "ALTER TABLE spread ADD CHECK (n >= 0)")
	s.command("resume")
	s.fails("stop_on_errors")
}

func TestASourceThatLacksWhatWorkersAppliedIsAGap(t *testing.T) {
	t.Parallel()
	s := newScene(t, testdb.Start(t, testdb.KindPostgres, testdb.Options{}).Database(t), testdb.Postgres(t))
	workersBacklog(s)
	restored := s.Source.On(t, s.Source.Server.Copy(t))
	s.write(workersWrites(s))
	s.Target.Exec(s, "INSERT INTO spread VALUES (1250, -1)")
	s.command("resume")
	s.fails("id=1250")
	s.Target.Exec(s, "DELETE FROM spread WHERE id = 1250")
	s.Source = restored
	_ = s.Put(s.Flow) // The new address takes effect, whether or not the task's own write is refused.
	s.command("resume")
	s.fails("the source was restored")
	s.Task.ReloadTrigger = "again"
	s.apply()
	s.write(workersWrites(s))
	s.equal()
}
