package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/client"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// estate is a runtime and a workspace with a PostgreSQL target, whose configuration a test edits step by step.
type estate struct {
	t              *testing.T
	source, target *testdb.DB
	runtime        *rig.Runtime
	tf             *rig.Workspace
	config         string
}

const estateTables = `CREATE TABLE orders (id int PRIMARY KEY, region text, note text); CREATE TABLE items (id int PRIMARY KEY, v int);
	INSERT INTO orders VALUES (1, 'DE', 'a'), (2, 'US', 'b'); INSERT INTO items VALUES (1, 1)`

func newEstate(t *testing.T, cli testenv.Program, source *testdb.DB, config string, flags ...string) *estate {
	t.Helper()
	e := &estate{t: t, source: source, target: testdb.Postgres(t), config: config}
	source.Exec(t, estateTables)
	e.runtime = rig.Serve(t, flags...)
	e.tf = e.runtime.Workspace(t, cli)
	e.tf.Connection(t, "source", source)
	e.tf.Connection(t, "target", e.target)
	e.edit()
	return e
}

// edit replaces texts in the configuration, given as pairs of old and new.
func (e *estate) edit(pairs ...string) {
	e.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(e.config, pairs[i]) {
			e.t.Fatalf("no %q in %s", pairs[i], e.config)
		}
		e.config = strings.ReplaceAll(e.config, pairs[i], pairs[i+1])
	}
	e.tf.Write(e.t, "main.tf", e.config)
}

// settled checks that the plan is empty, and that a new change arrives in a target that equals the source.
func (e *estate) settled(tables ...string) {
	e.t.Helper()
	e.tf.Plan().Expect(e.t, 0)
	e.source.Exec(e.t, "UPDATE items SET v = v + 1")
	converge(e.t, e.runtime, e.source, e.target, tables...)
}

// scene gives the estate the helpers of the tests that use no Terraform.
func (e *estate) scene() *scene {
	return &scene{e.t, e.runtime, rig.Flow{Source: e.source, Target: e.target}}
}

// slot changes if the task is destroyed and created again.
func (e *estate) slot() string {
	return e.source.Value(e.t, "SELECT oid FROM pg_publication UNION ALL SELECT count(*) FROM pg_replication_slots WHERE database = current_database()")
}

// tamper edits a definition through the API.
func tamper[T any](t *testing.T, collection client.Collection[T], name string, edit func(*T)) {
	t.Helper()
	definition, _, err := collection.Get(t.Context(), name)
	testenv.Must(t, err)
	edit(&definition)
	_, err = collection.Put(t.Context(), name, definition, client.Write{})
	testenv.Must(t, err)
}

// everyKind has nested attributes, an empty list, and values that are not in their normal form.
var everyKind = `
resource "rowsync_table_mapping" "all" {
  name          = "all"
  include       = ["*"]
  exclude       = []
  source_schema = "public"
  column_rules  = [{ types = ["date"], substitute = { infinity = "null", nul = " " } }]
}

resource "rowsync_conflict_rule" "items" {
  name              = "items"
  tables            = ["items"]
  compare           = { on_update = "key_and_changed" }
  update_row_exists = { resolution = "overwrite", groups = [{ columns = ["v"], resolution = "use_delta" }] }
}
` + taskOn("rowsync_table_mapping.all.ref", `conflict_rules = [rowsync_conflict_rule.items.ref]
  manage_source   = true
  wait_for        = "caught_up"
  description     = "first"
  error_actions   = { "23514" = "stop" }
  verify_schedule = { weekly = { days = ["SUN"], at = "3:00" } }
  # more`)

func TestTerraformLifecycle(t *testing.T) {
	t.Parallel()
	for _, cli := range []testenv.Program{testenv.Terraform, testenv.Tofu} {
		t.Run(cli.Name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t, cli, testdb.Postgres(t), everyKind)
			e.tf.Apply(t).Expect(t, 0, "5 added")
			testdb.Equal(t, e.source, e.target)
			slot := e.slot()

			e.imports(cli, `id = %q`)
			e.edits()
			e.driftsInTheRuntime()
			e.moves()
			if e.slot() != slot {
				t.Error("the task was created again on the way")
			}

			e.tf.Destroy(t).Expect(t, 0, "gives up the log position", "5 destroyed")
			expectUntouched(t, e.source)
			testdb.Equal(t, e.source, e.target)
		})
	}
}

// imports generates a configuration from the runtime, which must plan nothing.
func (e *estate) imports(cli testenv.Program, by string) {
	t, tf := e.t, e.runtime.Workspace(e.t, cli)
	var blocks string
	for _, address := range []string{"connection.source", "connection.target", "table_mapping.all", "conflict_rule.items", "task.task"} {
		_, name, _ := strings.Cut(address, ".")
		blocks += fmt.Sprintf("import {\nto = rowsync_%s\n"+by+"\n}\n", address, name)
	}
	tf.Write(t, "imports.tf", blocks)
	tf.Run("plan", "-generate-config-out=generated.tf").Expect(t, 0, "5 to import, 0 to add, 0 to change, 0 to destroy")
	tf.Apply(t).Expect(t, 0, "5 imported, 0 added, 0 changed")

	// The written configuration fits the imported state too.
	testenv.Must(t, os.Remove(filepath.Join(tf.Dir, "generated.tf")))
	tf.Connection(t, "source", e.source)
	tf.Connection(t, "target", e.target)
	tf.Write(t, "main.tf", e.config)
	tf.Plan().Expect(t, 0)
}

