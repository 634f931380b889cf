package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

const pickyItem = "CREATE TABLE item (id int PRIMARY KEY, name varchar(10), n smallint, CONSTRAINT low CHECK (n < 5 OR n > 9))"

func (s *scene) rejects() (rejects []api.Reject) {
	s.Helper()
	for line := range strings.Lines(s.command("rejects").Expect(s, 0).Stdout) {
		var reject api.Reject
		testenv.Must(s, json.Unmarshal([]byte(line), &reject))
		rejects = append(rejects, reject)
	}
	return rejects
}

func TestBufferedStopsAtTheRow(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.items()
		s.Target.Exec(s, pickyItem)
		s.apply()
		s.command("stop").Expect(s, 0)
		s.write("INSERT INTO item SELECT 10 + g, 'x', 1 FROM "+s.series(100), "UPDATE item SET n = 4 WHERE id = 1",
			"INSERT INTO item VALUES (4, 'd', 4), (5, 'e', 7)", "UPDATE item SET n = 0 WHERE id = 2")
		s.command("resume")
		s.fails("item", "id=5", "low")
		s.holds("SELECT id, n FROM item WHERE id < 10 OR id = 110 ORDER BY id", "1|4 2|2 3|3 110|1")
		s.Target.Exec(s, "ALTER TABLE item DROP CONSTRAINT low")
		s.resume()
		s.equal()

		s.Target.Exec(s, "DELETE FROM item WHERE id IN (1, 2)")
		s.write("DELETE FROM item WHERE id = 1", "UPDATE item SET n = 1 WHERE id = 2")
		s.fails("update_row_missing", "id=2")
	})
}

func TestFaultTolerantSetsRowsAside(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.items()
		s.write("INSERT INTO item VALUES (4, 'in load', 7)")
		s.Target.Exec(s, pickyItem)
		s.Task.WriteMode, s.Task.StopOnErrors = api.FaultTolerant, new(int64(4))
		s.apply()
		s.write("INSERT INTO item VALUES (5, 'too large', 70000), (6, 'fine', 1)", "UPDATE item SET n = 8 WHERE id = 1")
		s.wait()
		s.write("UPDATE item SET name = 'newer' WHERE id IN (4, 5)")
		s.wait()
		s.holds("SELECT id, n FROM item ORDER BY id", "1|1 2|2 3|3 6|1")
		rejects := s.rejects()
		if len(rejects) != 3 || s.Status(s, rig.TaskName).PendingRejects != 3 {
			s.Fatalf("want three rejects, have %+v", rejects)
		}
		for _, reject := range rejects {
			if reject.Code == "" || reject.Position == "" || *reject.Row["id"] != "1" && *reject.Row["name"] != "newer" {
				s.Fatalf("the reject is not whole: %+v", reject)
			}
		}

		s.Target.Exec(s, s.pick("ALTER TABLE item ALTER n TYPE int", "ALTER TABLE item MODIFY n int"))
		s.command("rejects", "--replay")
		s.holds("SELECT * FROM item WHERE id = 5", "5|newer|70000")
		s.write("INSERT INTO item VALUES (7, 'g', 7)", "INSERT INTO item VALUES (8, 'h', 8)")
		s.fails("stop_on_errors")
		s.Target.Exec(s, "ALTER TABLE item DROP CONSTRAINT low")
		s.command("rejects", "--replay").Expect(s, 0)
		s.resume()
		s.equal()
		if rejects := s.rejects(); rejects != nil {
			s.Fatalf("rejects are left: %+v", rejects)
		}
	})
}

func TestErrorActionsAndReload(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.items()
		s.Target.Exec(s, pickyItem)
		s.Task.ErrorActions = map[string]api.ErrorAction{s.pick("23514", "3819"): api.ActionReject, s.pick("23505", "1062"): api.ActionIgnore}
		s.apply()
		s.Target.Exec(s, "INSERT INTO item VALUES (4, 'mine', 0)")
		s.write("INSERT INTO item VALUES (4, 'd', 4), (5, 'e', 7), (6, 'f', 1)")
		s.wait()
		s.holds("SELECT id, name FROM item WHERE id > 3 ORDER BY id", "4|mine 6|f")
		if rejects := s.rejects(); len(rejects) != 1 {
			s.Fatalf("want one reject, have %+v", rejects)
		}
		s.Target.Exec(s, "ALTER TABLE item DROP CONSTRAINT low")
		s.command("reload", "--table", "item", "--yes").Expect(s, 0)
		s.equal()
		if rejects := s.rejects(); rejects != nil {
			s.Fatalf("a reload left rejects: %+v", rejects)
		}
	})
}

func TestConfirmedShowsTriggersEveryChange(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.items()
		s.Task.WriteMode = api.Confirmed
		s.apply()
		s.command("stop").Expect(s, 0)
		s.Target.Exec(s, "CREATE TABLE seen (step serial, n int, tx bigint)")
		s.Target.Admin(s, s.pick(`CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.seen (n, tx) VALUES (NEW.n, txid_current()); RETURN NULL; END';
			CREATE TRIGGER see AFTER UPDATE ON item FOR EACH ROW EXECUTE FUNCTION see(); ALTER TABLE item ENABLE ALWAYS TRIGGER see`,
			"CREATE TRIGGER see AFTER UPDATE ON item FOR EACH ROW INSERT INTO seen (n) VALUES (NEW.n)"))
		if s.Target.Engine == api.MySQL {
			s.refused("triggers", "allow_target_triggers")
			s.Task.AllowTargetTriggers = true
		}
		s.Source.Script(s, "BEGIN; UPDATE item SET n = 10 WHERE id = 1; UPDATE item SET n = 11 WHERE id = 1; COMMIT; UPDATE item SET n = 12 WHERE id = 1;")
		s.apply()
		s.holds("SELECT n FROM seen ORDER BY step", "10 11 12")
		s.holds("SELECT count(DISTINCT tx) FROM seen", s.pick("2", "0"))
	})
}

