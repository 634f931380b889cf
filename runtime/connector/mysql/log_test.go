package mysql_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

const items = "CREATE TABLE t (id int PRIMARY KEY, v longtext);"

func following(t *testing.T, db *testdb.DB) *site {
	s := open(t, db)
	s.run(items)
	s.follow("t")
	return s
}

func TestXAIsHeldAcrossRestarts(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		s := following(t, testdb.New(t, kind))
		for id, name := range []string{"kept", "undone", "later"} {
			s.run(fmt.Sprintf("XA START '%s'; INSERT INTO t VALUES (%d, REPEAT('x', 3000000)); XA END '%[1]s'; XA PREPARE '%[1]s'", name, id))
		}
		s.run("INSERT INTO t VALUES (7, ''); XA START 'one'; INSERT INTO t VALUES (8, ''); XA END 'one'; XA COMMIT 'one' ONE PHASE")
		s.expect("insert 7 insert 8")
		s.Admin(t, "FLUSH BINARY LOGS")
		testenv.Eventually(t, func() error {
			_, err := s.SQL().ExecContext(t.Context(), "XA ROLLBACK 'undone'")
			return err
		})
		s.run("XA COMMIT 'kept'; DELETE FROM t WHERE id = 7; XA COMMIT 'later'")
		s.expect("insert 0 delete 7 insert 2")
	})
}

func TestRolledBackRowsInTheLog(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		s := following(t, testdb.New(t, kind))
		// A temporary table keeps the server from dropping what was rolled back.
		s.run(`BEGIN; SAVEPOINT early; INSERT INTO t VALUES (9, ''); CREATE TEMPORARY TABLE x (i int); ROLLBACK TO early;
			INSERT INTO t VALUES (1, ''); SAVEPOINT a; INSERT INTO t VALUES (2, REPEAT('x', 3000000)); SAVEPOINT b;
			INSERT INTO t VALUES (3, ''); ROLLBACK TO A; INSERT INTO t VALUES (4, ''); COMMIT;
			BEGIN; INSERT INTO t VALUES (5, ''); CREATE TEMPORARY TABLE y (i int); ROLLBACK;
			TRUNCATE t`)
		s.expect("insert 1 insert 4 truncate")
	})
}

func TestCompressedAndTaggedTransactions(t *testing.T) {
	s := following(t, testdb.MySQL(t))
	s.AdminScript(t, `/*!80020 SET binlog_transaction_compression = ON */; BEGIN; INSERT INTO t VALUES (1, REPEAT('x', 9000000));
		INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT i + 1, HEX(RANDOM_BYTES(999)) FROM n; COMMIT;
		/*!80300 SET gtid_next = 'AUTOMATIC:tagged' */; DELETE FROM t WHERE id = 1`)
	s.expect("insert 1 insert 2 insert 3 insert 4 delete 1")
	// A number of nine bytes. Were it misread, the next stream would start before it.
	s.AdminScript(t, `/*!80300 SET @id = CONCAT(UUID(), ':a_tag_with_all_its_32_characters:9000000000000000000') */;
		/*!80300 SET gtid_next = @id */; DELETE FROM t WHERE id = 2`)
	s.expect("delete 2")
	s.run("DELETE FROM t WHERE id = 3")
	s.expect("delete 3")
}

func TestUnloggedRowsStopOnlyTheirTask(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		s, other := following(t, testdb.New(t, kind)), following(t, testdb.New(t, kind))
		s.run("INSERT INTO t VALUES (1, ''); CREATE TABLE beside (id int); CREATE VIEW shown AS SELECT * FROM t")
		s.AdminScript(t, "SET binlog_format = STATEMENT; INSERT INTO beside SELECT id FROM t")
		s.expect("insert 1")
		for script, text := range map[string]string{
			"SET binlog_format = STATEMENT; /* why */ update `t` SET v = 'a'": "logged as a statement",
			"SET binlog_format = STATEMENT; UPDATE shown SET v = 'b'":         "view",
			"SET binlog_row_image = MINIMAL; UPDATE t SET v = 'c'":            "binlog_row_image",
		} {
			s.follow("t")
			s.AdminScript(t, script)
			s.expectStop(api.CodeRowImage, text)
		}
		s.run("ALTER TABLE t ADD g geometry; CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW SET NEW.v = ''; DROP TABLE t")
		other.expect("")
	})
}

