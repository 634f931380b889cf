package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/client"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

func TestReloadBesideTheStream(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.write("CREATE TABLE big (id int PRIMARY KEY, n int)", "INSERT INTO big SELECT g, 0 FROM "+s.series(1000), "CREATE TABLE tally (id int)")
		s.Task.MaxLoadRowsPerSecond = new(int64(500))
		s.Mappings = []api.TableMapping{{SourceTable: "big"}, {SourceTable: "tally"}}
		s.apply()
		stop := s.keepWriting(func(i int) string {
			return fmt.Sprintf("UPDATE big SET n = n + 1 WHERE id = %d; INSERT INTO tally VALUES (%d)", 1+i%1000, i)
		})
		s.plant("big")
		s.plant("tally")
		s.command("reload", "--table", "BIG", "--yes").Expect(s, 0)
		tallies := map[string]bool{}
		testenv.Eventually(s, func() error {
			loading := s.Status(s, rig.TaskName).Status == api.StatusLoading
			tally, rows := s.Target.Value(s, "SELECT count(*) FROM tally"), s.Target.Value(s, "SELECT count(*) FROM big")
			if rows == "1000" {
				return nil
			}
			if rows != "1001" {
				s.Fatalf("a reader saw %s rows during the reload", rows)
			}
			if loading {
				tallies[tally] = true
			}
			return fmt.Errorf("the reload has not ended")
		})
		stop()
		s.wait()
		if len(tallies) < 2 || s.reloaded("tally") {
			s.Fatalf("the other table did not go on streaming: %v", tallies)
		}
		s.equal()
	})
}

func TestTriggersActOncePerValue(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.items()
		s.write("CREATE TABLE other (id int PRIMARY KEY)")
		s.Mappings = []api.TableMapping{{SourceTable: "item"}, {SourceTable: "other"}}
		s.apply()
		expect := func(step string, change func(), item, other bool) {
			s.Helper()
			s.plant("item")
			s.plant("other")
			change()
			s.apply()
			if a, b := s.reloaded("item"), s.reloaded("other"); a != item || b != other {
				s.Fatalf("%s: reloaded are item %v and other %v", step, a, b)
			}
		}
		expect("mapping", func() { s.Mappings[0].ReloadTrigger = "1" }, true, false)
		expect("task", func() { s.Task.ReloadTrigger = "1" }, true, true)
		expect("edit", func() { s.Task.Description, s.Task.WriteMode = "edited", api.Confirmed }, false, false)
		expect("filter", func() { s.Mappings[1].Filter = where("id", api.OpGt, "0") }, false, true)
		expect("rebuilt runtime", func() {
			s.Kill(s)
			s.write("INSERT INTO item VALUES (4, 'd', 4)")
			s.Runtime = rig.Serve(s)
		}, false, false)
		s.equal()
	})
}

func TestStartFrom(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.items()
		s.Task.Mode, s.Task.DesiredState, s.Task.StartFrom = api.CDC, api.Stopped, &api.StartFrom{Now: new(true)}
		s.Define(s, s.Flow)
		s.write("INSERT INTO item VALUES (4, 'd', 4)")
		s.Task.DesiredState = api.Running
		s.apply()
		s.holds("SELECT id FROM item", "4")

		s.command("stop").Expect(s, 0)
		s.write("INSERT INTO item VALUES (5, 'skipped', 5)")
		point := time.Now().Truncate(time.Second).Add(time.Second)
		time.Sleep(time.Until(point) + 50*time.Millisecond)
		s.write("INSERT INTO item VALUES (6, 'f', 6)")
		s.command("resume", "--from-time", point.Format(time.RFC3339)).Expect(s, 0)
		s.wait()
		s.holds("SELECT id FROM item ORDER BY id", "4 6")

		position := s.Status(s, rig.TaskName).Position
		s.write("UPDATE item SET id = 7 WHERE id = 6", "INSERT INTO item VALUES (6, 'again', 6)", "DELETE FROM item WHERE id = 4")
		s.wait()
		s.Task.StartFrom = &api.StartFrom{Position: position}
		if s.Source.Engine == api.Postgres {
			s.Task.StartFrom.Position = "0/1000"
			s.refused("earliest")
			return
		}
		s.Target.Exec(s, "UPDATE item SET name = 'damaged'")
		s.apply()
		s.holds("SELECT id, name FROM item ORDER BY id", "6|again 7|f")

		s.write("CREATE TABLE tally (n int)")
		s.wait()
		s.command("resume", "--from-time", point.Format(time.RFC3339)).Expect(s, 1, "tally", "twice")
	})
}