func TestRejectsFollowSchemaChanges(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.items()
		s.write("CREATE TABLE tally (n int)")
		s.Target.Exec(s, pickyItem)
		s.Target.Exec(s, "CREATE TABLE tally (n int CHECK (n < 5))")
		s.Task.WriteMode = api.FaultTolerant
		s.apply()
		s.write("INSERT INTO item VALUES (4, 'd', 7), (5, 'e', 7)", "INSERT INTO tally VALUES (1), (7)")
		s.wait()
		s.write("ALTER TABLE item RENAME COLUMN name TO title", "ALTER TABLE item RENAME TO article", "DELETE FROM article WHERE id = 5",
			"ALTER TABLE tally ADD COLUMN m int DEFAULT 1", "DELETE FROM tally WHERE n = 7")
		s.wait()
		s.Target.Exec(s, "ALTER TABLE article DROP CONSTRAINT low")
		s.command("rejects", "--replay").Expect(s, 0)
		s.equal()
	})
}

func TestAnActionForValuesThatDoNotFit(t *testing.T) {
	s := onPostgres(t)
	s.items()
	s.Target.Exec(s, pickyItem)
	s.Task.ErrorActions = map[string]api.ErrorAction{"check_violation": api.ActionReject}
	s.refused("not an error code")
	s.Task.ErrorActions = map[string]api.ErrorAction{"value_does_not_fit": api.ActionReject}
	s.apply()
	s.write("INSERT INTO item VALUES (4, 'd', 70000)")
	s.wait()
	if rejects := s.rejects(); len(rejects) != 1 || strings.Contains(rejects[0].Error, "resume") {
		s.Fatalf("want one reject, with no advice for a stopped task; have %+v", rejects)
	}
}

func TestARunWithdrawsTheRejectsOfDeletedRows(t *testing.T) {
	onBoth(t, func(s *scene) {
		const recent, old = "CURRENT_TIMESTAMP", "'2001-01-01'"
		s.write("CREATE TABLE item (id int PRIMARY KEY, n int, at timestamp NULL)", "INSERT INTO item VALUES (1, 1, "+old+"), (2, 2, "+old+")")
		s.Target.Exec(s, "CREATE TABLE item (id smallint PRIMARY KEY, n int, at timestamp NULL, CONSTRAINT low CHECK (n < 5))")
		s.Task.Mode, s.Task.WriteMode = api.IncrementalMode, api.FaultTolerant
		s.Mappings = []api.TableMapping{{
			SourceTable: "item", Filter: where("n", api.OpLt, "100"), Incremental: &api.Incremental{CursorColumn: "at", DeleteLookbackDays: new(int64(30))},
		}}
		s.apply()
		s.write("UPDATE item SET n = 7, at = "+recent+" WHERE id = 1",
			"INSERT INTO item SELECT g + 2, 7, "+recent+" FROM "+s.series(10)+" WHERE g <= 3", "INSERT INTO item VALUES (70000, 1, "+recent+")")
		s.run()
		pending := func(want int) {
			s.Helper()
			if rejects := s.rejects(); len(rejects) != want || s.Status(s, rig.TaskName).PendingRejects != int64(want) {
				s.Fatalf("want %d rejects, have %+v", want, rejects)
			}
		}
		pending(5)
		// A key that does not fit takes a scan of the source's keys, and the others a lookup.
		s.write("DELETE FROM item WHERE id IN (3, 70000)")
		s.run()
		pending(3)
		s.write("DELETE FROM item WHERE id = 1", "UPDATE item SET n = 100 WHERE id = 4")
		s.run()
		pending(1)
		s.Target.Exec(s, "ALTER TABLE item DROP CONSTRAINT low")
		s.command("rejects", "--replay").Expect(s, 0)
		s.holds("SELECT id, n FROM item ORDER BY id", "2|2 5|7")
	})
}

func TestRejectsOfTablesThatLeaveAreNoLongerPending(t *testing.T) {
	onBoth(t, func(s *scene) {
		for _, table := range []string{"stays", "unmapped", "dropped"} {
			s.write("CREATE TABLE "+table+" (id int PRIMARY KEY, note varchar(20))", "INSERT INTO "+table+" VALUES (7, 'row of "+table+"')")
			s.Target.Exec(s, "CREATE TABLE "+table+" (id int PRIMARY KEY CHECK (id < 5), note varchar(20))")
			s.Mappings = append(s.Mappings, api.TableMapping{Include: []string{table}})
		}
		s.Task.WriteMode = api.FaultTolerant
		s.apply()
		s.write("DROP TABLE dropped")
		s.wait()
		s.Mappings = s.Mappings[:1]
		s.apply()
		if rejects := s.rejects(); len(rejects) != 1 || !strings.HasSuffix(rejects[0].Table, "stays") || s.Status(s, rig.TaskName).PendingRejects != 1 {
			s.Fatalf("want the reject of the table that stays, have %+v", rejects)
		}
		s.command("conflicts").Expect(s, 0, "rejected_insert", "abandoned", "row of unmapped", "row of dropped")
	})
}
