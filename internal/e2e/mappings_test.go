package e2e

import (
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

func where(column string, op api.Operator, values ...string) []api.Condition {
	return []api.Condition{{Comparison: api.Comparison{Column: column, Op: op, Values: values}}}
}

func TestColumnsAndFilters(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.write("CREATE TABLE orders (id int PRIMARY KEY, amount decimal(8,2), region varchar(9), body text, secret text)",
			s.pick("ALTER TABLE orders ALTER body SET STORAGE EXTERNAL", "DO 0"),
			"INSERT INTO orders VALUES (1, 1.5, 'DE', 'a', 's'), (2, 2, 'de', 'b', 's'), (3, 3, 'US', repeat('long ', 3000), 's'), (4, 4, NULL, 'd', 's'), (5, 5, 'x'' OR ''1', 'e', 's')")
		s.Mappings = []api.TableMapping{{
			SourceTable: "Orders", TargetTable: "orders_eu", Filter: where("region", api.OpIn, "DE", "FR", "x' OR '1"),
			Columns: []api.Column{{Name: "region"}, {Name: "id", Type: "bigint"}, {Name: "amount", Alias: "total"}, {Name: "body"}},
		}}
		s.apply()
		const rows = "SELECT id, region, total, length(body) FROM orders_eu ORDER BY id"
		s.holds("SELECT * FROM orders_eu WHERE id = 1", "DE|1|1.50|a")
		s.holds(rows, "1|DE|1.50|1 5|x' OR '1|5.00|1")
		s.write("UPDATE orders SET region = 'FR' WHERE id = 3", "UPDATE orders SET region = NULL WHERE id = 1", "UPDATE orders SET amount = 0 WHERE id = 2",
			"INSERT INTO orders VALUES (6, 6, 'fr', 'f', 's'), (7, 7, 'FR', 'g', 's')", "DELETE FROM orders WHERE id IN (4, 5)", "ALTER TABLE orders ADD COLUMN more int DEFAULT 1")
		s.wait()
		s.holds(rows, "3|FR|3.00|15000 7|FR|7.00|1")
		s.holds("SELECT * FROM orders_eu WHERE id = 7", "FR|7|7.00|g")

		s.Mappings[0].Filter = where("amount", api.OpLt, "6.5")
		s.apply()
		s.holds("SELECT id FROM orders_eu ORDER BY id", "1 2 3 6")
	})
}

func TestMasksFailClosed(t *testing.T) {
	onBoth(t, func(s *scene) {
		const secret = "hidden@example.com"
		s.write("CREATE TABLE person (id int PRIMARY KEY, work_email varchar(40), ssn varchar(40) NOT NULL, pin varchar(40), n int)",
			"CREATE TABLE mail (id int PRIMARY KEY, to_email varchar(60))",
			"INSERT INTO person VALUES (1, '"+secret+"', '"+secret+"', '"+secret+"', 1), (2, NULL, '', '', 2)")
		s.Mappings = []api.TableMapping{{Include: []string{"*"}, MaskKey: new("a key of enough length"), ColumnRules: []api.ColumnRule{
			{Names: []string{"*_email"}, Mask: api.MaskHash}, {Names: []string{"ssn"}, Mask: api.MaskNull}, {Names: []string{"pin"}, Exclude: new(true)},
		}}}
		s.apply()
		s.write("INSERT INTO mail VALUES (7, '"+secret+"')", "ALTER TABLE person ADD COLUMN phone varchar(40) DEFAULT '"+secret+"'")
		s.wait()
		s.holds("SELECT p.id, m.id, p.ssn FROM person p JOIN mail m ON m.to_email = p.work_email", "1|7|NULL")
		s.holds("SELECT * FROM person WHERE id = 2", "2|NULL|NULL|2")

		s.Target.Exec(s, "ALTER TABLE person ADD CONSTRAINT low CHECK (n < 5)")
		s.write("UPDATE person SET n = 9 WHERE id = 1")
		seen := s.fails("person", "id=1")
		s.Target.Exec(s, "ALTER TABLE person DROP CONSTRAINT low")
		s.resume()

		s.write("ALTER TABLE person RENAME COLUMN work_email TO address", "UPDATE person SET n = 3")
		seen += s.fails("work_email", "renamed")
		s.Mappings[0].ColumnRules[0].Names = []string{"*_email", "address"}
		s.apply()
		s.holds("SELECT p.id, p.n FROM person p JOIN mail m ON m.to_email = p.address", "1|3")
		seen += s.Log() + s.Target.Value(s, "SELECT * FROM person") + s.Target.Value(s, "SELECT * FROM "+s.pick("rowsync.tables", "_rowsync_tables"))
		if strings.Contains(seen, secret) {
			s.Fatalf("a hidden value got out:\n%s", seen)
		}
	})
}

