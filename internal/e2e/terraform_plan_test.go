package e2e

import (
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/client"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

func TestTerraformValidate(t *testing.T) {
	t.Parallel()
	tf := rig.NewRuntime(t).Terraform(t)
	tf.Write(t, "main.tf", `
	variable "later" { type = string }
	resource "rowsync_table_mapping" "m" {
	  name              = var.later
	  source_table      = var.later
	  replicate_deletes = false
	  incremental       = { cursor_column = var.later, delete_lookback_days = 3 }
	}
	resource "rowsync_conflict_rule" "r" {
	  name              = "r"
	  tables            = [var.later]
	  insert_row_exists = { resolution = "use_delta" }
	}
	resource "rowsync_task" "t" {
	  name           = "t"
	  source         = var.later
	  target         = var.later
	  table_mappings = [rowsync_table_mapping.m.ref]
	  conflict_rules = ["r"]
	  start_from     = { time = "2027-01-01 09:00" }
	}`)
	result := tf.Run("validate").Expect(t, 1, "delete_lookback_days has no meaning", `"use_delta" is not allowed`)
	if strings.Count(result.Output, "Error: ") != 2 {
		t.Errorf("want no error about an unknown value, but %v", result)
	}
	tf.Write(t, "main_override.tf", `resource "rowsync_table_mapping" "m" { replicate_deletes = true }`)
	tf.Run("validate").Expect(t, 1, "rowsync_conflict_rule.NAME.ref", "ambiguous")
}

func TestTerraformPlanWarnsOfEffects(t *testing.T) {
	t.Parallel()
	e := newEstate(t, testenv.Terraform, testdb.Postgres(t), `
	resource "terraform_data" "later" { input = "DE" }
	resource "rowsync_table_mapping" "orders" {
	  name            = "orders"
	  source_table    = "orders"
	  exclude_columns = ["note"]
	  filter          = [{ column = "region", op = "eq", values = ["DE"] }]
	}
	`+exactTable("items")+taskOn("rowsync_table_mapping.orders.ref, rowsync_table_mapping.items.ref", `manage_source = true
	  wait_for = "caught_up"
	  # more`))
	// preview plans an edit, and takes it back.
	preview := func(old, edited string) rig.Result {
		t.Helper()
		config := e.config
		e.edit(old, edited)
		defer func() { e.config = config; e.edit() }()
		return e.tf.Plan()
	}

	// Nothing is stored yet: the checks run on this plan's connections and mappings.
	e.target.Exec(t, "CREATE TABLE items (id int PRIMARY KEY, v int); INSERT INTO items VALUES (9, 9)")
	e.edit("# more", "existing_target = \"truncate\"\n# more")
	e.tf.Apply(t).Expect(t, 0, "empties the target tables of public.items")
	e.settled("items")

	preview(`values = ["DE"]`, `values = ["US"]`).Expect(t, 2, "this reloads public.orders", "2 to change")
	preview(`exclude_columns = ["note"]`, "").Expect(t, 2, "exposes", "public.orders", "excluded or masked: note")
	preview("# more", "start_from = { now = true }").Expect(t, 2, "skips source changes", "public.items")
	preview(`= "task"`, `= "renamed"`).Expect(t, 2, "gives up the log position", "public.orders: the renamed task empties it", "must be replaced")
	preview(`source_table = "items"`, `source_table = "itmes"`).Expect(t, 1, "itmes")
	preview(`column = "region"`, `column = "regoin"`).Expect(t, 1, "regoin")
	expectValue(t, e.target, "SELECT * FROM orders", "1|DE")

	e.edit(`input = "DE"`, `input = "US"`, `values = ["DE"]`, `values = [terraform_data.later.output]`)
	e.tf.Apply(t).Expect(t, 0, "cannot tell whether the edit reloads", "3 changed")
	expectValue(t, e.target, "SELECT * FROM orders", "2|US")
	e.settled("items")
}

// dropSlot tries until it gets in between two of the task's attempts to read.
const dropSlot = `DO $$ BEGIN LOOP BEGIN
	PERFORM pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = current_database();
	PERFORM pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database();
	RETURN;
EXCEPTION WHEN object_in_use THEN PERFORM pg_sleep(0.01); END; END LOOP; END $$`

func TestTerraformDriftInTheDatabases(t *testing.T) {
	t.Parallel()
	e := newEstate(t, testenv.Terraform, testdb.Postgres(t), everyTable(`wait_for = "caught_up"
	  reload_trigger = "0"`))
	e.tf.Apply(t)

	e.source.Exec(t, "CREATE TABLE discovered (id int PRIMARY KEY); INSERT INTO discovered VALUES (1)")
	e.settled()

	e.target.Exec(t, "ALTER TABLE items ALTER v TYPE bigint")
	e.tf.Apply(t).Expect(t, 0, "not as declared", "bigint", "1 changed")
	e.settled()

	trigger := "0"
	for _, c := range []struct {
		db        *testdb.DB
		sql, want string
	}{
		{e.target, "ALTER TABLE orders DROP note", "note"},
		{e.target, "DROP TABLE orders", "orders"},
		{e.source, `DO $$ BEGIN EXECUTE (SELECT format('DROP PUBLICATION %I', pubname) FROM pg_publication); END $$`, "publication"},
		{e.source, `DO $$ BEGIN EXECUTE (SELECT format('ALTER PUBLICATION %I SET (publish = insert)', pubname) FROM pg_publication); END $$`, "altered"},
		{e.source, dropSlot, "no longer exists"},
	} {
		c.db.Exec(t, c.sql)
		e.tf.TryApply().Expect(t, 1, "not as declared", "1 to change", c.want, "reload")
		e.edit(`reload_trigger = "`+trigger, `reload_trigger = "`+trigger+"+")
		trigger += "+"
		e.tf.Apply(t).Expect(t, 0, "this reloads")
		e.settled()
	}

	e.target.Exec(t, "ALTER TABLE items ADD CONSTRAINT small CHECK (id < 5)")
	e.source.Exec(t, "INSERT INTO items VALUES (7, 7)")
	e.runtime.Await(t, rig.TaskName, api.StatusFailed)
	e.tf.TryApply().Expect(t, 1, "not as declared", "small")
	e.target.Exec(t, "ALTER TABLE items DROP CONSTRAINT small")
	e.tf.Apply(t).Expect(t, 0, "0 added, 1 changed, 0 destroyed")
	e.settled()

	_, err := e.runtime.Client.Tasks.Delete(t.Context(), rig.TaskName, client.Write{})
	testenv.Must(t, err)
	e.edit("wait_for", "existing_target = \"truncate\"\nwait_for")
	e.tf.Apply(t).Expect(t, 0, "1 added")
	e.settled()
}

func TestTerraformReplacementIsAnnounced(t *testing.T) {
	t.Parallel()
	const notice, warning = "replacing this task gives up its log position", `Warning: Task "task": a replacement gives up the log position`
	for _, cli := range []testenv.Program{testenv.Terraform, testenv.Tofu} {
		t.Run(cli.Name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t, cli, testdb.Postgres(t), `resource "terraform_data" "cause" { input = "old" }
			`+everyTable(`existing_target = "truncate"
			  lifecycle { replace_triggered_by = [terraform_data.cause] }`))
			if result := e.tf.Apply(t); result.Says("log position") {
				t.Errorf("a new task has no position to give up, but %v", result)
			}

			e.tf.Run("plan", "-replace=rowsync_task.task", "-out=saved").Expect(t, 0, notice, "as existing_target says")
			e.tf.Run("apply", "saved").Expect(t, 0, warning, "1 added, 0 changed, 1 destroyed")
			e.settled()

			e.edit(`"old"`, `"new"`)
			e.tf.Plan().Expect(t, 2, notice, "replace_triggered_by")
			e.edit(`"new"`, `"old"`)

			e.tf.Run("taint", "rowsync_task.task").Expect(t, 0)
			e.tf.Plan().Expect(t, 2, warning)
			e.tf.Apply(t).Expect(t, 0, "1 added, 0 changed, 1 destroyed")
			e.settled()
		})
	}
}