func (e *estate) edits() {
	e.edit(`"first"`, `""`, `"key_and_changed"`, `"ALL"`)
	e.tf.Apply(e.t).Expect(e.t, 0, "0 added, 2 changed, 0 destroyed")
	e.settled()
}

func (e *estate) driftsInTheRuntime() {
	t, c := e.t, e.runtime.Client
	tamper(t, c.Tasks, rig.TaskName, func(task *api.Task) { task.WriteMode = api.Confirmed })
	tamper(t, c.TableMappings, "all", func(m *api.TableMapping) { m.Exclude = []string{"tmp_*"} })
	e.source.Admin(t, fmt.Sprintf("ALTER ROLE %s PASSWORD 'another'", e.source.User))
	tamper(t, c.Connections, "source", func(c *api.Connection) { c.Password = new("another") })
	e.source.Admin(t, fmt.Sprintf("ALTER ROLE %s PASSWORD '%s'", e.source.User, e.source.Password))
	_, err := c.ConflictRules.Delete(t.Context(), "items", client.Write{})
	testenv.Must(t, err)
	e.runtime.CLI("stop", rig.TaskName).Expect(t, 0)
	e.tf.Apply(t).Expect(t, 0, `"confirmed" -> "buffered"`, `- "tmp_*"`, "+ password_wo_version", "stopped by hand", "1 added, 3 changed")
	e.settled()

	// An edit shows even if it is the only one, and of an attribute that is left to its default.
	tamper(t, c.TableMappings, "all", func(m *api.TableMapping) { m.NewTables = api.NewIgnore })
	e.tf.Apply(t).Expect(t, 0, `"ignore" -> "add"`)
	_, err = c.TableMappings.Delete(t.Context(), "all", client.Write{})
	testenv.Must(t, err)
	e.tf.Apply(t).Expect(t, 0, "1 added")

	// A saved plan still applies after the task has healed.
	e.runtime.CLI("stop", rig.TaskName).Expect(t, 0)
	e.tf.Run("plan", "-out=saved").Expect(t, 0, "not as declared", "1 to change")
	e.runtime.CLI("resume", rig.TaskName).Expect(t, 0)
	e.tf.Run("apply", "saved").Expect(t, 0, "1 changed")

	e.runtime.CLI("stop", rig.TaskName, "--hold", "--reason", "an incident").Expect(t, 0)
	e.edit(`description     = ""`, `description = "unrelated"`, `"3:00"`, `"4:00"`)
	e.tf.Apply(t).Expect(t, 0, "an incident", "1 changed")
	e.tf.Plan().Expect(t, 0, "an incident")
	e.runtime.Await(t, rig.TaskName, api.StatusStopped)
	e.runtime.CLI("resume", rig.TaskName).Expect(t, 0)
}

func (e *estate) moves() {
	t := e.t
	e.edit(`"rowsync_task" "task"`, `"rowsync_task" "moved"`, `"rowsync_table_mapping" "all"`, `"rowsync_table_mapping" "moved"`, "mapping.all", "mapping.moved")
	// Which of the two the plan does depends on the order in which Terraform plans them.
	if result := e.tf.TryApply(); result.Code != 0 {
		result.Expect(t, 1, "Add a moved block")
		e.tf.Write(t, "moved.tf", "moved {\nfrom = rowsync_task.task\nto = rowsync_task.moved\n}")
		e.tf.Apply(t)
	}
	e.edit("# more", "lifecycle { create_before_destroy = true }")
	e.tf.Run("apply", "-auto-approve", "-replace=rowsync_task.moved", "-replace=rowsync_table_mapping.moved", "-replace=rowsync_connection.target").
		Expect(t, 0, "3 added, 0 changed, 3 destroyed")
	e.settled()
}

func TestTerraformIdentitiesAndActions(t *testing.T) {
	t.Parallel()
	cli := testenv.Terraform.AtLeast(1, 14)
	e := newEstate(t, cli, testdb.Postgres(t), everyKind)
	e.tf.Apply(t)
	e.imports(cli, `identity = { name = %q }`)

	const action = "action \"rowsync_%s\" %q {\nconfig {\ntask = %q\n%s\n}\n}\n"
	e.tf.Write(t, "actions.tf", fmt.Sprintf(action, "verify", "compare", rig.TaskName, "")+
		fmt.Sprintf(action, "verify", "repair", rig.TaskName, "repair = true")+
		fmt.Sprintf(action, "reload", "orders", rig.TaskName, `table = "orders"`)+
		fmt.Sprintf(action, "run", "batch", "batch", ""))
	invoke := func(name string) rig.Result {
		return e.tf.Run("apply", "-auto-approve", "-invoke=action.rowsync_"+name)
	}

	e.target.Exec(t, "UPDATE orders SET note = 'spoiled' WHERE id = 1")
	invoke("verify.compare").Expect(t, 1, "orders", "1 changed")
	invoke("verify.repair").Expect(t, 0, "1 repaired")
	testdb.Equal(t, e.source, e.target)

	e.target.Exec(t, "DELETE FROM orders")
	invoke("reload.orders").Expect(t, 0, "reloads tables")
	testdb.Equal(t, e.source, e.target)

	copied := testdb.Postgres(t)
	e.runtime.Define(t, rig.Flow{Source: e.source, Target: copied, Task: api.Task{Name: "batch", Mode: api.FullLoad}})
	e.runtime.Wait(t, "batch")
	e.source.Exec(t, "INSERT INTO items VALUES (2, 2)")
	invoke("run.batch").Expect(t, 0)
	testdb.Equal(t, e.source, copied)
	e.settled()
}
