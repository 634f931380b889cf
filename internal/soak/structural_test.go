package soak

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/client"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// on runs a test for each kind of source. The short slice has only the first.
func on(t *testing.T, test func(*testing.T, testdb.Kind), kinds ...testdb.Kind) {
	t.Parallel()
	if !full {
		kinds = kinds[:1]
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func streaming(t *testing.T, source testdb.Kind) *world {
	return newWorld(t, private(t, source), private(t, testdb.KindPostgres), false).start()
}

// move puts another server behind the address of one side.
func (w *world) move(s *side, to *testdb.DB) {
	w.rest()
	s.db = to
	w.cut(*s)
	w.work()
}

// until waits for a query to give a value.
func (w *world) until(db *testdb.DB, query, want string) {
	w.Helper()
	testenv.Eventually(w, func() error {
		if got := db.Value(w, query); got != want {
			return fmt.Errorf("%s gives %q", query, got)
		}
		return nil
	})
}

// stopsAtAGap checks that the task names the gap and applies nothing past it, and that a reload repairs it.
func (w *world) stopsAtAGap() {
	w.Helper()
	const entries = "SELECT count(*) FROM journal"
	before := w.target.db.Value(w, entries)
	w.runtime.Start(w)
	status := w.runtime.Await(w, rig.TaskName, api.StatusFailed)
	if !slices.ContainsFunc(status.Causes, func(f api.Finding) bool { return f.Code == api.CodeGap }) {
		w.Fatalf("the task failed, but names no gap: %s", status.Error)
	}
	if after := w.target.db.Value(w, entries); after != before {
		w.Fatalf("the journal went from %s rows to %s", before, after)
	}
	w.Log(status.Error)
	w.runtime.CLI("reload", rig.TaskName, "--yes").Expect(w, 0)
	w.heal()
	w.compare()
}

// down stops the runtime, and lets the workload go on.
func (w *world) down(fault string) {
	w.note(fault)
	w.runtime.Stop(w)
	w.toil()
}

func TestFailoverByGTID(t *testing.T) {
	on(t, func(t *testing.T, kind testdb.Kind) {
		primary := private(t, kind)
		w := newWorld(t, primary, private(t, testdb.KindPostgres), false)
		replica := primary.On(t, primary.Server.Copy(t, "log_slave_updates=ON", "relay_log=relay", "slave_parallel_workers=0"))
		w.restarted.Store(kind == testdb.KindMySQL) // The copy was taken at rest.
		position := "SELECT @@gtid_binlog_pos"
		follow := "SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos; CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %d, " +
			"MASTER_USER = '%s', MASTER_PASSWORD = '%s', MASTER_USE_GTID = slave_pos"
		if kind == testdb.KindMySQL {
			position = "SELECT @@gtid_executed"
			follow = "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s', " +
				"SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1"
		}
		words := strings.NewReplacer()
		if primary.Server.Installed.Version.Before(testenv.Version{8, 1}) {
			words = strings.NewReplacer("REPLICATION SOURCE", "MASTER", "SOURCE_", "MASTER_", "REPLICA", "SLAVE")
		}
		// Files and offsets must differ between the two.
		replica.Admin(t, "FLUSH BINARY LOGS; FLUSH BINARY LOGS; "+
			fmt.Sprintf(words.Replace(follow+"; START REPLICA"), primary.Host, primary.Port, primary.User, primary.Password))
		w.start()

		// The task is behind when the primary dies, and the replica is not.
		w.note("failover")
		w.source.path.Stop()
		w.toil()
		w.rest()
		defer func() {
			if t.Failed() {
				t.Logf("the replica's log: %s", replica.Server.Log())
			}
		}()
		w.until(replica, position, primary.Value(t, position))
		primary.Server.Crash(t)
		replica.Admin(t, words.Replace("STOP REPLICA; RESET REPLICA ALL"))
		w.move(&w.source, replica)
		w.heal()
		w.compare()
	}, testdb.KindMySQL, testdb.KindMariaDB)
}

func TestFailoverBySlot(t *testing.T) {
	t.Parallel()
	primary := private(t, testdb.KindPostgres)
	if primary.Server.Installed.Version.Before(testenv.Version{17, 0}) {
		t.Skip("failover slots need PostgreSQL 17: set ROWSYNC_TEST_POSTGRES_BIN")
	}
	w := newWorld(t, primary, private(t, testdb.KindPostgres), false)
	primary.Exec(t, "SELECT pg_create_physical_replication_slot('standby', true)")
	standby := primary.On(t, primary.Server.Copy(t, "primary_conninfo="+primary.URL(), "primary_slot_name=standby",
		"hot_standby_feedback=on", "sync_replication_slots=on"))
	primary.Server.Restart(t, "synchronized_standby_slots=standby")
	w.start()
	testenv.Eventually(t, func() error {
		if standby.Value(t, "SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary") == "1" {
			return nil
		}
		// The copy counts once the slot has moved past the point at which it was made.
		primary.Admin(t, "SELECT pg_log_standby_snapshot()")
		w.heal()
		return errors.New("the standby has no copy of the slot")
	})

	w.note("failover")
	w.toil()
	primary.Server.Crash(t)
	standby.Admin(t, "SELECT pg_promote()")
	w.move(&w.source, standby)
	w.heal()
	w.compare()
}

// PostgreSQL has let go of the log since the backup, and the others still have it.
func TestTargetRestoredFromAnOlderBackup(t *testing.T) {
	on(t, func(t *testing.T, kind testdb.Kind) {
		w := streaming(t, kind)
		restored := w.target.db.On(t, w.target.db.Server.Copy(t))
		w.heal()
		w.heal()
		w.down("restored target")
		w.move(&w.target, restored)
		if kind == testdb.KindPostgres {
			w.stopsAtAGap()
			return
		}
		w.runtime.Start(t)
		w.heal()
		w.compare()
	}, testdb.Kinds...)
}

func TestRecreatedSlot(t *testing.T) {
	t.Parallel()
	w := streaming(t, testdb.KindPostgres)
	w.down("re-created slot")
	w.until(w.source.db, "SELECT count(*) FROM pg_replication_slots WHERE active", "0")
	slot := w.source.db.Value(t, "SELECT slot_name FROM pg_replication_slots")
	w.source.db.Exec(t, "SELECT pg_drop_replication_slot($1)", slot)
	w.source.db.Exec(t, "SELECT pg_create_logical_replication_slot($1, 'pgoutput')", slot)
	w.stopsAtAGap()
}

func TestPurgedBinaryLog(t *testing.T) {
	on(t, func(t *testing.T, kind testdb.Kind) {
		w := streaming(t, kind)
		w.down("purged log")
		admin := w.source.db.AsAdmin()
		admin.Admin(t, "FLUSH BINARY LOGS")
		// A file stays for as long as a sender or a recovery may need it.
		testenv.Eventually(t, func() error {
			files := admin.Query(t, "SHOW BINARY LOGS")
			if len(files) == 1 {
				return nil
			}
			last, _, _ := strings.Cut(files[len(files)-1], "|")
			_, err := admin.AdminSQL(t).Exec("PURGE BINARY LOGS TO '" + last + "'")
			return errors.Join(err, errors.New("older files remain"))
		})
		w.stopsAtAGap()
	}, testdb.KindMariaDB, testdb.KindMySQL)
}

func TestLostDataFolder(t *testing.T) {
	on(t, func(t *testing.T, kind testdb.Kind) {
		w := streaming(t, kind)
		w.note("lost data folder")
		w.runtime.Kill(t)
		w.target.db.Exec(t, "INSERT INTO journal VALUES (-1, 0, 0)")
		testenv.Must(t, os.RemoveAll(w.runtime.DataDir))
		w.runtime.Token = ""
		w.rest()
		w.start()
		if w.target.db.Value(t, "DELETE FROM journal WHERE id = -1 RETURNING id") == "" {
			t.Errorf("the journal was loaded again")
		}
		w.compare()
	}, testdb.KindPostgres, testdb.KindMySQL)
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	disk := testenv.TempDir(t)
	if _, err := testenv.Output(exec.Command("mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", disk)); err != nil {
		t.Skipf("a small file system cannot be mounted here: %v", err)
	}
	t.Cleanup(func() { _ = exec.Command("umount", disk).Run() })
	w := newWorld(t, private(t, testdb.KindPostgres), private(t, testdb.KindPostgres), false)
	w.runtime.DataDir = filepath.Join(disk, "data")
	w.start()

	w.note("full disk")
	filler := filepath.Join(disk, "filler")
	if err := os.WriteFile(filler, make([]byte, 160<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}
	// The store has room in reserve, which large definitions use up.
	var acknowledged []string
	for {
		mapping := api.TableMapping{Name: fmt.Sprint("filler", len(acknowledged))}
		for range 500 {
			mapping.Include = append(mapping.Include, rand.Text()+strings.Repeat("x", 900))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		_, err := w.runtime.Client.TableMappings.Put(ctx, mapping.Name, mapping, client.Write{})
		if cancel(); err != nil && w.runtime.Process.Exited() {
			break
		} else if err == nil {
			acknowledged = append(acknowledged, mapping.Name)
		} else if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status < 500 {
			t.Fatal(err)
		}
	}
	w.toil()
	testenv.Must(t, os.Remove(filler))
	w.runtime.Start(t)
	for _, name := range acknowledged {
		_, _, err := w.runtime.Client.TableMappings.Get(t.Context(), name)
		testenv.Must(t, err)
	}
	w.heal()
	w.compare()
}
