package postgres

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

// description is a row of describe.sql, and the table made from it.
type description struct {
	connector.TableName
	OID         uint32
	Kind        string
	Slots       int
	Fingerprint string
	Types       int64
	Parts       []partRow
	Columns     []columnRow
	Indexes     []indexRow
	Checks      []checkRow
	ForeignKeys []connector.ForeignKey
	Inherits    []connector.TableName

	table *connector.Table
	info  tableInfo
}

type partRow struct {
	part
	Rows, Bytes int64
	Born, Empty bool
	// Missing has, by column, the value of the rows that are older than the column.
	Missing  map[string]string
	Triggers []string
}

type columnRow struct {
	attribute
	Name, Native, Identity, Generated, Default, Options string
	NotNull, Collates                                   bool
	Collation                                           uint32
	Reads                                               []string
	Uses                                                []objectID
}

type indexRow struct {
	connector.Index
	OID uint32
	// Whole is set if the index covers every row, by its plain columns, after every change.
	Whole, Identity bool
	Reads           []string
	Definition      string
	Uses            []objectID
}

type checkRow struct {
	connector.Check
	OID       uint32
	NoInherit bool
	Uses      []objectID
}

// describe reads tables, and the objects that they use, in one snapshot.
func (db *database) describe(ctx context.Context, oids []uint32) (map[uint32]*description, error) {
	found := map[uint32]*description{}
	err := pgx.BeginTxFunc(ctx, db.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) error {
		rows, err := collect(ctx, tx, pgx.RowTo[*description], describeSQL, oids)
		if err != nil || len(rows) == 0 {
			return err
		}
		var ids []objectID
		for _, d := range rows {
			ids = d.appendUses(ids)
		}
		all, err := loadObjects(ctx, tx, ids)
		if err != nil {
			return err
		}
		for _, d := range rows {
			db.build(d, all)
			found[d.OID] = d
		}
		return nil
	})
	return found, classify(err)
}

func (d *description) appendUses(ids []objectID) []objectID {
	for _, c := range d.Columns {
		ids = append(append(ids, typeID(c.Type)), c.Uses...)
		if c.Collation != 0 {
			ids = append(ids, collationID(c.Collation))
		}
	}
	for _, index := range d.Indexes {
		ids = append(ids, index.Uses...)
	}
	for _, check := range d.Checks {
		ids = append(ids, check.Uses...)
	}
	return ids
}

func (db *database) build(d *description, all objects) {
	table := &connector.Table{
		TableName: d.TableName, Engine: api.Postgres, View: d.Kind != "r" && d.Kind != "p",
		ForeignKeys: d.ForeignKeys, Inherits: d.Inherits,
	}
	info := tableInfo{
		OID: d.OID, Partitioned: d.Kind == "p", Fingerprint: d.Fingerprint, Types: d.Types, Slots: d.Slots,
		Attributes: map[string]attribute{}, Indexes: map[string]uint32{}, Checks: map[string]uint32{},
	}
	for _, p := range d.Parts {
		info.Parts = append(info.Parts, p.part)
		table.Triggers = union(table.Triggers, p.Triggers)
		if p.Leaf {
			table.EstimatedRows += p.Rows
			table.EstimatedBytes += p.Bytes
		}
	}
	rules := map[string]map[string]rule{}
	note := func(columns []string, sql string, r rule) {
		if len(columns) > 0 && (r.NoInherit || r.Uses != nil) {
			rules[columns[0]] = either(rules[columns[0]] == nil, map[string]rule{}, rules[columns[0]])
			rules[columns[0]][sql] = r
		}
	}
	for _, row := range d.Indexes {
		index := row.Index
		if !db.plain(row) {
			index.Special, index.Columns = row.Definition, union(row.Columns, row.Reads)
			note(index.Columns, index.Special, rule{Uses: all.closure(row.Uses...)})
		}
		table.Indexes, info.Indexes[row.Name] = append(table.Indexes, index), row.OID
	}
	for _, row := range d.Checks {
		note(row.Columns, row.SQL, rule{NoInherit: row.NoInherit, Uses: all.closure(row.Uses...)})
		table.Checks, info.Checks[row.Name] = append(table.Checks, row.Check), row.OID
	}
	for _, row := range d.Columns {
		column, private := db.buildColumn(row, all)
		private.Rules = rules[row.Name]
		if len(private.objects()) > 0 {
			private.Origin = d.TableName
		}
		column.Private = pack(private)
		table.Columns, info.Attributes[row.Name] = append(table.Columns, column), row.attribute
	}
	table.Key = keyOf(table, d.Indexes)
	for _, name := range table.Key {
		info.Key = append(info.Key, info.Attributes[name].Number)
	}
	table.Private = pack(info)
	d.table, d.info = table, info
}

