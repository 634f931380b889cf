package mysql

import (
	"cmp"
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/schema"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

// keptShapes bounds the tables that a session remembers.
const keptShapes = 16384

// typeGuard keeps a transaction from committing rows into columns whose types are no longer as described, as the
// server would round their values in silence. The transaction's locks keep the types from changing after its writes.
type typeGuard struct {
	// written has the open transaction's tables.
	written map[*connector.Table]bool
	// shapes has a digest of each table's columns, as results defined them when the catalog last agreed.
	shapes map[*connector.Table]uint64
}

var shapeSeed = maphash.MakeSeed()

func (g *typeGuard) note(table *connector.Table) {
	if !strings.HasPrefix(table.Name, schema.LedgerPrefix) {
		g.written[table] = true
	}
}

// checkTypes sends the queue with an empty read of each table. It asks the catalog, which is slow, only about those
// whose columns are not defined as they were last time.
func (s *session) checkTypes(ctx context.Context) error {
	g := &s.guard
	if len(g.written) == 0 {
		return nil
	}
	shapes := map[*connector.Table]uint64{}
	for table := range g.written {
		read := "SELECT " + cmp.Or(sql.Columns(table, table.All()), "1") + " FROM " + sql.Table(table.TableName) + " LIMIT 0"
		err := s.add(ctx, []byte(read), step{column: func(definition []byte) { shapes[table] += maphash.Bytes(shapeSeed, definition) }})
		if err != nil {
			return err
		}
	}
	if err := s.Flush(ctx); err != nil {
		return err
	}
	maps.DeleteFunc(shapes, func(table *connector.Table, shape uint64) bool { return g.shapes[table] == shape })
	if err := s.db.confirmTypes(ctx, slices.Collect(maps.Keys(shapes))); err != nil {
		return err
	}
	if len(g.shapes) > keptShapes {
		clear(g.shapes)
	}
	maps.Copy(g.shapes, shapes)
	return nil
}

// confirmTypes takes no lock that could wait behind an ALTER, which in turn waits for the caller's transaction.
func (db *database) confirmTypes(ctx context.Context, tables []*connector.Table) error {
	if len(tables) == 0 {
		return nil
	}
	bySchema := map[string][]string{}
	for _, t := range tables {
		bySchema[t.Schema] = append(bySchema[t.Schema], t.Name)
	}
	rows, err := db.query(ctx, sqlgen.Join(slices.Collect(maps.Keys(bySchema)), "; ", func(name string) string {
		return "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, COLUMN_TYPE, COLLATION_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = " +
			schema.QuoteText(name) + " AND TABLE_NAME IN (" + quoteAll(bySchema[name]) + ")"
	}))
	type place struct {
		table  connector.TableName
		column string
	}
	now := map[place]connector.Type{}
	for _, row := range rows {
		if t, known := db.server.ParseType(row[3].Text, row[4].Text); known {
			now[place{db.server.Fold(nameOf(row)), row[2].Text}] = t
		}
	}
	for _, t := range tables {
		for _, c := range t.Columns {
			// The catalog does not spell labels and JSON as a description does. Values of those are refused, not rounded.
			if is, ok := now[place{db.server.Fold(t.TableName), c.Name}]; ok && is.Native != c.Type.Native && c.Type.Labels == nil && c.Type.Kind != connector.JSON {
				return connector.ErrRetyped
			}
		}
	}
	return err
}
