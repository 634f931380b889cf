package sqlserver

import (
	"context"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlbase"
)

// byTable starts a query in the style of sqlbase.Catalog.
const byTable = "SELECT SCHEMA_NAME(t.schema_id), t.name, "

var catalog = sqlbase.Catalog{
	Listing: `SELECT o.name, IIF(o.type = 'V', 1, 0), IIF(o.is_ms_shipped = 1 OR t.temporal_type = 1 OR o.name = 'sysdiagrams', 1, 0)
FROM sys.objects o LEFT JOIN sys.tables t ON t.object_id = o.object_id
WHERE o.schema_id = SCHEMA_ID(@p1) AND o.type IN ('U', 'V') ORDER BY o.name`,

	Schema: "SCHEMA_NAME(t.schema_id)", Name: "t.name",
	Tables: byTable + `IIF(t.type = 'V', 1, 0), t.object_id,
 (SELECT SUM(p.rows) FROM sys.partitions p WHERE p.object_id = t.object_id AND p.index_id < 2),
 (SELECT SUM(u.used_pages) * 8192 FROM sys.partitions p JOIN sys.allocation_units u ON u.container_id = p.partition_id
  WHERE p.object_id = t.object_id AND p.index_id < 2)
FROM sys.objects t WHERE t.type IN ('U', 'V') AND {tables}`,

	// An alias type is described as its base type.
	Columns: byTable + `c.name, IIF(c.encryption_type IS NOT NULL, 'encrypted ', '') + y.name + CASE
  WHEN y.name IN ('char', 'varchar', 'binary', 'varbinary', 'nchar', 'nvarchar')
   THEN CONCAT('(', IIF(c.max_length = -1, 'max', CONCAT(c.max_length / IIF(y.name LIKE 'n%', 2, 1), '')), ')')
  WHEN y.name IN ('decimal', 'numeric') THEN CONCAT('(', c.precision, ',', c.scale, ')')
  WHEN y.name IN ('time', 'datetime2', 'datetimeoffset') THEN CONCAT('(', c.scale, ')') ELSE '' END,
 c.collation_name, c.column_id, IIF(c.is_nullable = 1, 0, 1), c.is_identity,
 CASE WHEN c.is_computed = 1 THEN 1 WHEN y.name = 'timestamp' OR c.generated_always_type <> 0 THEN 2 ELSE 0 END,
 IIF(c.generated_always_type <> 0, NULL, COALESCE(g.definition, d.definition))
FROM sys.objects t JOIN sys.columns c ON c.object_id = t.object_id
CROSS APPLY (SELECT TYPE_NAME(IIF(c.user_type_id < 256, c.user_type_id, c.system_type_id)) AS name) y
LEFT JOIN sys.computed_columns g ON g.object_id = c.object_id AND g.column_id = c.column_id
LEFT JOIN sys.default_constraints d ON d.object_id = c.default_object_id
WHERE t.type IN ('U', 'V') AND {tables} ORDER BY t.object_id, c.column_id`,

	Indexes: byTable + `i.name, i.is_primary_key, i.is_unique, IIF(i.is_primary_key = 1 OR i.is_unique_constraint = 1, 1, 0),
 IIF(i.has_filter = 1, COALESCE(i.filter_definition, 'FILTERED'), NULL), COL_NAME(k.object_id, k.column_id)
FROM sys.tables t JOIN sys.indexes i ON i.object_id = t.object_id
JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
WHERE k.key_ordinal > 0 AND i.is_disabled = 0 AND i.is_hypothetical = 0 AND {tables} ORDER BY t.object_id, i.index_id, k.key_ordinal`,
	Plain: nullFilter,

	ForeignKeys: byTable + `f.name, OBJECT_SCHEMA_NAME(f.referenced_object_id), OBJECT_NAME(f.referenced_object_id),
 REPLACE(f.delete_referential_action_desc, '_', ' '), REPLACE(f.update_referential_action_desc, '_', ' '),
 COL_NAME(k.parent_object_id, k.parent_column_id), COL_NAME(k.referenced_object_id, k.referenced_column_id)
FROM sys.tables t JOIN sys.foreign_keys f ON f.parent_object_id = t.object_id
JOIN sys.foreign_key_columns k ON k.constraint_object_id = f.object_id
WHERE f.is_disabled = 0 AND f.is_not_trusted = 0 AND {tables} ORDER BY f.object_id, k.constraint_column_id`,

	Checks: byTable + `k.name, k.definition FROM sys.tables t JOIN sys.check_constraints k ON k.parent_object_id = t.object_id
WHERE k.is_disabled = 0 AND k.is_not_trusted = 0 AND k.definition IS NOT NULL AND {tables} ORDER BY k.name`,

	Triggers: byTable + `g.name FROM sys.objects t JOIN sys.triggers g ON g.parent_id = t.object_id
WHERE g.is_disabled = 0 AND {tables} ORDER BY g.name`,

	References: byTable + `OBJECT_SCHEMA_NAME(f.parent_object_id), OBJECT_NAME(f.parent_object_id), f.name, IIF(f.is_disabled = 1, 0, 1)
FROM sys.tables t JOIN sys.foreign_keys f ON t.object_id IN (f.parent_object_id, f.referenced_object_id) WHERE {tables}`,

	Evictions: `SELECT CONCAT('KILL ', session_id) FROM sys.dm_exec_sessions WHERE database_id = DB_ID() AND login_name = SUSER_SNAME()
 AND SUBSTRING(context_info, 1, 8) = CONVERT(binary(8), @p1, 2) AND SUBSTRING(context_info, 1, 16) <> CONVERT(binary(16), @p2, 2)`,
	Transactions: `SELECT transaction_id FROM sys.dm_tran_database_transactions
WHERE database_id = DB_ID() AND database_transaction_type = 1 AND database_transaction_begin_time IS NOT NULL`,
	Denied: []string{"229", "230", "262", "297", "300"},
}

