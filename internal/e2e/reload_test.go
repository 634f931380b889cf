package e2e

import (
	"sync"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
)

// onPostgres runs a test of the engine that no other database would add to.
func onPostgres(t *testing.T) *scene {
	t.Parallel()
	return newScene(t, testdb.Postgres(t), testdb.Postgres(t))
}

func TestReplicatingDeletesAgainRemovesKeptRows(t *testing.T) {
	s := onPostgres(t)
	s.items()
	s.Mappings = []api.TableMapping{{SourceTable: "item"}}
	s.apply()
	s.plant("item")
	s.Mappings[0].ReplicateDeletes = new(false)
	s.apply()
	s.write("DELETE FROM item WHERE id = 1")
	s.wait()
	s.holds("SELECT id FROM item ORDER BY id", "-1 1 2 3")
	s.Mappings[0].ReplicateDeletes = nil
	s.apply()
	s.equal()
}

func TestAReturningMappingIsExactUnderAppend(t *testing.T) {
	s := onPostgres(t)
	s.items()
	s.write("CREATE TABLE tally (n int)", "INSERT INTO tally VALUES (1)", "CREATE TABLE other (id int PRIMARY KEY)")
	s.Task.ExistingTarget = api.ExistingAppend
	s.apply()
	s.Mappings = []api.TableMapping{{SourceTable: "other"}}
	s.apply()
	s.write("DELETE FROM item WHERE id = 1")
	s.Mappings = nil
	s.apply()
	s.equal()
}

func TestKeptRowsSurviveReloads(t *testing.T) {
	s := onPostgres(t)
	s.items()
	s.write("CREATE TABLE article (LIKE item INCLUDING ALL)", "INSERT INTO article VALUES (9)", "CREATE TABLE tally (n int)", "INSERT INTO tally VALUES (1), (2)")
	keep := new(false)
	s.Mappings = []api.TableMapping{{SourceTable: "item", ReplicateDeletes: keep}, {SourceTable: "tally", ReplicateDeletes: keep}}
	s.apply()
	s.write("DELETE FROM item WHERE id = 1", "DELETE FROM tally WHERE n = 1")
	s.wait()
	s.Mappings = append(s.Mappings, api.TableMapping{SourceTable: "article", TargetTable: "item", ReplicateDeletes: keep})
	s.apply()
	s.holds("SELECT id FROM item ORDER BY id", "1 2 3 9")

	s.write("ALTER TABLE tally ALTER n TYPE int USING n * 10")
	s.fails("tally", "replicate_deletes")
	s.Task.Mode = api.FullLoad
	s.refused("tally", "key_columns")
	s.holds("SELECT n FROM tally ORDER BY n", "1 2")
}

func TestTasksThatStartTogetherShareATable(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.items()
		s.write("CREATE TABLE tally (n int)", "INSERT INTO tally VALUES (1), (2)")
		s.Target.Exec(s, "CREATE TABLE tally (n int)")
		s.Task.ExistingTarget = api.ExistingAppend
		var puts sync.WaitGroup
		ids := []string{"1", "2", "3"}
		for _, id := range ids {
			flow := s.Flow
			flow.Task.Name = "task" + id
			flow.Mappings = []api.TableMapping{{SourceTable: "item", Filter: where("id", api.OpEq, id)}, {SourceTable: "tally"}}
			puts.Go(func() {
				if err := s.Put(flow); err != nil {
					s.Error(err)
				}
			})
		}
		puts.Wait()
		for _, id := range ids {
			s.Wait(s, "task"+id)
		}
		testdb.Equal(s, s.Source, s.Target, "item")
		s.holds("SELECT n FROM tally ORDER BY n", "1 1 1 2 2 2")
	})
}

func TestAReloadFillsANewTargetInAnyMode(t *testing.T) {
	s := onPostgres(t)
	s.items()
	s.Task.Mode, s.Task.StartFrom, s.Task.ReloadTrigger = api.CDC, &api.StartFrom{Now: new(true)}, "1"
	s.apply()
	s.holds("SELECT id FROM item", "")
	s.Target, s.Task.Target, s.Task.ReloadTrigger = testdb.Postgres(t), "another", "2"
	s.apply()
	s.equal()
}

func TestANewTableMissesNoRowInCDCMode(t *testing.T) {
	s := onPostgres(t)
	s.items()
	s.Task.Mode = api.CDC
	s.apply()
	s.Target.Exec(s, "CREATE TABLE fresh (id int PRIMARY KEY)")
	s.write("CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1)")
	s.equal("fresh")
}

func TestVerifyAcceptsTheRowsThatATaskAppendedTo(t *testing.T) {
	s := onPostgres(t)
	s.items()
	s.Target.Exec(s, "CREATE TABLE item (id int PRIMARY KEY, name varchar(10), n int)")
	s.plant("item")
	s.Task.ExistingTarget = api.ExistingAppend
	s.apply()
	s.CLI("verify", rig.TaskName).Expect(s, 0)
}

func TestAReloadSparesRowsThatTheTaskDoesNotOwn(t *testing.T) {
	s := onPostgres(t)
	s.items()
	s.Target.Exec(s, "CREATE TABLE item (id int PRIMARY KEY, name varchar(10), n int); INSERT INTO item VALUES (9, 'theirs', 9)")
	s.Task.ExistingTarget, s.Mappings = api.ExistingAppend, []api.TableMapping{{SourceTable: "item"}}
	s.apply()
	s.Target.Exec(s, "UPDATE item SET name = 'spoiled' WHERE id = 1")
	s.Task.ReloadTrigger = "1"
	s.apply()
	const all = "1|a 2|b 3|c 9|theirs"
	s.holds("SELECT id, name FROM item ORDER BY id", all)

	s.Mappings[0].Filter = where("id", api.OpGt, "1")
	s.refused("item", "own")
	s.Mappings[0].TargetTable = "later_item"
	s.apply()
	s.holds("SELECT id, name FROM later_item ORDER BY id", "2|b 3|c")
	s.holds("SELECT id, name FROM item ORDER BY id", all)
}

func TestAReloadMendsADamagedTarget(t *testing.T) {
	s := onPostgres(t)
	s.items()
	s.apply()
	for _, damage := range []string{"DROP TABLE item", "ALTER TABLE item DROP COLUMN id"} {
		s.Target.Exec(s, damage)
		s.write("UPDATE item SET n = n + 1")
		s.fails("item", "reload")
		s.command("reload", "--table", "item", "--yes").Expect(s, 0)
		s.equal()
		s.holds("SELECT indexname FROM pg_indexes WHERE tablename = 'item'", "item_pkey")
	}
}
