package postgres

import (
	"context"
	_ "embed"
	"slices"
	"strings"
	"text/template"

	"github.com/jackc/pgx/v5"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

var (
	//go:embed sql/fragments.sql
	fragments string
	//go:embed sql/describe.sql
	describeTemplate string

	describeSQL = expand(describeTemplate)
	resolveSQL  = expand(`SELECT wanted.place, c.oid FROM {{template "named"}}`)
)

// expand fills the shared fragments into a catalog query.
func expand(query string) string {
	var sql strings.Builder
	if err := template.Must(template.New("").Parse(fragments+query)).Execute(&sql, nil); err != nil {
		panic(err) // the queries are constant
	}
	return sql.String()
}

func (db *database) Tables(ctx context.Context, schema string) ([]connector.Entry, error) {
	return collect(ctx, db.pool, func(row pgx.CollectableRow) (connector.Entry, error) {
		entry := connector.Entry{TableName: connector.TableName{Schema: schema}}
		err := row.Scan(&entry.Name, &entry.View, &entry.Hidden)
		entry.Hidden = entry.Hidden || schema == ledgerSchema
		return entry, err
	}, `
		SELECT relname, relkind NOT IN ('r', 'p'), relispartition OR starts_with(relname, 'pgosc_') OR EXISTS (
			SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e' OFFSET 0)
		FROM pg_class c WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
			AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname::text = $1) ORDER BY relname`, schema)
}

func (db *database) Describe(ctx context.Context, names []connector.TableName) ([]*connector.Table, error) {
	tables := make([]*connector.Table, len(names))
	oids, err := resolve(ctx, db.pool, names)
	if err != nil || !slices.ContainsFunc(oids, func(oid uint32) bool { return oid != 0 }) {
		return tables, err
	}
	found, err := db.describe(ctx, oids)
	if err != nil {
		return nil, err
	}
	for i, oid := range oids {
		if d := found[oid]; d != nil {
			tables[i] = d.table
		}
	}
	return tables, nil
}

func namesOf(tables []*connector.Table) []connector.TableName {
	names := make([]connector.TableName, len(tables))
	for i, table := range tables {
		names[i] = table.TableName
	}
	return names
}

// nameArrays returns the arguments of the "named" fragment.
func nameArrays(names []connector.TableName) []any {
	schemas, tables := make([]string, len(names)), make([]string, len(names))
	for i, name := range names {
		schemas[i], tables[i] = name.Schema, name.Name
	}
	return []any{schemas, tables}
}

// resolve returns the OID of each table, zero where there is none.
func resolve(ctx context.Context, q querier, names []connector.TableName) ([]uint32, error) {
	if len(names) == 0 {
		return nil, nil
	}
	type found struct {
		Place int
		OID   uint32
	}
	rows, err := collect(ctx, q, pgx.RowToStructByPos[found], resolveSQL, nameArrays(names)...)
	oids := make([]uint32, len(names))
	for _, row := range rows {
		oids[row.Place-1] = row.OID
	}
	return oids, err
}

// union appends the items that a list lacks to a copy of it.
func union[T comparable](list, more []T) []T {
	list = slices.Clone(list)
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func subset[T comparable](some, all []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}
