package mysql_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

var sameDefinition = cmp.Options{
	cmpopts.IgnoreFields(connector.Table{}, "EstimatedRows", "EstimatedBytes"), cmpopts.IgnoreFields(connector.Column{}, "Fill"), cmpopts.EquateEmpty(),
	cmpopts.SortSlices(func(a, b connector.Index) bool { return a.Name < b.Name }),
}

func (s *site) alteration(script string) connector.Alteration {
	s.Helper()
	s.run(script)
	_, altered, err := s.read()
	if s.ok(err); altered == nil || altered.Position == "" {
		s.Fatalf("%s: no alteration with a position", script)
	}
	return altered.Detail.Alterations[0]
}

// TestAlterationsAreFollowed compares what the log says of each statement with what the server did.
func TestAlterationsAreFollowed(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		s := open(t, testdb.New(t, kind))
		s.run(`CREATE TABLE p (id bigint PRIMARY KEY); INSERT INTO p VALUES (1);
			CREATE TABLE t (id int PRIMARY KEY, a int, b varchar(10), e enum('x', 'y')); INSERT INTO t VALUES (1, 1, 'b', 'y')`)
		s.follow("t")
		for _, statement := range []string{
			"ALTER TABLE t ADD n int NOT NULL DEFAULT -12, ADD COLUMN d decimal(6,2) DEFAULT 1.5 AFTER id, ALGORITHM = COPY",
			"/* tool */ alter table `t` add (s varchar(9) character set latin1 default 'é''\\\\', z bigint unsigned not null, f float default 0.1)",
			"ALTER TABLE t ADD flag boolean NOT NULL DEFAULT TRUE COMMENT 'a, b', ADD bits bit(4) DEFAULT b'101', ADD bin binary(3) DEFAULT 0x41",
			"ALTER TABLE t ADD dt datetime(3) DEFAULT '2020-01-02 03:04:05.600', ADD g point, ADD k enum('p','q') NOT NULL, ADD st set('a','b') DEFAULT 'b,a'",
			"ALTER TABLE t ADD j json, ADD ts timestamp NULL, ADD tx text NOT NULL, ADD day date DEFAULT '2020-01-02'",
			"ALTER TABLE t MODIFY a bigint, CHANGE b `b b` varchar(300) NOT NULL, MODIFY e enum('x', 'y', 'z') AFTER d",
			"ALTER TABLE t RENAME COLUMN n TO z, RENAME COLUMN z TO n",
			"ALTER TABLE t ADD UNIQUE (a), ADD KEY two (n, z)",
			"ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES p (id) ON DELETE CASCADE ON UPDATE SET NULL",
			"CREATE UNIQUE INDEX u ON t (d)",
			"DROP INDEX u ON t",
			"ALTER TABLE t DROP z, DROP COLUMN f, ALTER n SET DEFAULT 3",
			"RENAME TABLE t TO renamed",
			"ALTER TABLE renamed DROP FOREIGN KEY renamed_ibfk_1",
			"ALTER TABLE renamed RENAME TO t",
		} {
			before := s.capture.Tables[0].Table
			a := s.alteration(statement)
			if a.After == nil {
				t.Fatalf("%s: %+v", statement, a)
			}
			now := s.table(a.After.Name)
			if diff := cmp.Diff(now, a.After, sameDefinition); diff != "" {
				t.Errorf("%s:\n%s", statement, diff)
			}
			for place, c := range a.After.Columns {
				if before.Column(c.Name) < 0 && a.Renamed == nil && (c.Fill == nil || *c.Fill != s.rows(now)[0][place]) {
					t.Errorf("%s: column %s is filled with %v, want %v", statement, c.Name, c.Fill, s.rows(now)[0][place])
				}
			}
			s.capture.Tables[0].Table = a.After
		}
		s.run("ALTER TABLE t COMMENT 'nothing', ENGINE = InnoDB; OPTIMIZE TABLE t; UPDATE t SET a = 5")
		same(t, "a row after all that", s.rows(s.table("t")), []connector.Row{s.changes()[0].After})
	})
}

func TestAlterationsThatNeedAReload(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		s := open(t, testdb.New(t, kind))
		const parts = "ALTER TABLE t PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (5), PARTITION b VALUES LESS THAN (9));"
		for _, script := range []string{
			"ALTER TABLE t MODIFY v decimal(5,1)",
			"ALTER TABLE t MODIFY v varchar(20)",
			"SET sql_mode = ''; ALTER TABLE t MODIFY v decimal(5,2) NOT NULL",
			"ALTER TABLE t ADD at datetime DEFAULT CURRENT_TIMESTAMP",
			"ALTER TABLE t ADD g int AS (id + 1)",
			"ALTER TABLE t DROP v, ADD v decimal(5,2)",
			"ALTER TABLE t DROP PRIMARY KEY",
			parts + "ALTER TABLE t TRUNCATE PARTITION a",
			parts + "ALTER TABLE t DROP PARTITION a",
			"CREATE TABLE o LIKE t;" + strings.Replace(parts, " t ", " o ", 1) + "ALTER TABLE o EXCHANGE PARTITION a WITH TABLE t",
			"CREATE TABLE _t_gho LIKE t; RENAME TABLE t TO _t_del, _t_gho TO t",
			"CREATE TABLE o LIKE t; RENAME TABLE t TO before_it, o TO t",
		} {
			s.run("DROP TABLE IF EXISTS t, o; CREATE TABLE t (id int PRIMARY KEY, v decimal(5,2))")
			s.follow("t")
			if a := s.alteration(script); a.Reload == "" || a.After != nil {
				t.Errorf("%s: %+v", script, a)
			}
		}
		s.follow("t")
		s.AdminScript(t, "SET sql_log_bin = 0; ALTER TABLE t ADD unlogged int; SET sql_log_bin = 1; INSERT INTO t VALUES (1, 1, 1)")
		if _, altered, err := s.read(); altered == nil || altered.Detail.Alterations[0].Reload == "" {
			t.Errorf("an ALTER outside the log gives %v, %v", altered, err)
		}
		s.follow("t")
		if a := s.alteration("DROP TABLE t"); a.Reload != "" || a.After != nil {
			t.Errorf("a dropped table gives %+v", a)
		}
	})
}

