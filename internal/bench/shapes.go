package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
)

// shape is a schema with a workload, for any engine. Each transaction updates two rows, deletes one and inserts one.
// What is left out is as in the plain shape.
type shape struct {
	name, title string
	// rows are those of each table, and transactions those of a backlog, at scale 1 with a PostgreSQL target.
	rows, transactions int
	tables             int
	// key finds row n, and is the primary key unless keyless is set. more follows the plain columns.
	key, more []column
	keyless   bool
	// filtered, like keyless, needs whole old rows in the log.
	filtered bool
	// schema runs once events is filled.
	schema string
	// hot is a power that draws updates to the first rows, set is more for them to do, and also ends each transaction.
	hot       int
	set, also string
	// whole makes one transaction of all the backlog.
	whole bool
}

// column has a value for each row number n.
type column struct{ name, definition, value string }

var plainColumns = []column{
	{"account", "int NOT NULL", "n * 7919 % 20011"},
	{"kind", "varchar(20)", "concat('größe ', n % 20)"},
	{"amount", "decimal(12,2)", "n % 100000 / 100.0"},
	{"happened", "{timestamp}", "{time}"},
	{"email", "varchar(80)", "concat(md5(concat(n)), '@example.com')"},
	{"note", "text", "CASE WHEN n % 5 > 0 THEN repeat('A line of text. ', cast(n % 9 AS {int})) END"},
}

var plainShape = shape{name: "plain", title: "a plain table"}

var shapes = []shape{
	{name: "text-key", title: "a text key", key: []column{{"id", "varchar(60)", "concat('order/', md5(concat(n)))"}}},
	{name: "uuid-key", title: "a UUID key", key: []column{{"id", "{uuid}", "{some uuid}"}}},
	{name: "composite-key", title: "a key of three columns", key: []column{
		{"tenant", "int", "n % 3"}, {"region", "varchar(10)", "concat('r', n % 7)"}, {"id", "bigint", "n"},
	}},
	{name: "skewed", title: "keys with far outliers, and hot rows", hot: 8, key: []column{
		{"id", "bigint", "CASE WHEN n % 100 = 0 THEN n * 1000000007 ELSE n END"},
	}},
	{name: "no-key", title: "no key, but an index", keyless: true, schema: "CREATE INDEX by_id ON events (id)"},
	{name: "wide-rows", title: "100 columns", rows: 40_000, transactions: 6000, more: manyColumns(31)},
	{name: "large-values", title: "values of 64 KiB", rows: 1000, transactions: 400, more: []column{{"body", "{long text}", "{64 KiB}"}}},
	{name: "many-tables", title: "many small tables", tables: 160, rows: 400, transactions: 12_000},
	{
		name: "foreign-keys", title: "a foreign key with cascades", transactions: 10_000,
		schema: `CREATE TABLE accounts (id int PRIMARY KEY, name varchar(40));
			INSERT INTO accounts SELECT n - 1, md5(concat(n)) FROM ` + numbers(20011) + `;
			ALTER TABLE events ADD FOREIGN KEY (account) REFERENCES accounts (id) ON DELETE CASCADE ON UPDATE CASCADE`,
		also: `IF i % 20 = 0 THEN ` + pick(20010) + `DELETE FROM accounts WHERE id = n; {count}
			INSERT INTO accounts VALUES (n, 'again'); {count} END IF;`,
	},
	{
		name: "unique-indexes", title: "three more unique indexes", rows: 120_000, transactions: 12_000,
		more: []column{{"code", "varchar(40)", "concat('c', n)"}, {"serial", "bigint", "-n"}}, set: ", code = concat('c', n, '-', i)",
		schema: `CREATE UNIQUE INDEX by_email ON events (email); CREATE UNIQUE INDEX by_code ON events (code);
			CREATE UNIQUE INDEX by_serial ON events (kind, serial)`,
	},
	{name: "huge-transaction", title: "one huge transaction", transactions: 30_000, whole: true},
}

func manyColumns(triples int) (columns []column) {
	for i := range triples {
		columns = append(columns,
			column{fmt.Sprint("number", i), "int", fmt.Sprintf("n * %d %% 100003", i+2)},
			column{fmt.Sprint("label", i), "varchar(30)", fmt.Sprintf("concat('label ', n + %d)", i)},
			column{fmt.Sprint("price", i), "decimal(10,2)", fmt.Sprintf("(n + %d) %% 9973 / 4.0", i)})
	}
	return columns
}

// between returns the work of moving the shape. MySQL and MariaDB take several times as long to write a row, and so
// get fewer.
func (s shape) between(name string, source, target testdb.Kind) *work {
	s.rows, s.transactions, s.tables = cmp.Or(s.rows, 200_000), cmp.Or(s.transactions, 20_000), max(s.tables, 1)
	if target != pg {
		s.rows, s.transactions, s.tables = s.rows/4, s.transactions/4, max(s.tables/4, 1)
	}
	if s.key == nil {
		s.key = []column{{"id", "bigint", "n"}}
	}
	return &work{name: name, source: source, target: target, data: data{fill: s.fill}, writes: s.write}
}

func (s shape) tableNames() []string {
	names := []string{"events"}
	for i := 1; i < s.tables; i++ {
		names = append(names, fmt.Sprint("events", i))
	}
	return names
}

func (s shape) columns() []column { return slices.Concat(s.key, plainColumns, s.more) }

// join writes each column by a format of its name, definition and value.
func join(columns []column, format, separator string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = fmt.Sprintf(format, c.name, c.definition, c.value)
	}
	return strings.Join(parts, separator)
}

func (s shape) fill(t T, db *testdb.DB, size scale) {
	definition := join(s.columns(), "%[1]s %[2]s", ", ")
	if !s.keyless {
		definition += ", PRIMARY KEY (" + join(s.key, "%[1]s", ", ") + ")"
	}
	if db.Server.Kind != pg {
		defer relax(t, db)()
	}
	for _, table := range s.tableNames() {
		execute(t, db, fmt.Sprintf("CREATE TABLE %s (%s); INSERT INTO %[1]s SELECT %[3]s FROM %[4]s; CREATE INDEX %[1]s_account ON %[1]s (account)",
			table, definition, join(s.columns(), "%[3]s", ", "), numbers(size.of(s.rows))))
	}
	if s.schema != "" {
		execute(t, db, s.schema)
	}
	if (s.keyless || s.filtered) && db.Server.Kind == pg {
		db.Exec(t, "ALTER TABLE events REPLICA IDENTITY FULL")
	}
}

func (s shape) write(t T, db *testdb.DB, size scale, round int) int {
	rows, count := size.of(s.rows), size.of(s.transactions/s.tables)
	hot := fmt.Sprintf("{n =} 1 + floor(power({random}, %d) * %d);", max(s.hot, 1), rows)
	found := " WHERE " + join(s.key, "%[1]s = %[3]s", " AND ") + "; {count}"
	var body strings.Builder
	for _, table := range s.tableNames() {
		body.WriteString(hot + "UPDATE " + table + " SET amount = amount + 1, happened = happened + interval '2' second" + found +
			hot + "UPDATE " + table + " SET account = i % 20011, kind = 'moved'" + s.set + found +
			pick(rows) + "DELETE FROM " + table + found +
			"{n =} i; INSERT INTO " + table + " VALUES (" + join(s.columns(), "%[3]s", ", ") + "); {count}" + s.also)
		if !s.whole {
			body.WriteString("COMMIT;")
		}
	}
	return loop(t, db, 1, rows+round*count, count, body.String())
}
