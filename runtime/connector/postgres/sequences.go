package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// advanceBatch is the number of sequences that one transaction advances.
const advanceBatch = 100

// serial is a column with its sequence.
type serial struct {
	// Place is that of its table.
	Place          int
	Column, Name   string
	Step, Min, Max int64
	Readable       bool
}

// serials finds the sequences of tables, which need not exist.
func (db *database) serials(ctx context.Context, tables []*connector.Table) ([]serial, error) {
	var names, columns, defaults []string
	var places []int
	for i, table := range tables {
		for _, column := range table.Columns {
			if column.Serial {
				places, names, columns = append(places, i), append(names, gen.Table(table.TableName)), append(columns, column.Name)
				defaults = append(defaults, columnInfoOf(column).Sequence)
			}
		}
	}
	return collect(ctx, db.pool, pgx.RowToStructByPos[serial], `
		SELECT place, attname::text, seqrelid::regclass::text, seqincrement, seqmin, seqmax, has_table_privilege(seqrelid, 'SELECT')
		FROM unnest($1::int8[], $2::text[], $3::text[], $4::text[]) c(place, name, col, drawn),
			LATERAL (SELECT attrelid, attname FROM pg_attribute WHERE attrelid = to_regclass(name) AND attname = col::name OFFSET 0) a,
			LATERAL (SELECT * FROM pg_sequence
				WHERE seqrelid = to_regclass(coalesce(nullif(drawn, ''), pg_get_serial_sequence(attrelid::regclass::text, attname))) OFFSET 0) s`,
		places, names, columns, defaults)
}

func (s *session) AdvanceSequences(ctx context.Context, tables []*connector.Table) error {
	serials, err := s.db.serials(ctx, tables)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(serials, advanceBatch) {
		for _, c := range some {
			s.queue(c.advanceSQL(tables[c.Place]), reply{})
		}
		if err := s.sync(ctx); err != nil {
			return fmt.Errorf("advancing the target's sequences: %w", err)
		}
	}
	return nil
}

// advanceSQL passes over values outside the sequence's range: they cannot clash with it, and may come from the other side
// of a two-way pair. It draws values where few are needed, as setval could undo the draws of a concurrent writer.
func (c serial) advanceSQL(table *connector.Table) string {
	edge := fmt.Sprintf("SELECT %s(%s) FROM %s WHERE %[2]s BETWEEN %[4]d AND %d",
		either(c.Step > 0, "max", "min"), gen.Quote(c.Column), gen.Table(table.TableName), c.Min, c.Max)
	return fmt.Sprintf(`
		SELECT CASE WHEN steps > 10000 OR seqcache > 1 THEN setval(seqrelid, (last_value + steps * seqincrement)::int8)
			ELSE (SELECT max(drawn) FROM (SELECT nextval(seqrelid) FROM generate_series(is_called::int, steps::int8)) d(drawn)) END
		FROM %s, pg_sequence, (%s) e(edge), LATERAL (SELECT edge::numeric - last_value) a(ahead), div(ahead, seqincrement) steps
		WHERE seqrelid = %s::regclass AND ahead / seqincrement >= is_called::int`, c.Name, edge, literal(c.Name))
}

// Sequences reads the last value from each sequence, as RESTART WITH leaves the start in the catalog as it was.
func (db *database) Sequences(ctx context.Context, tables []*connector.Table) ([]map[string]connector.Sequence, error) {
	serials, err := db.serials(ctx, tables)
	if err != nil {
		return nil, err
	}
	all := make([]map[string]connector.Sequence, len(tables))
	for i := range all {
		all[i] = map[string]connector.Sequence{}
	}
	var batch pgx.Batch
	for _, f := range slices.DeleteFunc(serials, func(c serial) bool { return !c.Readable }) {
		batch.Queue("SELECT last_value FROM " + f.Name).QueryRow(func(row pgx.Row) error {
			sequence := connector.Sequence{Step: f.Step, Min: f.Min, Max: f.Max}
			err := row.Scan(&sequence.Value)
			all[f.Place][f.Column] = sequence
			return err
		})
	}
	return all, classify(db.pool.SendBatch(ctx, &batch).Close())
}
