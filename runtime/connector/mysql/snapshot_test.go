package mysql_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// TestSnapshotsBesideBusyWriters has writers overlap without a pause, and take the tables in both orders. None of
// their transactions may fail, and each snapshot must lie where it says.
func TestSnapshotsBesideBusyWriters(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		db := testdb.New(t, kind)
		if kind == testdb.KindMySQL { // other tests use XA on this server, and before 8.0.30 that takes a grant
			db.Admin(t, "GRANT XA_RECOVER_ADMIN ON *.* TO "+db.User)
		}
		s := open(t, db)
		s.run("CREATE TABLE a (id int AUTO_INCREMENT PRIMARY KEY); CREATE TABLE b LIKE a")
		s.follow("a", "b")
		var writers errgroup.Group
		var done atomic.Bool
		for i := range 6 {
			order := fmt.Sprintf("BEGIN; INSERT INTO %c VALUES (); DO SLEEP(0.01); INSERT INTO %c VALUES (); DO SLEEP(0.01); COMMIT", "ab"[i%2], "ba"[i%2])
			writers.Go(func() (err error) {
				for err == nil && !done.Load() {
					_, err = s.SQL().ExecContext(t.Context(), order)
				}
				return err
			})
		}
		tables := []*connector.Table{s.table("a"), s.table("b")}
		testenv.Eventually(t, func() error {
			return s.SQL().QueryRowContext(t.Context(), "SELECT id FROM a WHERE id > 12").Scan(new(int))
		})
		type view struct {
			connector.Span
			rows int
		}
		views := make([]view, 2)
		for i := range views {
			snapshot, span, err := s.db.Log().Snapshot(t.Context(), s.capture, tables, 2)
			s.ok(err)
			views[i].Span = span
			for _, table := range tables {
				s.ok(snapshot.Read(t.Context(), connector.Query{Table: table}, func(connector.Row) error { views[i].rows++; return nil }))
			}
			snapshot.Close()
		}
		done.Store(true)
		s.ok(writers.Wait())
		all := len(s.rows(tables[0])) + len(s.rows(tables[1]))
		for _, v := range views {
			s.checkSpan(v.Span, v.rows, all)
		}
	})
}

// TestSnapshotBesideAPreparedTransaction commits it after the snapshot, which must then leave it to the log.
func TestSnapshotBesideAPreparedTransaction(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		s := following(t, testdb.New(t, kind))
		s.run("CREATE TABLE other (id int); XA START 'beside'; INSERT INTO other VALUES (1); XA END 'beside'; XA PREPARE 'beside'")
		s.follow("t", "other")
		snapshot, span, err := s.db.Log().Snapshot(t.Context(), s.capture, []*connector.Table{s.table("t")}, 2)
		s.ok(err)
		snapshot.Close()
		s.run("XA COMMIT 'beside'")
		s.at = span.From
		s.expect("insert 1")
	})
}

// TestLocksNeverFailAWriter has a transaction ask for a locked table while the snapshot waits for its other one.
func TestLocksNeverFailAWriter(t *testing.T) {
	s := open(t, testdb.Start(t, testdb.KindMySQL, testdb.Options{Settings: []string{"gtid_mode=OFF"}}).Database(t))
	s.run("CREATE TABLE a (id int); CREATE TABLE b LIKE a")
	s.follow("a", "b")
	tables := []*connector.Table{s.table("a"), s.table("b")}
	writer, err := s.SQL().BeginTx(t.Context(), nil)
	s.ok(err)
	_, err = writer.ExecContext(t.Context(), "INSERT INTO b VALUES (1)")
	s.ok(err)
	var loader errgroup.Group
	loader.Go(func() error {
		snapshot, span, err := s.db.Log().Snapshot(t.Context(), s.capture, tables, 2)
		if s.at = span.From; err == nil {
			snapshot.Close()
		}
		return err
	})
	testenv.Eventually(t, func() error {
		const waiting = "SELECT id FROM information_schema.processlist WHERE info LIKE 'LOCK TABLES%`b`%' AND state LIKE 'Waiting%'"
		return s.SQL().QueryRowContext(t.Context(), waiting).Scan(new(int))
	})
	_, err = writer.ExecContext(t.Context(), "INSERT INTO a VALUES (2)")
	s.ok(err)
	s.ok(writer.Commit())
	s.ok(loader.Wait())
	s.expect("")
}

