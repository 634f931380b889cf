package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/client"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

const accountColumns = "(id int PRIMARY KEY, name varchar(20), note varchar(20), balance bigint, ts bigint)"

var (
	latestWins = api.ConflictRule{Tables: []string{"*"}, LatestWins: &api.LatestWins{Column: "ts", DeltaColumns: []string{"balance"}}}
	bothWays   = api.Task{Bidirectional: true, ManageSource: true}
)

// onPairs runs a test on each pair of engines.
func onPairs(t *testing.T, test func(t *testing.T, source, target *testdb.DB)) {
	t.Parallel()
	for _, kinds := range [][2]testdb.Kind{
		{testdb.KindPostgres, testdb.KindPostgres}, {testdb.KindMySQL, testdb.KindMySQL}, {testdb.KindPostgres, testdb.KindMySQL},
	} {
		t.Run(string(kinds[0])+"-"+string(kinds[1]), func(t *testing.T) {
			t.Parallel()
			test(t, testdb.New(t, kinds[0]), testdb.New(t, kinds[1]))
		})
	}
}

// createAccounts makes the table account, with the rows 1 and 2.
func createAccounts(t *testing.T, db *testdb.DB) {
	t.Helper()
	db.Exec(t, "CREATE TABLE account "+accountColumns+"; INSERT INTO account VALUES (1, 'a', 'a', 100, 10), (2, 'a', 'a', 100, 10)")
}

// serveTwoWay starts a two-way task, under latest_wins unless there are other rules, and waits for its load.
func serveTwoWay(t *testing.T, source, target *testdb.DB, rules ...api.ConflictRule) *rig.Runtime {
	t.Helper()
	if rules == nil {
		rules = []api.ConflictRule{latestWins}
	}
	runtime := rig.Serve(t)
	runtime.Define(t, rig.Flow{Source: source, Target: target, Task: bothWays, Rules: rules})
	runtime.Wait(t, rig.TaskName)
	return runtime
}

// whileStopped makes writes that neither side hears of until all are made.
func whileStopped(t *testing.T, runtime *rig.Runtime, write func()) {
	t.Helper()
	runtime.CLI("stop", rig.TaskName).Expect(t, 0)
	runtime.Await(t, rig.TaskName, api.StatusStopped)
	write()
	runtime.CLI("resume", rig.TaskName).Expect(t, 0)
}

func expectRefusal(t *testing.T, err error, code api.Code, text string) {
	t.Helper()
	if problem, ok := errors.AsType[*api.Problem](err); !ok || problem.Code != code || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %s with %q", err, code, text)
	}
}

func conflictLog(t *testing.T, runtime *rig.Runtime) (log []api.Conflict) {
	t.Helper()
	for line := range strings.Lines(runtime.CLI("conflicts", rig.TaskName).Expect(t, 0).Stdout) {
		var conflict api.Conflict
		testenv.Must(t, json.Unmarshal([]byte(line), &conflict))
		log = append(log, conflict)
	}
	return log
}

// expectConflicts checks the conflict log, as "direction kind outcome" in any order.
func expectConflicts(t *testing.T, runtime *rig.Runtime, want ...string) {
	t.Helper()
	var got []string
	for _, c := range conflictLog(t, runtime) {
		got = append(got, string(c.Direction)+" "+c.Kind+" "+c.Outcome)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Fatalf("the conflict log has %q, want %q", got, want)
	}
}

func TestTwoWayLatestWins(t *testing.T) {
	onPairs(t, func(t *testing.T, source, target *testdb.DB) {
		createAccounts(t, source)
		runtime := serveTwoWay(t, source, target)
		whileStopped(t, runtime, func() {
			source.Exec(t, `UPDATE account SET name = 'early', balance = balance + 1, ts = 11 WHERE id = 1;
				DELETE FROM account WHERE id = 2; INSERT INTO account VALUES (3, 'source', NULL, 0, 11)`)
			target.Exec(t, `UPDATE account SET name = 'late', balance = balance + 20, ts = 12 WHERE id = 1;
				UPDATE account SET name = 'updated', ts = 11 WHERE id = 2; INSERT INTO account VALUES (3, 'target', NULL, 0, 11)`)
		})
		converge(t, runtime, source, target)
		expectValue(t, source, "SELECT id, name, balance FROM account ORDER BY id", "1|late|121\n2|updated|100\n3|source|0")
		expectConflicts(t, runtime,
			"forward update_row_exists merged", "forward delete_row_exists kept", "forward insert_row_exists applied",
			"reverse update_row_exists merged", "reverse update_row_missing applied", "reverse insert_row_exists kept")
		if status := runtime.Status(t, rig.TaskName); status.Conflicts != 6 {
			t.Errorf("the status counts %d conflicts, want 6", status.Conflicts)
		}
		log := conflictLog(t, runtime)
		entry := log[slices.IndexFunc(log, func(c api.Conflict) bool { return c.Direction == api.Forward && c.Kind == "update_row_exists" })]
		if text, _ := json.Marshal(entry); entry.Rule != "task-rule0" || entry.Position == "" ||
			*entry.Before["name"] != "a" || *entry.After["name"] != "early" || *entry.Target["name"] != "late" {
			t.Errorf("the entry is %s", text)
		}
	})
}