func TestNewcomers(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.items()
		s.Mappings = []api.TableMapping{{Include: []string{"*"}, NewTables: api.NewIgnore, NewColumns: api.NewStop, NameCase: api.CaseLower}}
		s.apply()
		s.plant("item")
		s.write("CREATE TABLE later (id int PRIMARY KEY)", "ALTER TABLE item ADD COLUMN pack int DEFAULT 5", "UPDATE item SET n = 9 WHERE id = 1")
		s.fails("pack", "new_columns")
		s.Mappings[0].ExcludeColumns = []string{"pack"}
		s.apply()
		s.holds("SELECT * FROM item WHERE id < 2 ORDER BY id", "-1|NULL|NULL 1|a|9")
		if tables := strings.Join(s.Target.Tables(s), " "); strings.Contains(tables, "later") {
			s.Fatalf("the target has %s", tables)
		}
		s.Mappings[0].NewTables = api.NewStop
		s.refused("later", "new_tables")
	})
}

func TestDeletesCanBeKept(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.items()
		s.Mappings = []api.TableMapping{{Include: []string{"*"}, ReplicateDeletes: new(false)}}
		s.apply()
		s.write("DELETE FROM item WHERE id < 3", "INSERT INTO item VALUES (1, 'back', 7)", "UPDATE item SET n = 8 WHERE id = 1", "TRUNCATE TABLE item")
		s.wait()
		s.holds("SELECT * FROM item ORDER BY id", "1|back|8 2|b|2 3|c|3")
	})
}

func TestSeveralSourcesFeedOneTable(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.write("CREATE TABLE east (id int PRIMARY KEY, n int)", "CREATE TABLE west (id int PRIMARY KEY, n int)", "INSERT INTO east VALUES (1, 1)", "INSERT INTO west VALUES (2, 2)")
		s.Mappings = []api.TableMapping{{SourceTable: "east", TargetTable: "stock"}, {SourceTable: "west", TargetTable: "stock"}}
		s.apply()
		s.write("INSERT INTO east VALUES (3, 3)", "UPDATE west SET n = 20")
		s.wait()
		s.holds("SELECT * FROM stock ORDER BY id", "1|1 2|20 3|3")
		s.write("TRUNCATE TABLE east")
		s.wait()
		s.holds("SELECT * FROM stock ORDER BY id", "2|20")

		// Once another task feeds the table, neither may empty it.
		other := s.Flow
		other.Task.Name, other.Task.ExistingTarget, other.Mappings = "other", api.ExistingAppend, []api.TableMapping{{SourceTable: "north", TargetTable: "stock"}}
		s.write("CREATE TABLE north (id int PRIMARY KEY, n int)", "INSERT INTO north VALUES (9, 9)")
		s.Define(s, other)
		s.Wait(s, "other")
		s.write("TRUNCATE TABLE west")
		s.fails("does not own")
		s.holds("SELECT * FROM stock ORDER BY id", "2|20 9|9")
	})
}

func TestKeyColumns(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.write("CREATE TABLE plain (code varchar(9) NOT NULL, n int)", "INSERT INTO plain VALUES ('a', 1), ('b', 2)")
		s.Mappings = []api.TableMapping{{SourceTable: "plain", KeyColumns: []string{"code"}}}
		s.apply()
		s.write("UPDATE plain SET n = 3 WHERE code = 'a'", "UPDATE plain SET code = 'c' WHERE code = 'b'")
		s.equal()
	})
}