func (dialect) Catalog() *sqlbase.Catalog { return &catalog }

// settings is how the database is set up.
type settings struct {
	history                                    string
	cdc, snapshots, delayed, owner, limitsLOBs bool
	// seesPolicies is set if the catalog shows every security policy, which may be in any schema.
	seesPolicies bool
}

func (d *database) settings(ctx context.Context) (settings, error) {
	row, err := d.One(ctx, `SELECT CONVERT(char(36), r.recovery_fork_guid), d.is_cdc_enabled, d.snapshot_isolation_state,
 d.delayed_durability, IS_MEMBER('db_owner'),
 (SELECT CONVERT(int, value_in_use) FROM sys.configurations WHERE name = 'max text repl size (B)'),
 HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION')
FROM sys.databases d JOIN sys.database_recovery_status r ON r.database_id = d.database_id WHERE d.database_id = DB_ID()`)
	if err != nil {
		return settings{}, err
	}
	return settings{
		history: row[0], cdc: row[1] == "1", snapshots: row[2] == "1", delayed: row[3] == "2", owner: row[4] == "1",
		limitsLOBs: row[5] != "-1" && row[5] != "2147483647", seesPolicies: row[6] == "1",
	}, nil
}

// CheckRead implements connector.Catalog.
func (d *database) CheckRead(ctx context.Context, tables []*connector.Table) (api.Findings, error) {
	s, err := d.settings(ctx)
	if err != nil {
		return nil, err
	}
	findings, err := d.CheckSelect(ctx, tables, "", "GRANT SELECT ON {table} TO "+d.user+";")
	if err != nil {
		return nil, err
	}
	if !s.snapshots {
		findings = append(findings, noSnapshots("source"))
	}
	if !s.seesPolicies {
		finding := d.lacks("", "VIEW DEFINITION")
		finding.Message += " on the database, so it cannot tell whether a security policy hides rows from it"
		findings = append(findings, finding)
	}
	hidden, err := d.ByTable(ctx, byTable+`IIF(EXISTS (SELECT 1 FROM sys.masked_columns c WHERE c.object_id = t.object_id)
  AND HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK') = 0, 1, 0),
 (SELECT MIN(s.name) FROM sys.security_predicates p JOIN sys.security_policies s ON s.object_id = p.object_id
  WHERE p.target_object_id = t.object_id AND p.predicate_type = 0 AND s.is_enabled = 1)
FROM sys.tables t WHERE {tables}`, sqlbase.Names(tables))
	for i, rows := range hidden {
		if rows != nil && rows[0][0] == "1" {
			findings = append(findings, d.lacks(tables[i].String(), "UNMASK"))
		}
		if rows != nil && rows[0][1] != "" {
			findings = append(findings, api.Finding{
				Code: api.CodePrivilege, Table: tables[i].String(), Message: "security policy " + rows[0][1] + " may hide rows from the account",
				Remedy: "Turn the policy off, or leave the table out.",
			})
		}
	}
	return findings, err
}