func TestTwoWayKeepsTargetWritesMadeDuringTheLoad(t *testing.T) {
	onPairs(t, func(t *testing.T, source, target *testdb.DB) {
		createAccounts(t, source)
		source.Exec(t, "INSERT INTO account SELECT a.id * 8 + b.id * 4 + c.id * 2 + d.id, 'a', 'a', 0, 1 FROM account a, account b, account c, account d")
		runtime, task := rig.Serve(t), bothWays
		task.MaxLoadRowsPerSecond = new(int64(10))
		testenv.Must(t, runtime.Put(rig.Flow{Source: source, Target: target, Task: task, Rules: []api.ConflictRule{latestWins}}))
		// The writer starts the moment that the table exists, which is before the target's log is held.
		written := 0
		testenv.Eventually(t, func() error {
			for range 20 {
				if _, err := target.SQL().Exec("INSERT INTO account VALUES (" + strconv.Itoa(1000+written) + ", 'target', NULL, 0, 1)"); err == nil {
					written++
				}
			}
			if status := runtime.Status(t, rig.TaskName); status.Status != api.StatusStreaming {
				return errors.New(string(status.Status) + " " + status.Error)
			}
			return nil
		})
		converge(t, runtime, source, target)
		expectValue(t, source, "SELECT count(*) FROM account", strconv.Itoa(18+written))
	})
}

func TestTwoWayMergesAFilledTarget(t *testing.T) {
	onPairs(t, func(t *testing.T, source, target *testdb.DB) {
		createAccounts(t, source)
		target.Exec(t, "CREATE TABLE account "+accountColumns+"; INSERT INTO account VALUES (2, 'newer', 'a', 100, 11), (3, 'own', 'a', 5, 1)")
		runtime, task := rig.Serve(t), bothWays
		task.ExistingTarget = api.ExistingAppend
		runtime.Define(t, rig.Flow{Source: source, Target: target, Task: task, Rules: []api.ConflictRule{latestWins}})
		converge(t, runtime, source, target)
		expectValue(t, source, "SELECT id, name, balance FROM account ORDER BY id", "1|a|100\n2|newer|100\n3|own|5")
	})
}

func TestTwoWayInvertsItsMappings(t *testing.T) {
	onPairs(t, func(t *testing.T, source, target *testdb.DB) {
		createAccounts(t, source)
		runtime := rig.Serve(t)
		flow := rig.Flow{Source: source, Target: target, Task: bothWays, Rules: []api.ConflictRule{latestWins}, Mappings: []api.TableMapping{{
			SourceTable: "account", TargetTable: "konto",
			Columns: []api.Column{{Name: "ts", Alias: "zeit"}, {Name: "balance", Alias: "saldo"}, {Name: "name"}, {Name: "id", Alias: "nr"}},
		}}}
		runtime.Define(t, flow)
		runtime.Wait(t, rig.TaskName)
		whileStopped(t, runtime, func() {
			// The rule alone would leave a row on one side only, so this takes a correction.
			source.Exec(t, "UPDATE account SET balance = 101 WHERE id = 1; UPDATE account SET ts = 12 WHERE id = 2; DELETE FROM account WHERE id = 2")
			target.Exec(t, "UPDATE konto SET saldo = 110, name = 'b', zeit = 11")
		})
		runtime.Wait(t, rig.TaskName)
		expectValue(t, source, "SELECT * FROM account ORDER BY id", "1|b|a|111|11\n2|b|NULL|110|11")
		expectValue(t, target, "SELECT * FROM konto ORDER BY nr", "11|111|b|1\n11|110|b|2")
	})
}

