package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// lockShared keeps concurrent sessions from creating the same type or schema, and from deadlocking on foreign keys.
// Its key is "rowsync" in ASCII.
const lockShared = "SELECT pg_advisory_xact_lock(x'726f7773796e63'::int8)"

func (s *session) Create(ctx context.Context, table *connector.Table, stage connector.Stage) (err error) {
	switch stage {
	case connector.Bare:
		err = s.createTable(ctx, table)
	case connector.Keyed, connector.Indexed:
		for _, index := range table.Indexes {
			if err == nil && index.Primary == (stage == connector.Keyed) {
				err = s.createIndex(ctx, table.TableName, index)
			}
		}
	case connector.Linked:
		err = s.link(ctx, table)
	}
	if err != nil {
		return fmt.Errorf("creating %s: %w", table.TableName, classify(err))
	}
	return nil
}

// noWait lets a transaction's commit not wait for the disk: the commit of anything that relies on it flushes it too.
const noWait = "SELECT set_config('synchronous_commit', 'off', true)"

// exclusively runs statements in one transaction. They are chosen under the shared lock, so what they create is
// still missing.
func (s *session) exclusively(ctx context.Context, choose func() ([]string, error)) error {
	err := s.run(ctx, "BEGIN", noWait, lockShared)
	var statements []string
	if err == nil {
		statements, err = choose()
	}
	if err == nil {
		err = s.run(ctx, append(statements, "COMMIT")...)
	}
	if err != nil {
		_ = s.Rollback(ctx)
	}
	return err
}

func (s *session) createTable(ctx context.Context, table *connector.Table) error {
	needed := []object{{Verb: "SCHEMA", Schema: table.Schema}}
	for _, column := range table.Columns {
		needed = append(needed, columnInfoOf(column).objects()...)
	}
	// Once a schema is there, a table that needs nothing else takes one round trip and no lock.
	if len(needed) == 1 && s.madeIn == table.Schema {
		if err := s.run(ctx, noWait, tableSQL(table)); !hasCode(err, "42", "3F", "23505") {
			return err
		}
	}
	s.madeIn = ""
	return s.exclusively(ctx, func() ([]string, error) {
		if found, err := resolve(ctx, s.conn, []connector.TableName{table.TableName}); err != nil || found[0] != 0 {
			return nil, err
		}
		s.madeIn = table.Schema
		statements, err := provide(ctx, s.conn, needed)
		if slices.ContainsFunc(statements, func(sql string) bool { return strings.HasPrefix(sql, "ALTER TYPE") }) {
			// A new label cannot be used before it is committed.
			statements = append(statements, "COMMIT", "BEGIN")
		}
		statements = append(statements, tableSQL(table))
		for _, column := range table.Columns {
			info := columnInfoOf(column)
			isNew := func(sql string) bool { return strings.HasPrefix(sql, "CREATE SEQUENCE "+info.Sequence+" ") }
			if info.Owned && slices.ContainsFunc(statements, isNew) {
				statements = append(statements, fmt.Sprintf("ALTER SEQUENCE %s OWNED BY %s.%s", info.Sequence, gen.Table(table.TableName), gen.Quote(column.Name)))
			}
		}
		return statements, err
	})
}

func tableSQL(table *connector.Table) string {
	var checks []string
	for _, check := range table.Checks {
		inherit := either(ruleOf(table, check.Columns, check.SQL).NoInherit, " NO INHERIT", "")
		checks = append(checks, "CONSTRAINT "+gen.Quote(check.Name)+" CHECK ("+check.SQL+")"+inherit)
	}
	return gen.CreateTable(&connector.Table{TableName: table.TableName, Columns: table.Columns}, columnSQL, checks...)
}

func typeSQL(t connector.Type) string {
	return t.Native + either(t.Collation == "", "", " COLLATE "+t.Collation)
}

func columnSQL(column connector.Column) string {
	sql, info := typeSQL(column.Type), columnInfoOf(column)
	switch {
	case column.Generated != nil:
		sql += " GENERATED ALWAYS AS (" + column.Generated.SQL + ") " + either(info.Virtual, "VIRTUAL", "STORED")
	case info.Identity != "":
		sql += " GENERATED " + info.Identity + " AS IDENTITY" + either(info.Options == "", "", " ("+info.Options+")")
	case column.Default != "":
		sql += " DEFAULT (" + column.Default + ")"
	}
	return sql + either(column.NotNull, " NOT NULL", "")
}