func TestLostLogIsAGap(t *testing.T) {
	for name, options := range map[string]struct {
		kind     testdb.Kind
		settings []string
	}{"MySQL": {kind: testdb.KindMySQL}, "offsets": {testdb.KindMySQL, []string{"gtid_mode=OFF"}}, "MariaDB": {kind: testdb.KindMariaDB}} {
		t.Run(name, func(t *testing.T) {
			server := testdb.Start(t, options.kind, testdb.Options{Settings: options.settings})
			s := following(t, server.Database(t))
			first, start := s.at, time.Now()
			s.run("INSERT INTO t VALUES (1, '')")
			server.Crash(t)
			server.Restart(t, options.settings...)
			s.run("INSERT INTO t VALUES (2, '')")
			s.expect("insert 1 insert 2")
			s.at = s.locate(connector.Start{Time: start})
			s.expect("insert 1 insert 2")

			end := strings.Split(s.Query(t, "SHOW BINARY LOGS")[len(s.Query(t, "SHOW BINARY LOGS"))-1], "|")
			s.run("INSERT INTO t VALUES (3, '')")
			s.at = s.locate(connector.Start{Position: end[0] + ":" + end[1]})
			s.expect("insert 3")
			_, err := s.db.Log().Locate(t.Context(), s.capture, connector.Start{Position: end[0] + ":5"})
			s.expectFinding(err, api.CodeInvalid, "not between")

			testenv.Eventually(t, func() error {
				s.Admin(t, "PURGE BINARY LOGS TO '"+end[0]+"'")
				if files := s.Query(t, "SHOW BINARY LOGS"); len(files) > 1 {
					return fmt.Errorf("still there: %v", files)
				}
				return nil
			})
			s.expect("")
			kept := s.at
			s.at = first
			s.expectStop(api.CodeGap, "the earliest position is")
			_, err = s.db.Log().Locate(t.Context(), s.capture, connector.Start{Time: start.Add(-time.Hour)})
			s.expectFinding(err, api.CodeGap, "the earliest time is")

			reset := "RESET MASTER"
			if options.kind == testdb.KindMySQL && !server.Installed.Version.Before(testenv.Version{8, 2}) {
				reset = "RESET BINARY LOGS AND GTIDS"
			}
			s.Admin(t, reset)
			s.at = kept
			s.expectStop(api.CodeGap, "")
		})
	}
}

func (s *site) locate(start connector.Start) connector.Position {
	s.Helper()
	at, err := s.db.Log().Locate(s.Context(), s.capture, start)
	s.ok(err)
	return at
}

func TestFailoverToAReplica(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		primary := testdb.Start(t, kind, testdb.Options{}).Database(t)
		standby := testdb.Start(t, kind, testdb.Options{Settings: []string{"log_slave_updates=ON"}}).Database(t).AsAdmin()
		standby.Admin(t, "SET sql_log_bin = 0; CREATE DATABASE IF NOT EXISTS "+primary.Name+"; SET sql_log_bin = 1")
		s := following(t, primary)
		s.run("INSERT INTO t VALUES (1, '')")
		s.expect("insert 1")
		s.run("INSERT INTO t VALUES (2, '')")

		moved := *standby
		moved.Name = primary.Name
		promoted := open(t, &moved)
		promoted.capture, promoted.at = s.capture, s.at
		promoted.expectStop(api.CodeWrongServer, "another server")
		link := "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s', SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1"
		replica := "REPLICA"
		if kind == testdb.KindMariaDB {
			link = "CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %d, MASTER_USER = '%s', MASTER_PASSWORD = '%s', MASTER_USE_GTID = slave_pos"
		} else if standby.Server.Installed.Version.Before(testenv.Version{8, 1}) {
			link, replica = strings.NewReplacer("REPLICATION SOURCE", "MASTER", "SOURCE", "MASTER").Replace(link), "SLAVE"
		}
		standby.Admin(t, fmt.Sprintf(link+"; START "+replica, primary.Host, primary.Port, primary.User, primary.Password))
		admin := standby.AdminSQL(t)
		testenv.Eventually(t, func() error {
			return admin.QueryRowContext(t.Context(), "SELECT id FROM "+primary.Name+".t WHERE id = 2").Scan(new(int))
		})
		standby.Admin(t, "STOP "+replica+"; INSERT INTO "+primary.Name+".t VALUES (3, '')")
		promoted.expect("insert 2 insert 3")
	})
}