func TestTwoWayRefusals(t *testing.T) {
	t.Parallel()
	source, target := testdb.Postgres(t), testdb.Postgres(t)
	createAccounts(t, source)
	runtime := rig.Serve(t)
	put := func(mapping api.TableMapping, rules ...api.ConflictRule) error {
		mapping.SourceTable = "account"
		return runtime.Put(rig.Flow{Source: source, Target: target, Task: bothWays, Mappings: []api.TableMapping{mapping}, Rules: rules})
	}
	expectRefusal(t, put(api.TableMapping{}), api.CodeConflict, "needs a conflict rule")
	expectRefusal(t, put(api.TableMapping{}, ruleOf("*", api.Both, api.Overwrite)), api.CodeDivergence, "(2) the target sets")
	filter := []api.Condition{{Comparison: api.Comparison{Column: "id", Op: api.OpGt, Values: []string{"1"}}}}
	expectRefusal(t, put(api.TableMapping{Filter: filter}, latestWins), api.CodeUnsupported, "cannot invert a filter")
	expectRefusal(t, put(api.TableMapping{ExcludeColumns: []string{"ts"}}, latestWins), api.CodeColumn, `"ts"`)
	expectUntouched(t, source)
	expectUntouched(t, target)
}

// ruleOf resolves every conflict in one way.
func ruleOf(table string, direction api.Direction, resolution api.Resolution) api.ConflictRule {
	resolve := &api.Resolve{Resolution: resolution}
	return api.ConflictRule{
		Tables: []string{table}, Direction: direction,
		InsertRowExists: resolve, UpdateRowExists: &api.ResolveUpdate{Resolve: *resolve}, UpdateRowMissing: resolve, DeleteRowExists: resolve,
	}
}

func TestGoldenGateTextbookRules(t *testing.T) {
	textbook := api.ConflictRule{
		Tables: []string{"account"}, Compare: &api.Compare{OnUpdate: api.CompareAll, OnDelete: api.CompareAll},
		InsertRowExists:  &api.Resolve{Resolution: api.UseMax, Column: "ts"},
		UpdateRowExists:  &api.ResolveUpdate{Resolve: api.Resolve{Resolution: api.UseMin, Column: "ts"}},
		DeleteRowMissing: &api.Resolve{Resolution: api.Discard},
	}
	onPairs(t, func(t *testing.T, source, target *testdb.DB) {
		runtime := rig.Serve(t)
		for _, twoWay := range []bool{false, true} {
			if twoWay {
				_, err := runtime.Client.Tasks.Delete(t.Context(), rig.TaskName, client.Write{})
				testenv.Must(t, err)
				source.Exec(t, "DROP TABLE account")
				target.Exec(t, "DROP TABLE account")
			}
			createAccounts(t, source)
			source.Exec(t, "INSERT INTO account VALUES (3, 'a', 'a', 100, 10)")
			flow := rig.Flow{Source: source, Target: target, Task: api.Task{ManageSource: true, Bidirectional: twoWay}, Rules: []api.ConflictRule{textbook}}
			if flow.Rules[0].AllowDivergence = false; twoWay {
				expectRefusal(t, runtime.Put(flow), api.CodeDivergence, "allow_divergence")
				flow.Rules[0].AllowDivergence = true
			}
			runtime.Define(t, flow)
			runtime.Wait(t, rig.TaskName)
			whileStopped(t, runtime, func() {
				source.Exec(t, `UPDATE account SET name = 's', ts = 10 + 2 * id WHERE id < 3; DELETE FROM account WHERE id = 3;
					INSERT INTO account VALUES (4, 's', '', 0, 12), (5, 's', '', 0, 14), (6, 's', '', 0, 13)`)
				target.Exec(t, `UPDATE account SET name = 't', ts = 13 WHERE id < 3; DELETE FROM account WHERE id = 3;
					INSERT INTO account VALUES (4, 't', '', 0, 13), (5, 't', '', 0, 13), (6, 't', '', 0, 13)`)
			})
			runtime.Wait(t, rig.TaskName)
			const names = "SELECT id, name FROM account ORDER BY id"
			expectValue(t, target, names, "1|s\n2|t\n4|t\n5|s\n6|t")
			if twoWay {
				expectValue(t, source, names, "1|s\n2|t\n4|t\n5|s\n6|s") // The tie leaves each side its own row.
				continue
			}
			expectValue(t, source, names, "1|s\n2|s\n4|s\n5|s\n6|s")
			expectConflicts(t, runtime,
				"forward update_row_exists applied", "forward update_row_exists kept", "forward delete_row_missing discarded",
				"forward insert_row_exists kept", "forward insert_row_exists applied", "forward insert_row_exists kept")
			// The rule says nothing of an update whose row is gone.
			target.Exec(t, "DELETE FROM account WHERE id = 1")
			source.Exec(t, "UPDATE account SET ts = 20 WHERE id = 1")
			runtime.CLI("wait", rig.TaskName).Expect(t, 1, "update_row_missing", "id=1")
		}
	})
}

