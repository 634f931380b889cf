package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/schema"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/wire"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

var (
	// The names of checks and of foreign keys are unique in a database, and not just in a table.
	errsNameTaken = []int{1005, 1022, 1061, 1826, 3822}
	// These refuse a foreign key for the types, indexes or kinds of its columns.
	errsCannotLink = []int{1005, 1069, 1071, 1170, 1215, 1506, 1822, 1830, 1901, 1905, 3104, 3733, 3780, 3823, 6125}
)

func (db *database) Design(_ context.Context, wish *connector.Table) (*connector.Table, error) {
	return db.server.Design(wish)
}

func (db *database) Alter(_ context.Context, table *connector.Table, edits []connector.Edit) ([]string, error) {
	return db.server.Alter(table, edits)
}

func (s *session) Exec(ctx context.Context, text string) error {
	err := s.conn.Exec(ctx, text)
	if err != nil && !s.conn.Broken() {
		s.queue("SET sql_mode = " + schema.StrictMode) // the statement may have left it lax
	}
	return err
}

func (s *session) Run(ctx context.Context, text string) error {
	conn, err := wire.Dial(ctx, s.db.config, 0)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Exec(ctx, "SET NAMES utf8mb4, autocommit = 1"); err != nil {
		return err
	}
	return conn.Exec(ctx, text)
}

func (s *session) Create(ctx context.Context, table *connector.Table, stage connector.Stage) error {
	if stage == connector.Bare {
		return s.createBare(ctx, table)
	}
	if stage == connector.Linked && len(table.ForeignKeys) == 0 || stage != connector.Linked && len(table.Indexes) == 0 {
		return nil
	}
	existing, err := s.db.built(ctx, table, stage)
	if err != nil {
		return err
	} else if existing == nil {
		return fmt.Errorf("table %s does not exist", table)
	}
	if stage == connector.Linked {
		return s.link(ctx, table, existing)
	}
	for _, statement := range schema.AddIndexes(table, existing, stage) {
		if err := s.conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// built returns a table as it is before a stage.
func (db *database) built(ctx context.Context, design *connector.Table, stage connector.Stage) (*connector.Table, error) {
	if _, bare := db.bare.Load(design); !bare || stage == connector.Linked {
		return db.describe(ctx, design.TableName)
	}
	if stage == connector.Indexed {
		db.bare.Delete(design)
	}
	return &connector.Table{Indexes: schema.BareIndexes(design)}, nil
}

func (s *session) createBare(ctx context.Context, table *connector.Table) error {
	// A CREATE of a table that exists would wait for all that use it.
	err := s.conn.Exec(ctx, "SELECT 1 FROM "+sql.Table(table.TableName)+" LIMIT 0")
	if !wire.Is(err, errNoTable, errNoDatabase) {
		return err
	}
	create := s.db.server.CreateTable(table)
	if err = s.conn.Exec(ctx, create); wire.Is(err, errNoDatabase) {
		err = s.conn.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+sql.Quote(table.Schema)+" CHARACTER SET utf8mb4; "+create)
	}
	if wire.Is(err, errsNameTaken...) {
		renamed := *table
		renamed.Checks = slices.Clone(table.Checks)
		for i, check := range table.Checks {
			renamed.Checks[i].Name = schema.Distinct(check.Name, table.Name)
		}
		err = s.conn.Exec(ctx, s.db.server.CreateTable(&renamed))
	}
	if err == nil && len(table.Indexes) > 0 {
		s.db.bare.Store(table, true)
	}
	if wire.Is(err, errTableExists) {
		return nil
	}
	return err
}

// link adds the foreign keys that the table lacks and that InnoDB can have. Unchecked, they cost no reading.
func (s *session) link(ctx context.Context, table, existing *connector.Table) error {
	for _, key := range table.ForeignKeys {
		if slices.ContainsFunc(existing.ForeignKeys, func(have connector.ForeignKey) bool {
			return s.db.server.Fold(have.Parent) == s.db.server.Fold(key.Parent) && slices.EqualFunc(have.Columns, key.Columns, strings.EqualFold)
		}) {
			continue
		}
		add := func() error {
			return s.conn.Exec(ctx, "ALTER TABLE "+sql.Table(table.TableName)+" ADD "+sql.ForeignKey(key))
		}
		err := add()
		if wire.Is(err, errsNameTaken...) {
			key.Name = schema.Distinct(key.Name, table.Name)
			err = add()
		}
		if err != nil && !wire.Is(err, errsCannotLink...) {
			return err
		}
	}
	return nil
}

func (s *session) Drop(ctx context.Context, tables []*connector.Table) error {
	if len(tables) == 0 {
		return nil
	}
	return s.conn.Exec(ctx, "DROP TABLE IF EXISTS "+sqlgen.Join(namesOf(tables), ", ", sql.Table))
}

func (s *session) Empty(ctx context.Context, table *connector.Table, mark connector.Mark) error {
	return s.conn.Exec(ctx, "TRUNCATE TABLE "+sql.Table(table.TableName)+markComment(mark))
}

// AdvanceSequences has nothing to do: InnoDB moves an auto-increment counter past every value that is written, and
// the server draws the next in the steps of auto_increment_increment.
func (*session) AdvanceSequences(context.Context, []*connector.Table) error { return nil }
