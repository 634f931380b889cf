package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// Workspace is a Terraform configuration that manages one runtime, with this checkout's provider.
type Workspace struct {
	Dir string
	// Env holds further variables, such as TF_VAR_name=value.
	Env []string

	runtime      *Runtime
	cli, plugins string
	initialised  bool
}

const preamble = `terraform {
  required_providers {
    rowsync = { source = "rowsync/rowsync" }
  }
}
`

// Terraform returns an empty workspace for Terraform, or for OpenTofu on a machine that has only that.
func (r *Runtime) Terraform(t T) *Workspace {
	t.Helper()
	if _, err := testenv.Terraform.Find(); err != nil {
		return r.Workspace(t, testenv.Tofu)
	}
	return r.Workspace(t, testenv.Terraform)
}

// Workspace returns an empty workspace for one CLI, such as testenv.Tofu or testenv.Terraform.AtLeast(1, 14).
func (r *Runtime) Workspace(t T, cli testenv.Program) *Workspace {
	t.Helper()
	w := &Workspace{Dir: testenv.TempDir(t), runtime: r, cli: cli.Need(t).Path}
	var err error
	w.plugins, err = buildPlugins()
	testenv.Must(t, err)
	w.Write(t, "versions.tf", preamble)
	w.Write(t, "cli.tfrc", "")
	return w
}

// Write creates or replaces a file of the configuration.
func (w *Workspace) Write(t T, name, text string) {
	t.Helper()
	testenv.Must(t, os.WriteFile(filepath.Join(w.Dir, name), []byte(text), 0o600))
}

// Use takes a whole configuration, with its own required_providers, from a folder of the checkout.
func (w *Workspace) Use(t T, folder string) {
	t.Helper()
	testenv.Must(t, os.Remove(filepath.Join(w.Dir, "versions.tf")))
	files, _ := filepath.Glob(filepath.Join(testenv.Root(), folder, "*.tf"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		testenv.Must(t, err)
		w.Write(t, filepath.Base(file), string(text))
	}
}

// Var sets an input variable.
func (w *Workspace) Var(name, value string) { w.Env = append(w.Env, "TF_VAR_"+name+"="+value) }

// Connection declares a database as the resource rowsync_connection.NAME.
func (w *Workspace) Connection(t T, name string, db *testdb.DB) {
	t.Helper()
	w.Var(name+"_password", db.Password)
	w.Write(t, name+".tf", fmt.Sprintf(`variable "%[1]s_password" {
  type      = string
  ephemeral = true
}

resource "rowsync_connection" %[1]q {
  name                = %[1]q
  engine              = %[2]q
  host                = %[3]q
  port                = %[4]d
  database            = %[5]q
  username            = %[6]q
  password_wo         = var.%[1]s_password
  password_wo_version = 1
}
`, name, db.Engine, db.Host, db.Port, db.Name, db.User))
}

// Run runs any command of the CLI, the first time after init.
func (w *Workspace) Run(args ...string) Result { return w.runBeside(func(*os.Process) {}, args...) }

// InterruptApply starts an apply, and presses Ctrl-C once await has returned.
func (w *Workspace) InterruptApply(t T, await func()) Result {
	t.Helper()
	return w.runBeside(func(cli *os.Process) {
		await()
		testenv.Must(t, cli.Signal(os.Interrupt))
	}, "apply", "-auto-approve")
}

func (w *Workspace) runBeside(meanwhile func(*os.Process), args ...string) Result {
	env := slices.Concat(w.runtime.login(), []string{
		"TF_CLI_CONFIG_FILE=" + filepath.Join(w.Dir, "cli.tfrc"), "CHECKPOINT_DISABLE=1",
		"TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
	}, w.Env)
	if !w.initialised {
		if result := run(w.Dir, env, w.cli, "init", "-plugin-dir", w.plugins); result.Code != 0 {
			return result
		}
		w.initialised = true
	}
	return runBeside(meanwhile, w.Dir, env, w.cli, args...)
}

// Plan exits with 0 if it is empty, 1 on an error and 2 if there are changes.
func (w *Workspace) Plan() Result { return w.Run("plan", "-detailed-exitcode") }

// TryApply is an apply that may fail.
func (w *Workspace) TryApply() Result { return w.Run("apply", "-auto-approve") }

// Apply ends the test if the apply fails.
func (w *Workspace) Apply(t T) Result {
	t.Helper()
	return w.TryApply().Expect(t, 0)
}

// Destroy ends the test if the destroy fails.
func (w *Workspace) Destroy(t T) Result {
	t.Helper()
	return w.Run("destroy", "-auto-approve").Expect(t, 0)
}

// Import ends the test if the import fails.
func (w *Workspace) Import(t T, address, id string) Result {
	t.Helper()
	return w.Run("import", address, id).Expect(t, 0)
}