func TestTwoWayClashOnASecondUniqueIndex(t *testing.T) {
	onPairs(t, func(t *testing.T, source, target *testdb.DB) {
		source.Exec(t, "CREATE TABLE account "+accountColumns+"; CREATE UNIQUE INDEX one_name ON account (name)")
		runtime := serveTwoWay(t, source, target)
		whileStopped(t, runtime, func() {
			source.Exec(t, "INSERT INTO account VALUES (1, 'same', '', 0, 1)")
			target.Exec(t, "INSERT INTO account VALUES (2, 'same', '', 0, 2)")
		})
		runtime.CLI("wait", rig.TaskName).Expect(t, 1, "second unique index")
		expectValue(t, source, "SELECT id FROM account", "1")
		expectValue(t, target, "SELECT id FROM account", "2")
		// The remedy: each side frees the value.
		source.Exec(t, "UPDATE account SET name = 'one', ts = 3")
		target.Exec(t, "UPDATE account SET name = 'other', ts = 3")
		runtime.CLI("resume", rig.TaskName).Expect(t, 0)
		converge(t, runtime, source, target)
		expectValue(t, source, "SELECT id, name FROM account ORDER BY id", "1|one\n2|other")
	})
}

// A truncate or a cascade that the log only implies also removes rows that the other side is about to get.
func TestTwoWayChangesThatTheLogOnlyImplies(t *testing.T) {
	onPairs(t, func(t *testing.T, source, target *testdb.DB) {
		createAccounts(t, source)
		source.Exec(t, `CREATE TABLE entry (id int PRIMARY KEY, account int, balance int, ts int, FOREIGN KEY (account) REFERENCES account (id) ON DELETE CASCADE);
			INSERT INTO entry VALUES (1, 1, 0, 1), (2, 2, 0, 1)`)
		runtime := serveTwoWay(t, source, target)
		whileStopped(t, runtime, func() {
			source.Exec(t, "DELETE FROM account WHERE id = 1")
			target.Exec(t, "INSERT INTO entry VALUES (3, 1, 0, 1)")
		})
		converge(t, runtime, source, target)
		expectValue(t, source, "SELECT id FROM entry ORDER BY id", "2\n3")
		whileStopped(t, runtime, func() {
			source.Exec(t, "TRUNCATE TABLE entry")
			target.Exec(t, "INSERT INTO entry VALUES (4, 2, 0, 1)")
		})
		converge(t, runtime, source, target)
		expectValue(t, source, "SELECT id FROM entry", "4")
		target.Exec(t, "TRUNCATE TABLE entry")
		runtime.CLI("wait", rig.TaskName).Expect(t, 1, "never empties its source")
		expectValue(t, source, "SELECT id FROM entry", "4")
	})
}

func TestTwoWayRespelledJSONIsNoConflict(t *testing.T) {
	t.Parallel()
	source, target := testdb.Postgres(t), testdb.Postgres(t)
	source.Exec(t, `CREATE TABLE page (id int PRIMARY KEY, doc json, balance int, ts int); INSERT INTO page VALUES (1, '{"b":1,  "a":2}', 0, 1)`)
	target.Exec(t, "CREATE TABLE page (id int PRIMARY KEY, doc jsonb, balance int, ts int)")
	runtime := serveTwoWay(t, source, target)
	target.Exec(t, `UPDATE page SET doc = '{"a": 3}'`)
	runtime.Wait(t, rig.TaskName)
	expectValue(t, source, "SELECT doc FROM page", `{"a": 3}`)
	expectConflicts(t, runtime)
}