// TestSnapshotWithNeitherLuckNorLock has an open transaction hold the table while a commit is always in flight.
func TestSnapshotWithNeitherLuckNorLock(t *testing.T) {
	s := following(t, testdb.Start(t, testdb.KindMySQL, testdb.Options{}).Database(t))
	s.Admin(t, "SET GLOBAL binlog_group_commit_sync_delay = 300000")
	holder, err := s.SQL().BeginTx(t.Context(), nil)
	s.ok(err)
	_, err = holder.ExecContext(t.Context(), "INSERT INTO t VALUES (0, '')")
	s.ok(err)
	var writer errgroup.Group
	var done atomic.Bool
	writer.Go(func() (err error) {
		for id := 1; err == nil && !done.Load(); id++ {
			_, err = s.SQL().ExecContext(t.Context(), fmt.Sprintf("INSERT INTO t VALUES (%d, '')", id))
		}
		return err
	})
	testenv.Eventually(t, func() error {
		return s.SQL().QueryRowContext(t.Context(), "SELECT 1 FROM DUAL WHERE @@global.gtid_owned <> ''").Scan(new(int))
	})
	table := s.table("t")
	snapshot, span, err := s.db.Log().Snapshot(t.Context(), s.capture, []*connector.Table{table}, 2)
	done.Store(true)
	s.ok(errors.Join(err, holder.Rollback(), writer.Wait()))
	defer snapshot.Close()
	seen := 0
	s.ok(snapshot.Read(t.Context(), connector.Query{Table: table}, func(connector.Row) error { seen++; return nil }))
	s.checkSpan(span, seen, len(s.rows(table)))
}

// checkSpan compares the rows in a snapshot with those that the log, which only inserts, has before its span's ends.
func (s *site) checkSpan(span connector.Span, seen, all int) {
	s.Helper()
	upTo := func(at connector.Position) int {
		s.at = at
		return all - len(s.changes())
	}
	s.Logf("from %s to %s", span.From, span.To)
	if least, most := upTo(span.From), upTo(span.To); seen < least || seen > most {
		s.Errorf("a snapshot has %d rows, and its span says %d to %d", seen, least, most)
	}
}

// TestSnapshotOfManyTables has more tables than get a lock each, and writers that take neighbours in both orders.
func TestSnapshotOfManyTables(t *testing.T) {
	s := open(t, testdb.Start(t, testdb.KindMySQL, testdb.Options{Settings: []string{"gtid_mode=OFF"}}).Database(t))
	var names []string
	script := ""
	for i := range 66 {
		names, script = append(names, fmt.Sprint("t", i)), script+fmt.Sprintf("CREATE TABLE t%d (id int);", i)
	}
	s.run(script)
	s.follow(names...)
	var tables []*connector.Table
	for _, subscription := range s.capture.Tables {
		tables = append(tables, subscription.Table)
	}
	var writers errgroup.Group
	var done atomic.Bool
	var commits atomic.Int64
	for _, pair := range [][2]int{{1, 0}, {2, 3}, {65, 64}} {
		order := fmt.Sprintf("BEGIN; INSERT INTO t%d VALUES (1); DO SLEEP(0.02); INSERT INTO t%d VALUES (1); COMMIT", pair[0], pair[1])
		writers.Go(func() (err error) {
			for err == nil && !done.Load() {
				_, err = s.SQL().ExecContext(t.Context(), order+"; DO SLEEP(0.05)")
				commits.Add(2)
			}
			return err
		})
	}
	testenv.Eventually(t, func() error {
		return s.SQL().QueryRowContext(t.Context(), "SELECT id FROM t64 LIMIT 2, 1").Scan(new(int))
	})
	var snapshot connector.Snapshot
	var span connector.Span
	testenv.Eventually(t, func() (err error) {
		snapshot, span, err = s.db.Log().Snapshot(t.Context(), s.capture, tables, 2)
		return err
	})
	defer snapshot.Close()
	done.Store(true)
	s.ok(writers.Wait())
	seen := 0
	for _, table := range tables {
		s.ok(snapshot.Read(t.Context(), connector.Query{Table: table}, func(connector.Row) error { seen++; return nil }))
	}
	s.checkSpan(span, seen, int(commits.Load()))
}

func TestSettleWaitsForOpenTransactions(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		s := following(t, testdb.Start(t, kind, testdb.Options{}).Database(t))
		settle := func(ctx context.Context) error { return open(t, s.DB).db.(connector.Settler).Settle(ctx) }
		if err := settle(t.Context()); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("without PROCESS: %v", err)
		}
		s.Admin(t, "GRANT PROCESS ON *.* TO "+s.User)
		writer, err := s.SQL().BeginTx(t.Context(), nil)
		s.ok(err)
		_, err = writer.ExecContext(t.Context(), "INSERT INTO t VALUES (1, '')")
		s.ok(err)
		brief, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		if settle(brief) == nil {
			t.Error("it did not wait for the writer")
		}
		s.ok(writer.Commit())
		s.ok(settle(t.Context()))
	})
}
