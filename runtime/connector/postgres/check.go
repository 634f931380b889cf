package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// report gathers the findings about one end of a task.
type report struct {
	attribute string
	findings  api.Findings
}

// add records a finding once. The table may be nil.
func (r *report) add(code api.Code, table *connector.Table, message, remedy string) {
	finding := api.Finding{Code: code, Attribute: r.attribute, Message: message, Remedy: remedy}
	if table != nil {
		finding.Table = table.String()
	} else if slices.Contains(r.findings, finding) {
		return
	}
	r.findings = append(r.findings, finding)
}

func (r *report) warn(code api.Code, table *connector.Table, message, remedy string) {
	r.add(code, table, message, remedy)
	r.findings[len(r.findings)-1].Warning = true
}

func run(sql string) string { return "Run: " + sql + ";" }

// access is what the role may do with a table.
type access struct {
	Place                             int
	Schema, Read, Write               bool
	RowSecurity, Unlogged, HasActions bool
}

var accessSQL = expand(`
	SELECT wanted.place, has_schema_privilege(c.relnamespace, 'USAGE'), has_any_column_privilege(c.oid, 'SELECT'),
		(SELECT bool_and(has_table_privilege(c.oid, p)) FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p),
		row_security_active(c.oid), parts.unlogged, parts.actions
	FROM {{template "named"}}, LATERAL ({{template "tree"}}
		SELECT bool_or(p.relpersistence <> 'p'), bool_or(p.relhasrules OR EXISTS (
			SELECT FROM pg_trigger WHERE tgrelid = p.oid AND tgenabled = 'O' AND tgfoid <> 'unique_key_recheck'::regproc))
		FROM tree JOIN pg_class p ON p.oid = tree.id) parts(unlogged, actions)`)

// checkAccess reports what reading and writing have in common, and passes on each table that exists.
func (db *database) checkAccess(ctx context.Context, r *report, tables []*connector.Table, each func(*connector.Table, access)) error {
	if len(tables) == 0 {
		return nil
	}
	rows, err := collect(ctx, db.pool, pgx.RowToStructByPos[access], accessSQL, nameArrays(namesOf(tables))...)
	for _, a := range rows {
		table := tables[a.Place-1]
		if !a.Schema {
			r.add(api.CodePrivilege, nil, "the role may not use schema "+table.Schema, db.grant("USAGE ON SCHEMA "+db.spellPart(table.Schema)))
		}
		if a.RowSecurity {
			r.add(api.CodePrivilege, table, "row security hides rows from the role", run("ALTER ROLE "+db.role()+" BYPASSRLS"))
		}
		each(table, a)
	}
	return err
}

func (db *database) role() string             { return db.spellPart(db.config.Username) }
func (db *database) grant(what string) string { return run("GRANT " + what + " TO " + db.role()) }

func (db *database) CheckRead(ctx context.Context, tables []*connector.Table) (api.Findings, error) {
	r := &report{attribute: "source"}
	err := db.checkAccess(ctx, r, tables, func(table *connector.Table, a access) {
		if !a.Read {
			r.add(api.CodePrivilege, table, "the role may not read it", db.grant("SELECT ON "+db.spell(table.Schema, table.Name)))
		}
	})
	return r.findings, err
}

func (db *database) CheckWrite(ctx context.Context, designed, existing []*connector.Table) (api.Findings, error) {
	r := &report{attribute: "target"}
	// acting is a table on which the server would repeat what the source did, or mind the order of changes.
	var acting *connector.Table
	schemas := []string{ledgerSchema}
	for _, table := range designed {
		schemas = union(schemas, []string{table.Schema})
		acting = either(len(table.ForeignKeys) > 0, table, acting)
		for _, omitted := range infoOf(table).Omitted {
			r.warn(api.CodeUnsupported, table, omitted, "")
		}
	}
	err := db.checkAccess(ctx, r, existing, func(table *connector.Table, a access) {
		name := db.spell(table.Schema, table.Name)
		switch {
		case table.View:
			r.add(api.CodeTargetShape, table, "it is a view or a foreign table in the target", "Map the source to an ordinary table.")
			return
		case a.Unlogged:
			r.add(api.CodeTargetShape, table, "it is unlogged, so a crash of the target would empty it", run("ALTER TABLE "+name+" SET LOGGED"))
		}
		if !a.Write {
			r.add(api.CodePrivilege, table, "the role may not read and write it", db.grant("SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON "+name))
		}
		acting = either(a.HasActions, table, acting)
	})
	if err == nil {
		err = db.checkCreate(ctx, r, schemas)
	}
	if err == nil && acting != nil {
		err = db.checkReplicaRole(ctx, r, acting)
	}
	return r.findings, classify(err)
}

func (db *database) checkCreate(ctx context.Context, r *report, schemas []string) error {
	type state struct {
		Name                      string
		Exists, Allowed, ReadOnly bool
	}
	states, err := collect(ctx, db.pool, pgx.RowToStructByPos[state], `
		SELECT name, n.oid IS NOT NULL,
			coalesce(has_schema_privilege(n.oid, 'CREATE') AND has_schema_privilege(n.oid, 'USAGE'), has_database_privilege(current_database(), 'CREATE')),
			current_setting('transaction_read_only')::bool
		FROM unnest($1::text[]) name LEFT JOIN pg_namespace n ON n.nspname::text = name`, schemas)
	for _, s := range states {
		switch {
		case s.ReadOnly:
			r.add(api.CodeSetting, nil, "the target is read-only", "Connect to the primary, and turn default_transaction_read_only off.")
		case s.Allowed:
		case s.Exists:
			r.add(api.CodePrivilege, nil, "the role may not create tables in schema "+s.Name, db.grant("USAGE, CREATE ON SCHEMA "+db.spellPart(s.Name)))
		default:
			r.add(api.CodePrivilege, nil, "the role may not create schema "+s.Name, db.grant("CREATE ON DATABASE "+db.spellPart(db.config.Database)))
		}
	}
	return err
}

func (db *database) checkReplicaRole(ctx context.Context, r *report, acting *connector.Table) error {
	tx, err := db.pool.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback(ctx) //nolint:errcheck // it only undoes the setting
	var role string
	if _, err = tx.Exec(ctx, becomeReplica); err == nil {
		err = tx.QueryRow(ctx, "SHOW session_replication_role").Scan(&role)
	}
	if err == nil && role != "replica" {
		remedy := db.grant("SET ON PARAMETER session_replication_role")
		if db.version < 15 {
			remedy = run("ALTER ROLE " + db.role() + " IN DATABASE " + db.spellPart(db.config.Database) + " SET session_replication_role = replica")
		}
		r.add(api.CodePrivilege, nil, fmt.Sprintf(
			"the role may not set session_replication_role, which keeps triggers and foreign keys (as on %s) from acting twice", acting.TableName), remedy)
	}
	return err
}