func TestGoingBackNamesTheTablesThatNeedAReload(t *testing.T) {
	t.Parallel()
	s := newScene(t, testdb.MySQL(t), testdb.Postgres(t))
	s.items()
	s.write("CREATE TABLE part (id int PRIMARY KEY, item int, FOREIGN KEY (item) REFERENCES item (id) ON DELETE CASCADE)",
		"CREATE TABLE stock (id int PRIMARY KEY, n int NOT NULL)", "INSERT INTO part VALUES (1, 1), (2, 2)", "INSERT INTO stock VALUES (1, 0)")
	s.Mappings = []api.TableMapping{{SourceTable: "item"}, {Include: []string{"part", "stock"}}}
	s.Rules = []api.ConflictRule{{Tables: []string{"stock"}, UpdateRowExists: &api.ResolveUpdate{
		Resolve: api.Resolve{Resolution: api.Overwrite},
		Groups:  []api.ColumnGroup{{Columns: []string{"n"}, Resolve: api.Resolve{Resolution: api.UseDelta}}},
	}}}
	s.apply()
	s.Task.StartFrom = &api.StartFrom{Position: s.Status(s, rig.TaskName).Position}
	s.write("UPDATE stock SET n = n + 5", "DELETE FROM item WHERE id = 1", "INSERT INTO item VALUES (1, 'again', 1)", "INSERT INTO part VALUES (3, 1)")
	s.wait()
	s.refused("twice", ".part", ".stock", "reload_trigger")
	s.Mappings[1].ReloadTrigger = "1"
	s.apply()
	s.equal()
}

func TestASlotCanBeAdopted(t *testing.T) {
	t.Parallel()
	s := newScene(t, testdb.Postgres(t), testdb.Postgres(t))
	s.items()
	s.write("CREATE PUBLICATION mine FOR TABLE item", "SELECT pg_create_logical_replication_slot('adopted', 'pgoutput')", "INSERT INTO item VALUES (4, 'd', 4)")
	s.Task.Mode, s.Task.Slot, s.Task.Publication = api.CDC, "adopted", "mine"
	s.apply()
	s.holds("SELECT id FROM item", "4")
}

func TestAnotherDatabaseIsRefused(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.items()
		s.apply()
		source, target := s.Source, s.Target
		s.Source = source.Server.Database(s)
		s.items()
		s.refused("database")
		s.Source, s.Target = source, target.Server.Database(s)
		s.refused("another database")
		s.Target = target
		s.write("INSERT INTO item VALUES (4, 'd', 4)")
		s.equal()
	})
}

func TestTwoRuntimesNeverBothApply(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.write("CREATE TABLE tally (n int)")
		s.apply()
		stop := s.keepWriting(func(i int) string { return fmt.Sprintf("INSERT INTO tally VALUES (%d)", i) })
		first := s.Runtime
		s.Runtime = rig.Serve(s)
		s.apply()
		s.says(first.Await(s, rig.TaskName, api.StatusFailed).Error, "another runtime")
		if _, err := first.Client.Tasks.Delete(s.Context(), rig.TaskName, client.Write{}); err != nil {
			s.Fatal(err)
		}
		stop()
		s.equal()
	})
}

func TestAnOldReloadIsNotDoneAgain(t *testing.T) {
	t.Parallel()
	s := newScene(t, testdb.Postgres(t), testdb.Postgres(t))
	s.write("CREATE TABLE item (id int PRIMARY KEY)", "INSERT INTO item VALUES (1)")
	s.apply()
	s.command("reload", "--yes").Expect(s, 0)
	s.wait()
	s.Stop(t)
	s.Start(t)
	s.wait()
	s.Stop(t)
	s.Target.Exec(t, "DROP SCHEMA rowsync CASCADE; DROP TABLE item")
	s.Start(t)
	s.fails("no checkpoint of this task")
}
