package postgres

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

// statement is the SQL for batches of one shape.
type statement struct {
	sql        string
	parameters []parameter
	types      []uint32
	// set statements take an array for each parameter, and the others one row's values.
	set  bool
	plan plan
	// expires is set where the table may get an index to use, or its rows may come to favour another.
	expires time.Time
}

// builder writes a statement. In it the table is t, and the rows of a set are v.
type builder struct {
	*statement
	table *connector.Table
}

// ordinal numbers the rows of v. Like v's other columns it has a name that no table is likely to share.
const ordinal = `"rowsync 0"`

func newBuilder(table *connector.Table, set bool) *builder {
	return &builder{statement: &statement{set: set, plan: planLookups}, table: table}
}

// follow makes a set scan the table once if it has no index to use.
func (b *builder) follow(path path) {
	if path.lead < 0 {
		b.plan = either(b.set, planOneScan, planLookups)
	}
	if path.lead < 0 || len(path.others) > 0 {
		b.expires = time.Now().Add(10 * time.Second)
	}
}

// value adds a parameter and returns its expression. Its type has no modifier, so that the assignment refuses
// what an explicit cast would cut.
func (b *builder) value(place int, key bool) string {
	column := b.table.Columns[place]
	c, ok := codecs[column.Type.Name]
	if !ok || columnInfoOf(column).Base != "" {
		c = textCodec
	}
	b.parameters = append(b.parameters, parameter{codec: c, place: place, key: key, name: column.Name})
	b.types = append(b.types, either(b.set, c.arrayOID, c.oid))
	return fmt.Sprintf(either(b.set, `v."rowsync %d"::%s`, "$%d::%s"), len(b.parameters), baseType(column))
}

// rows returns the query that turns the array parameters into rows. In a select list, unnest streams its values.
func (b *builder) rows(numbered bool) string {
	var list []string
	for i := range b.parameters {
		list = append(list, fmt.Sprintf(`unnest($%d) AS "rowsync %[1]d"`, i+1))
	}
	if numbered {
		list = append(list, "generate_series(1, cardinality($1)) AS "+ordinal)
	}
	return "(SELECT " + strings.Join(list, ", ") + ")"
}

func (b *builder) column(place int) string { return "t." + gen.Quote(b.table.Columns[place].Name) }

// equals compares a column with the operator of its own type, which an empty search path would not find.
func (b *builder) equals(place int, operand string) string {
	column := b.table.Columns[place]
	left, info := b.column(place), columnInfoOf(column)
	if info.Domain {
		left += "::" + baseType(column)
	}
	if info.Operators != "" {
		return left + " OPERATOR(" + gen.Quote(info.Operators) + ".=) " + operand
	}
	return left + " = " + operand
}

// match returns the condition that finds rows by key. The planner can only serve `= ANY` by looking each key up in
// the index: given a plain `=` and a table that it believes empty, it would compare every row with every key.
func (b *builder) match(places []int, path path) string {
	return sqlgen.Join(places, " AND ", func(place int) string {
		value := b.value(place, true)
		if b.set && place == path.lead && b.table.Columns[place].Type.Kind != connector.Other {
			value = "ANY (ARRAY[" + value + "])"
		}
		return b.equals(place, value)
	})
}

func (b *builder) insert() {
	all := b.table.All()
	b.sql = fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s", gen.Table(b.table.TableName),
		gen.Columns(b.table, all), sqlgen.Join(all, ", ", func(place int) string { return b.value(place, false) }))
	if b.set {
		b.sql += " FROM " + b.rows(false) + " v"
	}
}