// indexNames are tried in turn, as another table of the schema may have an index of the same name. They do not
// depend on anything else, so that the index is found again.
func indexNames(table connector.TableName, name string) []string {
	return []string{fit(name), fit(table.Name + "_" + name), hashed(table.Name + "_" + name + "_")}
}

// buildAlone keeps a short index build to one process while other tables are copied: helpers would spend more of the
// server's time, and only take it from those.
const buildAlone = `SELECT set_config('max_parallel_maintenance_workers', '0', true)
	WHERE pg_relation_size($1::regclass) BETWEEN 8 << 20 AND 1 << 30
		AND EXISTS (SELECT FROM pg_stat_progress_copy WHERE command = 'COPY FROM')`

// createIndex looks again if another session got in its way: that may have taken the name, or built this very index.
func (s *session) createIndex(ctx context.Context, table connector.TableName, index connector.Index) (err error) {
	for range len(indexNames(table, index.Name)) + 1 {
		err = s.tryIndex(ctx, table, index)
		// A name that is taken at the same moment shows as a duplicate in the catalog.
		if !hasCode(err, "42P07", "42710", "42P16") && (!hasCode(err, "23505") || !strings.Contains(err.Error(), "pg_class_relname")) {
			break
		}
	}
	return err
}

func (s *session) tryIndex(ctx context.Context, table connector.TableName, index connector.Index) error {
	var exists bool
	var free []string
	err := s.conn.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_index WHERE indrelid = $1::text::regclass
				AND ($4 AND indisprimary OR (SELECT relname::text FROM pg_class WHERE oid = indexrelid) = ANY ($3))),
			ARRAY(SELECT name FROM unnest($3::text[]) name WHERE to_regclass(format('%I.%I', $2::text, name)) IS NULL)`,
		gen.Table(table), table.Schema, indexNames(table, index.Name), index.Primary).Scan(&exists, &free)
	if err != nil || exists {
		return err
	}
	if len(free) == 0 {
		return errors.New("every name for index " + index.Name + " is taken")
	}
	index.Name = free[0]
	s.queuePrepared(buildAlone, []uint32{textCodec.oid}, [][]byte{[]byte(gen.Table(table))}, reply{})
	return s.run(ctx, noWait, indexSQL(table, index))
}

func indexSQL(table connector.TableName, index connector.Index) string {
	name := gen.Quote(index.Name)
	switch {
	case index.Special != "" && index.Constraint:
		return "ALTER TABLE " + gen.Table(table) + " ADD CONSTRAINT " + name + " " + index.Special
	case index.Special != "":
		return "CREATE " + either(index.Unique, "UNIQUE ", "") + "INDEX " + name + " ON " + gen.Table(table) + " " + index.Special
	case index.Constraint:
		kind := either(index.Primary, " PRIMARY KEY (", " UNIQUE (")
		return "ALTER TABLE " + gen.Table(table) + " ADD CONSTRAINT " + name + kind + gen.Names(index.Columns) + ")"
	default:
		return gen.CreateIndex(table, index)
	}
}

func (s *session) link(ctx context.Context, table *connector.Table) error {
	if len(table.Inherits)+len(table.ForeignKeys) == 0 {
		return nil
	}
	name := gen.Table(table.TableName)
	for _, parent := range table.Inherits {
		if err := s.run(ctx, "ALTER TABLE "+name+" INHERIT "+gen.Table(parent)); err != nil && !hasCode(err, "42P07") {
			return err
		}
	}
	have, err := collect(ctx, s.conn, pgx.RowTo[string], `SELECT conname FROM pg_constraint WHERE conrelid = $1::text::regclass`, name)
	for _, key := range table.ForeignKeys {
		if err == nil && !slices.Contains(have, key.Name) {
			err = s.addForeignKey(ctx, name, key)
		}
	}
	return err
}

// addForeignKey leaves out a key that PostgreSQL cannot have, and leaves one unvalidated that the rows break: other
// engines compare more loosely, and tables may have been loaded at different moments.
func (s *session) addForeignKey(ctx context.Context, table string, key connector.ForeignKey) error {
	options, unchecked := strings.CutSuffix(key.Options, "NOT VALID")
	key.Options = options + " NOT VALID"
	err := s.exclusively(ctx, func() ([]string, error) {
		return []string{"ALTER TABLE " + table + " ADD " + gen.ForeignKey(key)}, nil
	})
	if err == nil && !unchecked {
		err = s.run(ctx, "ALTER TABLE "+table+" VALIDATE CONSTRAINT "+gen.Quote(key.Name))
	}
	// The codes say: rows break it, the parent has no unique index, the types differ.
	return either(hasCode(err, "23503", "42830", "42804"), nil, err)
}
