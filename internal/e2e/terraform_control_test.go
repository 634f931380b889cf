package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// hold runs a statement in a transaction, and returns what commits it.
func hold(t *testing.T, db *testdb.DB, statement string) (commit func()) {
	t.Helper()
	tx, err := db.SQL().BeginTx(t.Context(), nil)
	testenv.Must(t, err)
	_, err = tx.Exec(statement)
	testenv.Must(t, err)
	return func() { testenv.Must(t, tx.Commit()) }
}

// interrupt presses Ctrl-C in an apply once the task has a status. The next apply must find nothing to do.
func (e *estate) interrupt(at api.Status, release func()) {
	e.t.Helper()
	e.tf.InterruptApply(e.t, func() {
		testenv.Eventually(e.t, func() error {
			if status, err := e.runtime.Client.Status(e.t.Context(), rig.TaskName); err != nil || status.Status != at {
				return fmt.Errorf("the task is %q: %w", status.Status, err)
			}
			return nil
		})
	}).Expect(e.t, 1, "Interrupt received")
	release()
	e.runtime.Wait(e.t, rig.TaskName)
	e.tf.Apply(e.t).Expect(e.t, 0, "0 added, 0 changed, 0 destroyed")
}

func TestTerraformInterrupted(t *testing.T) {
	t.Parallel()
	// An open writer holds up the start of every task on its server.
	server := testdb.Start(t, testdb.KindPostgres, testdb.Options{})

	t.Run("while it waits", func(t *testing.T) {
		e := newEstate(t, testenv.Terraform, server.Database(t), everyTable(`wait_for = "caught_up"
		  reload_trigger = "first"`))
		e.interrupt(api.StatusStarting, hold(t, e.source, "INSERT INTO items VALUES (2, 2)"))
		e.settled()

		e.scene().plant("orders")
		e.edit("first", "second")
		e.interrupt(api.StatusLoading, hold(t, e.target, "LOCK TABLE orders IN SHARE MODE"))
		e.settled()
	})

	// The runtime answers this write only once it has the position, long after it has stored the task.
	t.Run("while it writes", func(t *testing.T) {
		e := newEstate(t, testenv.Terraform, server.Database(t), everyTable("start_from = { now = true }"))
		e.interrupt(api.StatusStarting, hold(t, e.source, "DELETE FROM items"))
		e.source.Exec(t, "INSERT INTO items VALUES (2, 2)")
		e.settled("items")
	})
}

func TestTerraformRunControlOnMySQL(t *testing.T) {
	t.Parallel()
	source := testdb.Start(t, testdb.KindMySQL, testdb.Options{}).Database(t)
	e := newEstate(t, testenv.Terraform, source, exactTable("orders")+exactTable("items")+
		taskOn("rowsync_table_mapping.orders.ref, rowsync_table_mapping.items.ref", `wait_for = "caught_up"
		  desired_state  = "running"
		  reload_trigger = "first"
		  start_from     = null`))
	s, from := e.scene(), "null"
	startFrom := func(attribute, value string) {
		next := fmt.Sprintf("{ %s = %q }", attribute, value)
		e.edit(from, next)
		from = next
	}
	gtids := func() string { return source.Value(t, "SELECT @@gtid_executed") }
	e.tf.Apply(t)

	s.command("stop").Expect(t, 0)
	before := gtids()
	s.write("INSERT INTO orders VALUES (3, 'FR', 'c')")
	e.tf.Apply(t).Expect(t, 0, "stopped by hand", "1 changed")
	e.settled()

	// Going back on the running task writes the row again, and loads nothing.
	e.target.Exec(t, "UPDATE orders SET note = 'spoiled' WHERE id = 3")
	s.plant("orders")
	startFrom("position", before)
	e.tf.Apply(t)
	s.holds("DELETE FROM orders WHERE id = -1 RETURNING id", "-1")
	e.settled()

	e.edit(`"running"`, `"stopped"`)
	e.tf.Apply(t)
	s.write("INSERT INTO orders VALUES (4, 'FR', 'skipped')")
	startFrom("time", time.Now().Format(time.RFC3339Nano))
	s.write("INSERT INTO orders VALUES (5, 'FR', 'e')")
	e.edit(`"stopped"`, `"running"`)
	e.tf.Apply(t).Expect(t, 0, "skips source changes", ".orders")
	s.holds("SELECT id FROM orders ORDER BY id", "1 2 3 5")
	e.edit("first", "second")
	e.tf.Apply(t).Expect(t, 0, "this reloads")
	e.settled()

	// An edit of one table's columns reloads that table alone.
	s.plant("items")
	e.edit(`source_table = "orders"`, `source_table = "orders"
	  exclude_columns = ["note"]`)
	e.tf.Apply(t).Expect(t, 0, "this reloads "+source.Name+".orders")
	s.holds("SELECT count(note) FROM orders", "0")
	s.holds("DELETE FROM items WHERE id = -1 RETURNING id", "-1")
	e.settled("items")

	// The log after the checkpoint is purged: neither a starting point in it nor a plain apply gets past that.
	s.command("stop").Expect(t, 0)
	purged := gtids()
	s.write("INSERT INTO items VALUES (2, 2)")
	source.Admin(t, "FLUSH BINARY LOGS")
	testenv.Eventually(t, func() error {
		source.Admin(t, "PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY")
		if source.Value(t, "SELECT @@gtid_purged") != gtids() {
			return fmt.Errorf("the server still has the log")
		}
		return nil
	})
	e.tf.TryApply().Expect(t, 1, "not as declared", "has been purged", "reload")
	startFrom("position", purged)
	e.tf.Plan().Expect(t, 1, "the earliest position is "+gtids())
	e.edit(from, "null", "second", "third")
	e.tf.Apply(t)
	e.settled("items")
}

