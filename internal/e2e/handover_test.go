package e2e

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// A commit is always in flight and an open transaction holds a table, so the snapshot only knows a stretch of log
// that it lies in. Neither the replay of that nor a rule's differences may count anything twice.
func TestLoadOfAMySQLThatIsNeverQuiet(t *testing.T) {
	t.Parallel()
	s := newScene(t, testdb.Start(t, testdb.KindMySQL, testdb.Options{}).Database(t), testdb.Postgres(t))
	createAccounts(t, s.Source)
	s.write("CREATE TABLE held (id int PRIMARY KEY, u int UNIQUE, n int)", "CREATE TABLE bag (n int)",
		"INSERT INTO held VALUES (1, 1, 0), (2, 2, 0), (3, 3, 0), (4, 4, 0)")
	// More tables must be exact than get a lock each.
	for i := range 32 {
		s.write(fmt.Sprintf("CREATE TABLE idle%d (n int)", i))
	}
	s.Source.Admin(t, "SET GLOBAL binlog_group_commit_sync_delay = 150000")
	holder, err := s.Source.SQL().BeginTx(t.Context(), nil)
	testenv.Must(t, err)
	_, err = holder.Exec("INSERT INTO held VALUES (0, 0, 0)")
	testenv.Must(t, err)
	var writers errgroup.Group
	var done atomic.Bool
	var deadlocks atomic.Int64
	repeat := func(statement func(n int) string) {
		writers.Go(func() (err error) {
			for n := 0; err == nil && !done.Load(); n++ {
				if _, err = s.Source.SQL().Exec(statement(n)); err != nil && strings.Contains(err.Error(), "Deadlock") {
					deadlocks.Add(1)
					n, err = n-1, nil
				}
			}
			return err
		})
	}
	for id := 1; id <= 4; id++ {
		repeat(func(n int) string {
			return fmt.Sprintf("UPDATE held SET id = id + 10, u = %d, n = n + 1 WHERE id = %d", id+n%3*10, id+n*10)
		})
	}
	repeat(func(int) string { return "UPDATE account SET balance = balance + 1, ts = ts + 1; DO SLEEP(0.01)" })
	repeat(func(int) string { return "INSERT INTO bag VALUES (1); DO SLEEP(0.01)" })
	rule := latestWins
	rule.Tables = []string{"account"}
	s.Rules = []api.ConflictRule{rule}
	s.apply()
	done.Store(true)
	testenv.Must(t, errors.Join(writers.Wait(), holder.Commit()))
	// The writers can deadlock on each other's rows, which InnoDB counts. The task locks no rows, and must cause none.
	var own int64
	testenv.Must(t, s.Source.AdminSQL(t).QueryRow("SELECT count FROM information_schema.innodb_metrics WHERE name = 'lock_deadlocks'").Scan(&own))
	if deadlocks.Load() > own {
		t.Errorf("the writers met %d deadlocks, and only %d were on rows", deadlocks.Load(), own)
	}
	s.equal()
	if conflicts := s.Status(t, rig.TaskName).Conflicts; conflicts != 0 {
		t.Errorf("%d conflicts, with nobody writing to the target", conflicts)
	}
}
