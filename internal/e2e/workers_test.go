package e2e

import (
	"fmt"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// workersBacklog leaves a stopped task of three workers one transaction to apply. None of its changes can be applied
// twice without a trace.
func workersBacklog(s *scene) {
	s.write("CREATE TABLE spread (id int PRIMARY KEY, n int)", "INSERT INTO spread SELECT g, 0 FROM "+s.series(1000),
		"CREATE TABLE swapped (id int PRIMARY KEY, code int UNIQUE)", "INSERT INTO swapped SELECT g, g FROM "+s.series(400),
		"CREATE TABLE keyless (n int)")
	s.Task.ApplyWorkers = new(int64(3))
	s.apply()
	s.command("stop").Expect(s, 0)
	s.Await(s, rig.TaskName, api.StatusStopped)
	s.write(fmt.Sprintf(`BEGIN; UPDATE spread SET n = n + 1; DELETE FROM spread WHERE id > 900; INSERT INTO spread SELECT g + 1000, 5 FROM %s;
		UPDATE swapped SET code = -code; UPDATE swapped SET code = 401 + code; INSERT INTO keyless SELECT 1 FROM %[1]s; COMMIT`, s.series(500)))
}

func TestWorkersApplyEachChangeOnceAfterAKill(t *testing.T) {
	onBoth(t, func(s *scene) {
		workersBacklog(s)
		lock, err := s.Target.SQL().Begin()
		testenv.Must(s, err)
		_, err = lock.Exec("UPDATE spread SET n = n WHERE id = 1")
		testenv.Must(s, err)
		s.command("resume").Expect(s, 0)
		testenv.Eventually(s, func() error {
			if s.Target.Value(s, "SELECT count(*) FROM spread WHERE n = 5") == "0" {
				return fmt.Errorf("no worker has committed")
			}
			return nil
		})
		s.Kill(s)
		s.holds("SELECT n FROM spread WHERE id = 1", "0")
		testenv.Must(s, lock.Rollback())
		s.write("UPDATE spread SET n = n + 1 WHERE id > 500", "INSERT INTO keyless VALUES (1)")

		// What the three have done holds for any number that follows them.
		s.Task.ApplyWorkers = nil
		s.Start(s)
		s.apply()
		s.equal()
		if status := s.Status(s, rig.TaskName); status.Conflicts != 0 {
			s.Errorf("%d conflicts", status.Conflicts)
		}
	})
}

func TestWorkersGoOnAfterARefusedRow(t *testing.T) {
	onBoth(t, func(s *scene) {
		workersBacklog(s)
		s.Target.Exec(s, "INSERT INTO spread VALUES (1250, -1)")
		s.command("resume")
		s.fails("insert_row_exists", "id=1250")
		if s.Target.Value(s, "SELECT count(*) FROM spread WHERE n = 5") == "0" {
			s.Errorf("no worker has committed")
		}
		s.Target.Exec(s, "DELETE FROM spread WHERE id = 1250")
		s.resume()
		s.equal()

		s.write("UPDATE spread SET n = n + 1", "UPDATE spread SET id = id + 5000", "INSERT INTO keyless SELECT 2 FROM "+s.series(600))
		s.equal()
	})
}