func TestTerraformConnectionEdits(t *testing.T) {
	t.Parallel()
	secrets := testenv.TempDir(t)
	e := newEstate(t, testenv.Terraform, testdb.Postgres(t), everyTable(`wait_for = "caught_up"
	  # more`), "--secrets-dir", secrets)
	s, proxy := e.scene(), rig.NewProxy(t, e.source)
	override := func(attributes string) {
		e.tf.Write(t, "source_override.tf", fmt.Sprintf("resource \"rowsync_connection\" \"source\" {\n%s\n}", attributes))
	}
	store := func(password string) {
		testenv.Must(t, os.WriteFile(filepath.Join(secrets, "source"), []byte(password), 0o600))
	}
	const fromFile = "password_wo = null\npassword_wo_version = null\npassword_secret = \"source\"\n"
	store(e.source.Password)
	override(fromFile)
	e.tf.Apply(t)
	s.plant("orders")

	// Another address of the same database, and a password that changes before its file does, keep the position.
	override(fromFile + fmt.Sprintf("port = %d", proxy.DB.Port))
	e.tf.Apply(t).Expect(t, 0, "1 changed")
	s.wait()
	e.source.Admin(t, fmt.Sprintf("ALTER ROLE %s PASSWORD 'rotated'", e.source.User))
	proxy.Stop()
	testenv.Must(t, proxy.Start())
	testenv.Eventually(t, func() error {
		if status := e.runtime.Status(t, rig.TaskName); status.Status != api.StatusRetrying || !strings.Contains(status.Error, "password") {
			return fmt.Errorf("the task is %s: %s", status.Status, status.Error)
		}
		return nil
	})
	store("rotated")
	s.wait()
	e.source.Admin(t, fmt.Sprintf("ALTER ROLE %s PASSWORD '%s'", e.source.User, e.source.Password))
	store(e.source.Password)
	s.holds("DELETE FROM orders WHERE id = -1 RETURNING id", "-1")
	e.settled()

	other := testdb.Postgres(t)
	other.Exec(t, estateTables+", (2, 2)")
	override(fmt.Sprintf("database = %q\nusername = %q\npassword_wo = %q", other.Name, other.User, other.Password))
	e.tf.TryApply().Expect(t, 1, "a different database")
	override(fromFile + fmt.Sprintf("port = %d", proxy.DB.Port))

	// The task moves to that database while its own is out of reach.
	slot := e.source.Value(t, "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")
	proxy.Stop()
	e.tf.Connection(t, "other", other)
	e.edit("connection.source.name", "connection.other.name", "# more", `reload_trigger = "moved"`)
	e.tf.Apply(t).Expect(t, 0, `Warning: Task "task": left behind`, "pg_drop_replication_slot('"+slot+"')")
	e.source = other
	e.settled()
}