// change writes an update or a delete. Stored is set, to all the real table's columns, for an update that writes a
// GENERATED ALWAYS identity column: only an insert may do that.
func (b *builder) change(batch *connector.Batch, path path, stored []string) {
	values := map[string]string{}
	var assignments []string
	if batch.Op == connector.Update {
		for _, place := range batch.Columns {
			name := b.table.Columns[place].Name
			values[name] = b.value(place, false)
			assignments = append(assignments, gen.Quote(name)+" = "+values[name])
		}
	}
	// Where one key may find two rows, the right total does not show that each key found one.
	distinct := batch.Strict && b.set && !path.unique && !batch.Keyless && stored == nil
	with, source, where := b.find(batch, path, distinct)
	from := func(word string) string { return either(b.set, word+source, "") + " WHERE " + where }
	target, result := only(b.table)+" t", either(distinct, "v."+ordinal, "")
	returning := " RETURNING " + either(distinct, result, "1")

	switch {
	case batch.Op == connector.Delete:
		b.sql = "DELETE FROM " + target + from(" USING ")
	case len(assignments) == 0:
		b.sql, returning = "SELECT "+result+" FROM "+target+from(", ")+" FOR NO KEY UPDATE OF t", ""
	case stored != nil:
		moved := sqlgen.Join(stored, ", ", func(name string) string {
			return either(values[name] != "", values[name], "t."+gen.Quote(name))
		})
		with = append(with, fmt.Sprintf("moved(%s) AS (DELETE FROM %s RETURNING %s)", gen.Names(stored), target+from(" USING "), moved))
		b.sql = fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE TABLE moved", gen.Table(b.table.TableName), gen.Names(stored))
	default:
		b.sql = "UPDATE " + target + " SET " + strings.Join(assignments, ", ") + from(" FROM ")
	}
	if batch.Strict {
		with = append(with, "done AS ("+b.sql+returning+")")
		b.sql = raise(mismatchSetting) + " FROM done HAVING count(*) <> " + either(b.set, "cardinality($1)", "1") +
			either(distinct, " OR count(DISTINCT "+ordinal+") <> count(*)", "")
	}
	if len(with) > 0 {
		b.sql = "WITH " + strings.Join(with, ", ") + " " + b.sql
	}
}

// find returns the common table expressions, the source of a set, and the condition that pick a batch's rows.
func (b *builder) find(batch *connector.Batch, path path, numbered bool) (with []string, source, where string) {
	if !batch.Keyless {
		where = b.match(batch.Match, path)
		return nil, b.rows(numbered) + " v", where
	}

	// Keyless rows are compared as text, since some types have no equality and others call 1.0 and 1.00 equal.
	var keys, narrow []string
	for _, place := range batch.Match {
		t, value := b.table.Columns[place].Type, b.value(place, true)
		keys = append(keys, value+"::"+t.Native)
		switch {
		case place == path.lead && t.Kind != connector.Other:
			narrow = append(narrow, b.equals(place, either(b.set, "ANY (ARRAY(SELECT "+value+" FROM keys v))", value)))
		case t.Kind == connector.Int && !b.set: // cheaper than the text of every row
			narrow = append(narrow, b.column(place)+" IS NOT DISTINCT FROM "+value)
		}
	}
	image := func(list string) string { return "ROW(" + list + `)::text COLLATE "C"` }
	have, want := image(sqlgen.Join(batch.Match, ", ", b.column)), image(strings.Join(keys, ", "))
	scan := func(test string) string {
		return " FROM " + only(b.table) + " t WHERE " + strings.Join(append(slices.Clone(narrow), have+test), " AND ")
	}
	if !b.set {
		with = []string{"found AS MATERIALIZED (SELECT t.tableoid AS rel, t.ctid AS tid" + scan(" = "+want) + " LIMIT 1)"}
		return with, "", "t.ctid = (SELECT tid FROM found) AND t.tableoid = (SELECT rel FROM found)"
	}

	// One scan finds the candidates, and the nth of equal keys gets the nth of equal rows.
	b.plan = planOneScan
	const nth = ", row_number() OVER (PARTITION BY image) AS nth"
	with = []string{
		"keys AS MATERIALIZED (SELECT *" + nth + " FROM (SELECT *, " + want + " AS image FROM " + b.rows(false) + " v) v)",
		"found AS MATERIALIZED (SELECT * FROM keys JOIN (SELECT *" + nth + " FROM (SELECT t.tableoid AS rel, t.ctid AS tid, " +
			have + " AS image" + scan(" IN (SELECT image FROM keys)") + ") t) t USING (image, nth))",
	}
	return with, "found v", "t.ctid = ANY (ARRAY(SELECT tid FROM found)) AND t.ctid = v.tid AND t.tableoid = v.rel"
}
