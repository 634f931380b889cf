package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

var idleProvider = contender{name: "a provider that does nothing"}

// planning times an empty plan, with its refresh, over many table mappings.
func planning(r *round) {
	workspaces := map[string]*rig.Workspace{}
	for _, c := range r.contenders {
		tf := rig.Serve(r.t).Terraform(r.t)
		if c.name == idleProvider.name {
			dir := testenv.TempDir(r.t)
			build := exec.Command("go", "build", "-o", filepath.Join(dir, "terraform-provider-rowsync"), "./internal/bench/idle")
			build.Dir = testenv.Root()
			mustRun(r.t, build)
			tf.Write(r.t, "cli.tfrc", fmt.Sprintf("provider_installation {\ndev_overrides { \"rowsync/rowsync\" = %q }\n}", dir))
		}
		tf.Write(r.t, "main.tf", fmt.Sprintf(`resource "rowsync_table_mapping" "many" {
		  count        = %d
		  name         = "mapping${count.index}"
		  source_table = "table${count.index}"
		}`, r.size.of(1000)))
		tf.Apply(r.t)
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
