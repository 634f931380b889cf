package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// The goal is set against idleProvider, the faster of the two. With echoProvider, the time is Terraform's own.
var (
	idleProvider = contender{name: "a provider with two attributes that does nothing"}
	echoProvider = contender{name: "one with rowsync's schema that does nothing"}
)

// planning times an empty plan, with its refresh, over many table mappings.
func planning(r *round) {
	workspaces := map[string]*rig.Workspace{}
	for _, c := range r.contenders {
		tf := rig.Serve(r.t).Terraform(r.t)
		tf.Write(r.t, "main.tf", fmt.Sprintf(`resource "rowsync_table_mapping" "many" {
		  count        = %d
		  name         = "mapping${count.index}"
		  source_table = "table${count.index}"
		}`, r.size.of(1000)))
		switch c.name {
		case echoProvider.name:
			substitute(r.t, tf, "./internal/bench/echo")
			state, err := os.ReadFile(filepath.Join(workspaces[plain.name].Dir, "terraform.tfstate"))
			testenv.Must(r.t, err)
			tf.Write(r.t, "terraform.tfstate", string(state))
			tf.Run("validate").Expect(r.t, 0) // The first command includes init, which is not to be timed.
		case idleProvider.name:
			substitute(r.t, tf, "./internal/bench/idle")
			fallthrough
		default:
			tf.Apply(r.t)
		}
		workspaces[c.name] = tf
	}
	for n := range r.times {
		for _, c := range inTurn(r.contenders, n) {
			start := time.Now()
			workspaces[c.name].Plan().Expect(r.t, 0)
			r.record(c, sample{Time: time.Since(start)})
		}
	}
}

// substitute makes a workspace use another program as its provider.
func substitute(t T, tf *rig.Workspace, pkg string) {
	dir := testenv.TempDir(t)
	build := exec.Command("go", "build", "-o", filepath.Join(dir, "terraform-provider-rowsync"), pkg)
	build.Dir = testenv.Root()
	mustRun(t, build)
	tf.Write(t, "cli.tfrc", fmt.Sprintf("provider_installation {\ndev_overrides { \"rowsync/rowsync\" = %q }\n}", dir))
}
