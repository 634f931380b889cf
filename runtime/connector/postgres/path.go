package postgres

import (
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

// path says how rows are found by some columns.
type path struct {
	// lead is the place of the first column of an index that serves, or -1.
	lead int
	// others are those of further indexes that serve.
	others []int
	// unique is set if no key can find two rows.
	unique bool
}

var indexesSQL = expand(`
	SELECT json_build_object('unique', i.indisunique, 'columns', {{template "names" "i.indrelid, (i.indkey::int2[])[0:i.indnkeyatts - 1]"}})
	FROM pg_index i WHERE i.indrelid = to_regclass($1) AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
		AND (SELECT relam FROM pg_class WHERE oid = i.indexrelid) = (SELECT oid FROM pg_am WHERE amname = 'btree')`)

// findPath asks the catalog where the description shows no index, as indexes are built after tables are described.
func (db *database) findPath(ctx context.Context, table *connector.Table, match []int, keyless bool) (path, error) {
	leads, unique := leadsAmong(table.Indexes, table, match, keyless)
	if leads == nil && !table.View {
		indexes, err := collect(ctx, db.pool, pgx.RowTo[connector.Index], indexesSQL, gen.Table(table.TableName))
		if err != nil {
			return path{lead: -1}, err
		}
		leads, unique = leadsAmong(indexes, table, match, keyless)
	}
	if leads == nil {
		return path{lead: -1}, nil
	}
	return path{lead: leads[0], others: leads[1:], unique: unique}, nil
}

// sharpen leads by the column with the most values among some rows: a table that was just loaded has no statistics.
func (s *session) sharpen(ctx context.Context, table *connector.Table, p *path) error {
	leads := append([]int{p.lead}, p.others...)
	counts := sqlgen.Join(leads, ", ", func(place int) string {
		return "count(DISTINCT " + gen.Quote(table.Columns[place].Name) + `::text COLLATE "C")`
	})
	s.queue("SELECT "+counts+" FROM (SELECT "+gen.Columns(table, leads)+" FROM "+only(table)+" LIMIT 5000) sample", reply{
		row: func(values [][]byte) error {
			most := 0
			for i, value := range values {
				if n, _ := strconv.Atoi(string(value)); n > most {
					most, p.lead = n, leads[i]
				}
			}
			return nil
		},
	})
	return s.sync(ctx)
}

// leadsAmong returns the first columns of the indexes that serve, or that of a unique one.
func leadsAmong(indexes []connector.Index, table *connector.Table, match []int, keyless bool) (leads []int, unique bool) {
	for _, index := range indexes {
		places := table.Places(index.Columns)
		if index.Special != "" || len(places) == 0 || !slices.Contains(match, places[0]) {
			continue
		}
		if index.Unique && subset(places, match) {
			return places[:1], true
		}
		// Lookups through a part of the key may each read much of the table. A keyless match reads that part once.
		if (keyless || subset(match, places[:min(len(match), len(places))])) && !slices.Contains(leads, places[0]) {
			leads = append(leads, places[0])
		}
	}
	return leads, false
}