func TestTerraformWaitsAndForcedDestroy(t *testing.T) {
	t.Parallel()
	server := testdb.Start(t, testdb.KindPostgres, testdb.Options{})
	e := newEstate(t, testenv.Terraform, server.Database(t), everyTable(`wait_for = "caught_up"
	  timeouts = { create = "1s" }
	  lifecycle {
	    postcondition {
	      condition     = self.status == "streaming"
	      error_message = "not streaming yet"
	    }
	  }`))

	// An open writer holds up the start, however fast the machine is.
	writer, err := e.source.SQL().Begin()
	testenv.Must(t, err)
	_, err = writer.Exec("INSERT INTO items VALUES (2, 2)")
	testenv.Must(t, err)
	result := e.tf.TryApply().Expect(t, 1, `Warning: Task "task": still waiting`, "not streaming yet")
	if strings.Count(result.Output, "Error: ") != 1 {
		t.Errorf("want only the postcondition to fail, but %v", result)
	}
	testenv.Must(t, writer.Commit())
	e.runtime.Wait(t, rig.TaskName)
	e.settled()

	// A different task of a name that is taken is not overwritten.
	other := e.runtime.Terraform(t)
	other.Write(t, "main.tf", strings.Replace(exactTable("all"), `source_table = "all"`, `source_table = "items"`, 1))
	other.TryApply().Expect(t, 1, "terraform import rowsync_table_mapping.LABEL all")

	slot := e.source.Value(t, "SELECT slot_name FROM pg_replication_slots")
	server.Stop(t)
	e.tf.Run("destroy", "-auto-approve").Expect(t, 1, slot, "pg_drop_replication_slot", "force_destroy")
	e.config = everyTable("force_destroy = true")
	e.edit()
	e.tf.Apply(t)
	e.tf.Destroy(t).Expect(t, 0, slot, "4 destroyed")
	server.Restart(t)
}

// A destroy starts with a plan of the configuration, which a provider cannot tell from any other. The manual gives
// -refresh=false as the way past its checks.
func TestTerraformDestroyAfterFailedChecks(t *testing.T) {
	t.Parallel()
	e := newEstate(t, testenv.Terraform, testdb.Postgres(t), exactTable("items")+taskOn("rowsync_table_mapping.items.ref", ""))
	e.edit(`source_table = "items"`, `source_table = "itmes"`)
	e.tf.TryApply().Expect(t, 1, "itmes")
	e.tf.Run("destroy", "-auto-approve", "-refresh=false").Expect(t, 0, "3 destroyed")

	e.edit("itmes", "items")
	e.tf.Apply(t)
	e.edit(`source_table = "items"`, `source_table = "itmes"`)
	e.tf.Run("destroy", "-auto-approve", "-refresh=false").Expect(t, 0, "4 destroyed")
	expectUntouched(t, e.source)
}