func TestRowsFromBeforeTheDescription(t *testing.T) {
	s := following(t, testdb.MariaDB(t))
	s.run("INSERT INTO t VALUES (1, 'a'); ALTER TABLE t DROP v, ADD n int FIRST; INSERT INTO t VALUES (3, 4)")
	s.capture.Tables[0].Table = s.table("t")
	changes := s.changes()
	want := []connector.Row{{{State: connector.Unknown}, connector.Of("1")}, {connector.Of("3"), connector.Of("4")}}
	same(t, "the rows", want, []connector.Row{changes[0].After, changes[1].After})
}

func TestDefinitionsAreCopied(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		source, target := open(t, testdb.New(t, kind)), open(t, testdb.New(t, kind))
		own := ", p point NOT NULL SRID 4326, SPATIAL KEY (p), KEY f ((hid + 1))"
		if kind == testdb.KindMariaDB {
			own = ", p point NOT NULL, SPATIAL KEY (p), u uuid, UNIQUE (body)"
		}
		source.run("CREATE TABLE `t``.x` (id int AUTO_INCREMENT PRIMARY KEY, `n é` varchar(20) COLLATE latin1_general_ci DEFAULT 'é''\\\\', " +
			`body text DEFAULT ('a''b'), title varchar(99), j json, r double DEFAULT (RAND()), b varbinary(4) DEFAULT 0x4142, empty_b varbinary(4) DEFAULT '',
			at timestamp(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3), zero date DEFAULT '2020-01-02', hid int /*!80023 INVISIBLE */ /*M! INVISIBLE */,
			g varchar(200) AS (CONCAT(title, 'é語''\\')) STORED, v int AS (LENGTH(title)), CONSTRAINT positive CHECK (title <> 'ü'),
			KEY part (body(10), title DESC), FULLTEXT one (body), FULLTEXT two (title)` + own + ")")
		wish := source.table("t`.x")
		made := target.create(*wish)
		made.Schema = wish.Schema
		if diff := cmp.Diff(wish, made, sameDefinition); diff != "" {
			t.Error(diff)
		}
		for _, s := range []*site{source, target} {
			s.run("INSERT INTO `t``.x` (title, p, r, at) VALUES ('x', ST_GeomFromText('POINT(1 1)', 4326), 1, '2020-01-01')")
		}
		testdb.Equal(t, source.DB, target.DB)

		// The other kind of server gets all that it can build, and a second copy its own constraint names.
		other := open(t, testdb.New(t, map[testdb.Kind]testdb.Kind{testdb.KindMySQL: testdb.KindMariaDB, testdb.KindMariaDB: testdb.KindMySQL}[kind]))
		other.ok(other.write(&connector.Batch{Table: other.create(*wish), Op: connector.Insert, Rows: source.rows(wish)}))
		testdb.Equal(t, source.DB, other.DB)
		wish.Name = "again"
		if again := target.create(*wish); len(again.Checks) != 1 {
			t.Errorf("the checks are %v", again.Checks)
		}
	})
}

func TestWishesOfOtherEngines(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		s := open(t, testdb.New(t, kind))
		text := connector.Type{Kind: connector.Text}
		wish := connector.Table{
			TableName: connector.TableName{Name: "t"}, Engine: api.Postgres, Key: []string{"k"},
			Columns: []connector.Column{{Name: "k", Type: text, NotNull: true}, {Name: "a", Type: text}, {Name: "b", Type: text}},
			Indexes: []connector.Index{{Name: "pk", Primary: true, Unique: true, Columns: []string{"k"}}, {Name: strings.Repeat("i", 99), Columns: []string{"a", "b"}}},
		}
		for i := range 150 {
			wish.Columns = append(wish.Columns, connector.Column{Name: fmt.Sprint("wide", i), Type: connector.Type{Kind: connector.Text, Size: 30 + i%2*500}})
		}
		table := s.create(wish)
		var rows []connector.Row
		for _, key := range []string{"A", "a", "a ", "á", strings.Repeat("🙂", table.Columns[0].Type.Size)} {
			row := slices.Repeat(connector.Row{connector.Of(strings.Repeat("🙂", 30))}, len(table.Columns))
			row[0], row[1] = connector.Of(key), connector.Of(strings.Repeat("long", 9999))
			rows = append(rows, row)
		}
		s.ok(s.write(&connector.Batch{Table: table, Op: connector.Insert, Rows: rows}))
		same(t, "the rows", rows, s.rows(table))
		if len(table.Indexes) != 2 || table.Columns[0].Type.Loose {
			t.Errorf("the indexes are %+v, on %+v", table.Indexes, table.Columns[0])
		}
	})
}