func TestTwoWaySequences(t *testing.T) {
	t.Parallel()
	source, target := testdb.Postgres(t), testdb.Postgres(t)
	for i, db := range []*testdb.DB{source, target} {
		db.Exec(t, fmt.Sprintf(`CREATE TABLE plain (id serial PRIMARY KEY, ts int);
			CREATE TABLE woven (id int GENERATED BY DEFAULT AS IDENTITY (START %d INCREMENT 2) PRIMARY KEY, ts int);
			CREATE TABLE ranged (id int GENERATED BY DEFAULT AS IDENTITY (MINVALUE %d MAXVALUE %d) PRIMARY KEY, ts int)`, i+1, i*100+1, i*100+100))
	}
	runtime, tf := connected(t, source, target)
	tf.Write(t, "main.tf", everyTable(`bidirectional = true
	  manage_source  = true
	  conflict_rules = [rowsync_conflict_rule.latest.ref]`)+`resource "rowsync_conflict_rule" "latest" {
	  name        = "latest"
	  tables      = ["*"]
	  latest_wins = { column = "ts" }
	}`)
	if result := tf.Apply(t).Expect(t, 0, "public.plain", "same values"); result.Says("public.woven") || result.Says("public.ranged") {
		t.Fatalf("sequences that stay apart are warned of: %v", result)
	}
	for _, db := range []*testdb.DB{source, target, target, source} {
		db.Exec(t, "INSERT INTO woven (ts) VALUES (1), (1); INSERT INTO ranged (ts) VALUES (1)")
		converge(t, runtime, source, target)
	}
	expectValue(t, source, "SELECT id % 2, count(*) FROM woven GROUP BY 1 ORDER BY 1", "0|4\n1|4")
	expectValue(t, source, "SELECT id FROM ranged ORDER BY id", "1\n2\n101\n102")
	tf.Plan().Expect(t, 0)
	tf.Destroy(t)
	expectUntouched(t, source)
	expectUntouched(t, target)
}

func TestTwoWayAutoIncrement(t *testing.T) {
	t.Parallel()
	var sides [2]*testdb.DB
	for i := range sides {
		sides[i] = testdb.Start(t, testdb.KindMariaDB, testdb.Options{
			Settings: []string{"auto_increment_increment=2", fmt.Sprint("auto_increment_offset=", i+1)},
		}).Database(t)
	}
	sides[0].Exec(t, "CREATE TABLE account (id int AUTO_INCREMENT PRIMARY KEY, balance int, ts int)")
	runtime := serveTwoWay(t, sides[0], sides[1])
	for _, side := range []int{0, 1, 1, 0} {
		sides[side].Exec(t, "INSERT INTO account (ts) VALUES (1)")
		converge(t, runtime, sides[0], sides[1])
	}
	expectValue(t, sides[0], "SELECT id FROM account ORDER BY id", "1\n2\n4\n5")
	if strings.Contains(runtime.Log(), string(api.CodeSequence)) {
		t.Error("interleaved values are warned of")
	}
	sides[1].Admin(t, "SET GLOBAL auto_increment_offset = 1")
	whileStopped(t, runtime, func() {})
	if runtime.Wait(t, rig.TaskName); !strings.Contains(runtime.Log(), string(api.CodeSequence)) {
		t.Error("equal offsets are not warned of")
	}
}

func TestAColumnIsAddedBeforeTheTargetsRowsHaveGoneBack(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.write("CREATE TABLE item (id int PRIMARY KEY, ts bigint, CONSTRAINT low CHECK (id < 5))", "INSERT INTO item VALUES (1, 1)")
		s.Target.Exec(s, "CREATE TABLE item (id int PRIMARY KEY, ts bigint); INSERT INTO item VALUES (7, 1)")
		s.Task.Bidirectional, s.Task.ExistingTarget = true, api.ExistingAppend
		s.Rules = []api.ConflictRule{{Tables: []string{"*"}, LatestWins: &api.LatestWins{Column: "ts"}}}
		s.Define(s, s.Flow)
		s.fails("id=7")
		s.write("ALTER TABLE item DROP CONSTRAINT low", "ALTER TABLE item ADD note varchar(10)")
		s.resume()
		s.Target.Exec(s, "UPDATE item SET note = 'back', ts = 2")
		s.equal()
		s.holds("SELECT id, note FROM item ORDER BY id", "1|back 7|back")
	})
}