func noSnapshots(attribute string) api.Finding {
	return api.Finding{
		Code: api.CodeSetting, Attribute: attribute, Message: "snapshot isolation is off, and tables cannot be read consistently without it",
		Remedy: "Run: ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON;",
	}
}

func (d *database) lacks(table, privilege string) api.Finding {
	return api.Finding{
		Code: api.CodePrivilege, Table: table, Message: "the account lacks " + privilege, Remedy: "Run: GRANT " + privilege + " TO " + d.user + ";",
	}
}

// CheckWrite implements connector.Designer.
func (d *database) CheckWrite(ctx context.Context, designed, existing []*connector.Table) (api.Findings, error) {
	findings, err := d.CheckForeignKeys(ctx, existing, "NOCHECK CONSTRAINT")
	if err != nil {
		return nil, err
	}
	s, err := d.settings(ctx)
	if err != nil {
		return nil, err
	}
	if s.delayed {
		findings = append(findings, api.Finding{
			Code: api.CodeSetting, Attribute: "target", Message: "the database forces delayed durability, so a crash can lose commits",
			Remedy: "Run: ALTER DATABASE CURRENT SET DELAYED_DURABILITY = ALLOWED;",
		})
	}
	schemas := []string{ledgerSchema}
	for _, table := range designed {
		if !slices.Contains(schemas, table.Schema) {
			schemas = append(schemas, table.Schema)
		}
	}
	for _, schema := range schemas {
		row, err := d.One(ctx, `SELECT SCHEMA_ID(@p1), HAS_PERMS_BY_NAME(QUOTENAME(@p1), 'SCHEMA', 'ALTER'),
 HAS_PERMS_BY_NAME(QUOTENAME(@p1), 'SCHEMA', 'INSERT'), HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'CREATE SCHEMA'),
 HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'CREATE TABLE')`, schema)
		if err != nil {
			return nil, err
		}
		for privilege, lacking := range map[string]bool{
			"CREATE SCHEMA": row[0] == "" && row[3] != "1", "CREATE TABLE": row[4] != "1",
			"ALTER, SELECT, INSERT, UPDATE, DELETE ON SCHEMA::" + d.Dialect.Quote(schema): row[0] != "" && row[1]+row[2] != "11",
		} {
			if finding := d.lacks("", privilege); lacking && !slices.Contains(findings, finding) {
				findings = append(findings, finding)
			}
		}
	}
	// Writing to an identity column takes ALTER.
	missing, err := d.ByTable(ctx, byTable+`p.name FROM sys.objects t
CROSS JOIN (VALUES ('SELECT'), ('INSERT'), ('UPDATE'), ('DELETE'), ('ALTER')) p (name)
WHERE HAS_PERMS_BY_NAME(QUOTENAME(SCHEMA_NAME(t.schema_id)) + '.' + QUOTENAME(t.name), 'OBJECT', p.name) = 0
 AND (p.name <> 'ALTER' OR OBJECTPROPERTY(t.object_id, 'TableHasIdentity') = 1) AND {tables}`, sqlbase.Names(existing))
	for i, rows := range missing {
		for _, row := range rows {
			findings = append(findings, d.lacks(existing[i].String(), row[0]+" ON "+d.Builder().Table(existing[i].TableName)))
		}
	}
	return findings, err
}