// plain reports whether an index is all said by its columns.
func (db *database) plain(index indexRow) bool {
	columns := " (" + sqlgen.Join(index.Columns, ", ", db.spellPart) + ")"
	method, ok := strings.CutSuffix(index.Definition, columns)
	return ok && slices.Contains([]string{"PRIMARY KEY", "UNIQUE", "USING btree"}, method)
}

// keyOf prefers the primary key, then the replica identity, then any unique index on required columns. Generated
// columns make no key, as the log may lack them.
func keyOf(table *connector.Table, indexes []indexRow) (key []string) {
	for _, index := range indexes {
		unfit := slices.ContainsFunc(table.Places(index.Columns), func(place int) bool {
			return !table.Columns[place].NotNull || table.Columns[place].Generated != nil
		})
		switch {
		case unfit || !index.Unique || !index.Whole:
		case index.Primary || index.Identity:
			return index.Columns
		case key == nil:
			key = index.Columns
		}
	}
	return key
}

var (
	serialDefault   = regexp.MustCompile(`^nextval\((` + literalPattern + `)::regclass\)$`)
	constantDefault = regexp.MustCompile(`^(?:(` + literalPattern + `)::[\w ."]+(?:\[\])?|(\d+(?:\.\d+)?|true|false))$`)
)

func (db *database) buildColumn(row columnRow, all objects) (connector.Column, columnInfo) {
	t, info := db.typeOf(all, row.Type, row.Modifier, row.Native)
	column := connector.Column{Name: row.Name, Type: t, NotNull: row.NotNull}
	if collation := all[collationID(row.Collation)]; collation != nil {
		column.Type.Loose = t.Loose || collation.Loose
		if row.Collates {
			column.Type.Collation, info.CollationUses = collation.Printed, all.closure(collation.ID)
		}
	}
	info.ValueUses = all.closure(row.Uses...)
	serial := serialDefault.FindStringSubmatch(row.Default)
	switch {
	case row.Generated != "":
		info.Virtual = row.Generated == "v"
		column.Generated = &connector.Expression{SQL: row.Default, Columns: row.Reads, Unlogged: info.Virtual || db.version < 18}
	case row.Identity != "":
		column.Serial = true
		info.Identity, info.Options = either(row.Identity == "a", "ALWAYS", "BY DEFAULT"), row.Options
	case serial != nil && (t.Kind == connector.Int || t.Kind == connector.Decimal):
		column.Serial, column.Default = true, row.Default
		info.Sequence, info.Owned = unquote(serial[1]), row.Options != ""
	default:
		column.Default, column.Constant = row.Default, constantOf(t, row.Default)
	}
	return column, info
}

func constantOf(t connector.Type, expression string) *string {
	match := constantDefault.FindStringSubmatch(expression)
	if match == nil || t.Kind == connector.Int && strings.Contains(expression, ".") {
		return nil
	}
	text, err := canonical(t.Kind, unquote(match[1]+match[2]))
	return either(err == nil, &text, nil)
}