func TestValuesThatDoNotFit(t *testing.T) {
	t.Parallel()
	s := newScene(t, testdb.MySQL(t), testdb.Postgres(t))
	s.write("CREATE TABLE legacy (id int PRIMARY KEY, born date, body text)", "INSERT INTO legacy VALUES (1, '2001-02-03', 'a')")
	s.apply()
	s.Source.Script(s, "SET sql_mode = ''; INSERT INTO legacy VALUES (2, '2002-02-02', 'b'); INSERT INTO legacy VALUES (3, '0000-00-00', CONCAT('x', CHAR(0), 'y'));")
	s.fails("legacy", "id=3", "born", "zero_date")
	s.holds("SELECT id FROM legacy ORDER BY id", "1 2")
	s.plant("legacy")
	s.Mappings = []api.TableMapping{{Include: []string{"*"}, ColumnRules: []api.ColumnRule{
		{Types: []string{"date"}, Substitute: &api.Substitute{ZeroDate: new("null")}}, {Names: []string{"body"}, Substitute: &api.Substitute{NUL: new("?")}},
	}}}
	s.apply()
	s.holds("SELECT id, born::text, body FROM legacy WHERE id IN (-1, 3) ORDER BY id", "-1|NULL|NULL 3|NULL|x?y")
}

func TestCascadesAreFollowed(t *testing.T) {
	t.Parallel()
	for _, kind := range []testdb.Kind{testdb.KindPostgres, testdb.KindMySQL} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := newScene(t, testdb.MySQL(t), testdb.New(t, kind))
			s.write("CREATE TABLE shop (id int PRIMARY KEY)",
				"CREATE TABLE shelf (id int PRIMARY KEY, shop int, FOREIGN KEY (shop) REFERENCES shop (id) ON DELETE CASCADE ON UPDATE CASCADE)",
				"CREATE TABLE box (id int PRIMARY KEY, shelf int, inside int, FOREIGN KEY (shelf) REFERENCES shelf (id) ON DELETE CASCADE, FOREIGN KEY (inside) REFERENCES box (id) ON DELETE CASCADE)",
				"CREATE TABLE label (box int, FOREIGN KEY (box) REFERENCES box (id) ON DELETE SET NULL ON UPDATE CASCADE)",
				"INSERT INTO shop VALUES (1), (2), (3)", "INSERT INTO shelf VALUES (10, 1), (20, 2), (30, 3)",
				"INSERT INTO box VALUES (100, 10, NULL), (200, 20, NULL), (201, 30, 200), (300, 30, NULL)", "INSERT INTO label VALUES (100), (100), (201), (300)")
			s.Mappings = []api.TableMapping{{Include: []string{"box", "label"}}}
			if s.Source.Server.Installed.Version.Before(testenv.Version{9, 6}) { // later versions log their cascades
				s.refused("shelf", "cascades")
			}
			s.Mappings[0].Include = []string{"shelf", "box", "label"}
			s.apply()
			s.write("UPDATE shop SET id = 11 WHERE id = 1", "DELETE FROM shop WHERE id = 2", "UPDATE box SET id = 301 WHERE id = 300", "REPLACE INTO shelf VALUES (10, 3)")
			s.Source.Script(s, "SET foreign_key_checks = 0; DELETE FROM shop WHERE id = 3; INSERT INTO shop VALUES (3);")
			s.equal("shelf", "box", "label")
		})
	}
}

func TestACopyOfAMaskedTableIsNotExposed(t *testing.T) {
	s := onPostgres(t)
	s.write("CREATE TABLE person (id int PRIMARY KEY, ssn text) PARTITION BY RANGE (id)",
		"CREATE TABLE person_1 PARTITION OF person DEFAULT", "INSERT INTO person VALUES (1, 'secret')")
	s.Mappings = []api.TableMapping{{Include: []string{"*"}}, {SourceTable: "person", ExcludeColumns: []string{"ssn"}}}
	s.apply()
	s.write("ALTER TABLE person DETACH PARTITION person_1")
	s.fails("person_1", "ssn", "exclude")
	s.Mappings[0].Exclude = []string{"person_*"}
	s.apply()
	s.holds("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", "person")
}