func TestChecksNameTheFix(t *testing.T) {
	settings := []string{"binlog_format=MIXED", "binlog_row_image=MINIMAL", "binlog_row_metadata=NO_LOG", "innodb_flush_log_at_trx_commit=2"}
	db := testdb.Start(t, testdb.KindMariaDB, testdb.Options{Settings: settings}).Database(t)
	db.Exec(t, "CREATE TABLE t (id int) ENGINE = MyISAM; CREATE TABLE versioned (id int) WITH SYSTEM VERSIONING")
	db.Admin(t, fmt.Sprintf("REVOKE REPLICATION SLAVE ON *.* FROM %s; REVOKE INSERT, TRIGGER, LOCK TABLES ON %s.* FROM %[1]s", db.User, db.Name))
	s := open(t, db)
	source, err := s.db.Log().Check(t.Context(), connector.Capture{Tables: []connector.Subscription{{Table: s.table("versioned")}}}, "")
	s.ok(err)
	target, err := s.db.CheckWrite(t.Context(), nil, []*connector.Table{s.table("t")})
	s.ok(err)
	for _, want := range []string{
		"SET GLOBAL binlog_format = ROW", "SET GLOBAL binlog_row_image = FULL", "SET GLOBAL binlog_row_metadata = FULL", "GRANT REPLICATION SLAVE",
		"GRANT LOCK TABLES", "system-versioned", "GRANT INSERT, TRIGGER ON", "ENGINE = InnoDB", "innodb_flush_log_at_trx_commit = 1",
	} {
		if all := append(source, target...).Error(); !strings.Contains(all, want) {
			t.Errorf("no finding says %q:\n%s", want, all)
		}
	}
}

func TestSnapshotOfATableThatIsNotInnoDB(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		s := open(t, testdb.New(t, kind))
		s.run("CREATE TABLE t (id int PRIMARY KEY) ENGINE = MyISAM; INSERT INTO t VALUES (1)")
		s.follow("t")
		table := s.table("t")
		snapshot, span, err := s.db.Log().Snapshot(t.Context(), s.capture, []*connector.Table{table}, 2)
		s.ok(err)
		defer snapshot.Close()
		s.run("INSERT INTO t VALUES (2)")
		var rows []connector.Row
		s.ok(snapshot.Read(t.Context(), connector.Query{Table: table}, func(row connector.Row) error {
			rows = append(rows, row)
			return nil
		}))
		same(t, "the snapshot", []connector.Row{{connector.Of("1")}}, rows)
		s.at = span.From
		s.expect("insert 2")
	})
}

func TestVectors(t *testing.T) {
	source, target := open(t, testdb.MySQL(t)), open(t, testdb.MySQL(t))
	if source.Server.Installed.Version.Before(testenv.Version{9, 0}) {
		t.Skip("VECTOR needs MySQL 9")
	}
	source.run("CREATE TABLE t (id int PRIMARY KEY, v vector(3), after varchar(9) CHARSET latin1)")
	source.follow("t")
	source.run("INSERT INTO t VALUES (1, STRING_TO_VECTOR('[1.5, -2, 3e30]'), 'é')")
	table := source.table("t")
	rows := source.rows(table)
	same(t, "the log's row", rows, []connector.Row{source.changes()[0].After})
	made := target.create(*table)
	target.ok(target.write(&connector.Batch{Table: made, Op: connector.Insert, Rows: rows}))
	same(t, "the copy", rows, target.rows(made))
}
