package oracle

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlbase"
)

var catalog = sqlbase.Catalog{
	Listing: `SELECT OBJECT_NAME, DECODE(OBJECT_TYPE, 'VIEW', 1, 0),
 CASE WHEN 'Y' IN (TEMPORARY, SECONDARY, GENERATED) OR REGEXP_LIKE(OBJECT_NAME, '^(BIN|MLOG|RUPD)\$') THEN 1 ELSE 0 END
FROM ALL_OBJECTS WHERE OWNER = :1 AND OBJECT_TYPE IN ('TABLE', 'VIEW') ORDER BY 1`,

	Schema: "t.OWNER", Name: "t.TABLE_NAME",
	Tables: `SELECT t.OWNER, t.TABLE_NAME, DECODE(t.OBJECT_TYPE, 'VIEW', 1, 0), t.OBJECT_ID, s.NUM_ROWS, s.NUM_ROWS * s.AVG_ROW_LEN
FROM (SELECT OWNER, OBJECT_NAME TABLE_NAME, OBJECT_TYPE, OBJECT_ID FROM ALL_OBJECTS WHERE OBJECT_TYPE IN ('TABLE', 'VIEW')) t
LEFT JOIN ALL_TABLES s ON s.OWNER = t.OWNER AND s.TABLE_NAME = t.TABLE_NAME WHERE {tables}`,

	Columns: `SELECT t.OWNER, t.TABLE_NAME, t.COLUMN_NAME, t.DATA_TYPE || CASE
  WHEN t.DATA_TYPE IN ('CHAR', 'VARCHAR2') THEN '(' || t.CHAR_LENGTH || DECODE(t.CHAR_USED, 'C', ' CHAR)', ' BYTE)')
  WHEN t.DATA_TYPE IN ('NCHAR', 'NVARCHAR2') THEN '(' || t.CHAR_LENGTH || ')'
  WHEN t.DATA_TYPE = 'RAW' THEN '(' || t.DATA_LENGTH || ')'
  WHEN t.DATA_TYPE = 'FLOAT' THEN '(' || t.DATA_PRECISION || ')'
  WHEN t.DATA_TYPE = 'NUMBER' AND t.DATA_SCALE IS NOT NULL THEN '(' || NVL(t.DATA_PRECISION, 38) || ',' || t.DATA_SCALE || ')' END,
 NULL, t.INTERNAL_COLUMN_ID, DECODE(t.NULLABLE, 'N', 1, 0), DECODE(t.IDENTITY_COLUMN, 'YES', 1, 0),
 CASE WHEN t.VIRTUAL_COLUMN = 'YES' AND t.DATA_TYPE_OWNER IS NULL THEN 1 ELSE 0 END, t.DATA_DEFAULT
FROM ALL_TAB_COLS t WHERE t.USER_GENERATED = 'YES' AND {tables} ORDER BY t.OWNER, t.TABLE_NAME, t.COLUMN_ID, t.INTERNAL_COLUMN_ID`,

	// A constraint's index may have other columns than the constraint, and need not be unique.
	Indexes: `SELECT t.OWNER, t.TABLE_NAME, t.NAME, t.IS_PRIMARY, t.IS_UNIQUE, t.IS_CONSTRAINT, t.SPECIAL, t.COLUMN_NAME FROM (
 SELECT k.OWNER, k.TABLE_NAME, k.CONSTRAINT_NAME NAME, DECODE(k.CONSTRAINT_TYPE, 'P', 1, 0) IS_PRIMARY, 1 IS_UNIQUE, 1 IS_CONSTRAINT,
  CASE WHEN k.DEFERRABLE = 'DEFERRABLE' THEN 'DEFERRABLE' WHEN k.VALIDATED <> 'VALIDATED' THEN 'NOVALIDATE' END SPECIAL,
  c.COLUMN_NAME, c.POSITION
 FROM ALL_CONSTRAINTS k JOIN ALL_CONS_COLUMNS c ON c.OWNER = k.OWNER AND c.CONSTRAINT_NAME = k.CONSTRAINT_NAME
 WHERE k.CONSTRAINT_TYPE IN ('P', 'U') AND k.STATUS = 'ENABLED'
 UNION ALL
 SELECT i.TABLE_OWNER, i.TABLE_NAME, i.INDEX_NAME, 0, DECODE(i.UNIQUENESS, 'UNIQUE', 1, 0), 0,
  NULLIF(i.INDEX_TYPE, 'NORMAL'), c.COLUMN_NAME, c.COLUMN_POSITION
 FROM ALL_INDEXES i JOIN ALL_IND_COLUMNS c ON c.INDEX_OWNER = i.OWNER AND c.INDEX_NAME = i.INDEX_NAME
 WHERE NOT EXISTS (SELECT 1 FROM ALL_CONSTRAINTS k
  WHERE k.OWNER = i.TABLE_OWNER AND k.TABLE_NAME = i.TABLE_NAME AND k.INDEX_NAME = i.INDEX_NAME)
) t WHERE {tables} ORDER BY t.OWNER, t.TABLE_NAME, t.NAME, t.POSITION`,

	ForeignKeys: `SELECT t.OWNER, t.TABLE_NAME, t.CONSTRAINT_NAME, p.OWNER, p.TABLE_NAME, t.DELETE_RULE, NULL, c.COLUMN_NAME, p.COLUMN_NAME
FROM ALL_CONSTRAINTS t JOIN ALL_CONS_COLUMNS c ON c.OWNER = t.OWNER AND c.CONSTRAINT_NAME = t.CONSTRAINT_NAME
JOIN ALL_CONS_COLUMNS p ON p.OWNER = t.R_OWNER AND p.CONSTRAINT_NAME = t.R_CONSTRAINT_NAME AND p.POSITION = c.POSITION
WHERE t.CONSTRAINT_TYPE = 'R' AND t.STATUS = 'ENABLED' AND t.VALIDATED = 'VALIDATED' AND {tables}
ORDER BY t.OWNER, t.TABLE_NAME, t.CONSTRAINT_NAME, c.POSITION`,

	// NOT NULL is kept as a check, and a condition of 4000 bytes has been cut.
	Checks: `SELECT t.OWNER, t.TABLE_NAME, t.CONSTRAINT_NAME, t.SEARCH_CONDITION_VC FROM ALL_CONSTRAINTS t
WHERE t.CONSTRAINT_TYPE = 'C' AND t.STATUS = 'ENABLED' AND t.VALIDATED = 'VALIDATED' AND t.DEFERRABLE <> 'DEFERRABLE'
 AND NOT REGEXP_LIKE(t.SEARCH_CONDITION_VC, '^"[^"]+" IS NOT NULL$') AND LENGTHB(t.SEARCH_CONDITION_VC) < 3996 AND {tables}
ORDER BY 3`,

	Triggers: `SELECT t.OWNER, t.TABLE_NAME, t.TRIGGER_NAME
FROM (SELECT TABLE_OWNER OWNER, TABLE_NAME, TRIGGER_NAME FROM ALL_TRIGGERS WHERE STATUS = 'ENABLED') t WHERE {tables} ORDER BY 3`,

	References: `SELECT DISTINCT t.OWNER, t.TABLE_NAME, f.OWNER, f.TABLE_NAME, f.CONSTRAINT_NAME, DECODE(f.STATUS, 'ENABLED', 1, 0)
FROM ALL_CONSTRAINTS t JOIN ALL_CONSTRAINTS f ON f.CONSTRAINT_TYPE = 'R' AND (f.OWNER = t.OWNER AND f.CONSTRAINT_NAME = t.CONSTRAINT_NAME
 OR f.R_OWNER = t.OWNER AND f.R_CONSTRAINT_NAME = t.CONSTRAINT_NAME) WHERE {tables}`,

	Evictions: `SELECT 'ALTER SYSTEM KILL SESSION ''' || SID || ',' || SERIAL# || ''' IMMEDIATE' FROM V$SESSION
WHERE SUBSTR(CLIENT_INFO, 1, 16) = :1 AND CLIENT_INFO <> :2 AND USERNAME = USER AND STATUS <> 'KILLED'`,
	Transactions: `SELECT RAWTOHEX(XID) FROM GV$TRANSACTION`,
	Denied:       []string{"ORA-00942", "ORA-01031", "ORA-41900"},
}

func (dialect) Catalog() *sqlbase.Catalog { return &catalog }

// CheckRead implements connector.Catalog.
func (d *database) CheckRead(ctx context.Context, tables []*connector.Table) (api.Findings, error) {
	scn, err := d.currentSCN(ctx)
	if err != nil {
		return nil, err
	}
	findings, err := d.CheckSelect(ctx, tables, asOf(scn), "GRANT SELECT, FLASHBACK ON {table} TO "+d.user()+";")
	if sqlbase.Code(err) == "ORA-01466" { // allowed, but altered a moment ago
		findings, err = d.CheckSelect(ctx, tables, "", "GRANT SELECT, FLASHBACK ON {table} TO "+d.user()+";")
	}
	if err != nil {
		return nil, err
	}
	policies, err := d.ByTable(ctx, `SELECT t.OWNER, t.TABLE_NAME, t.POLICY_NAME FROM (
 SELECT OBJECT_OWNER OWNER, OBJECT_NAME TABLE_NAME, POLICY_NAME FROM ALL_POLICIES WHERE ENABLE = 'YES' AND SEL = 'YES'
  AND NOT EXISTS (SELECT 1 FROM SESSION_PRIVS WHERE PRIVILEGE = 'EXEMPT ACCESS POLICY')) t WHERE {tables}`, sqlbase.Names(tables))
	for i, rows := range policies {
		if rows != nil {
			findings = append(findings, api.Finding{
				Code: api.CodePrivilege, Table: tables[i].String(), Message: "policy " + rows[0][0] + " may hide rows from the account",
				Remedy: "Run: GRANT EXEMPT ACCESS POLICY TO " + d.user() + ";",
			})
		}
	}
	if err != nil {
		return nil, err
	}
	redacted, err := d.checkRedaction(ctx, tables)
	return append(findings, redacted...), err
}

// checkRedaction refuses tables whose values Oracle would replace as they are read. A view shows the redaction of the
// tables under it, which the account need not see, so any policy counts for a view.
func (d *database) checkRedaction(ctx context.Context, tables []*connector.Table) (findings api.Findings, _ error) {
	const exemption = "EXEMPT REDACTION POLICY"
	held, err := d.column(ctx, "SELECT PRIVILEGE FROM SESSION_PRIVS")
	if err != nil || len(tables) == 0 || slices.Contains(held, exemption) {
		return nil, err
	}
	policies, err := d.Strings(ctx, "SELECT OBJECT_OWNER, OBJECT_NAME, POLICY_NAME FROM SYS.REDACTION_POLICIES WHERE ENABLE = 'YES' ORDER BY 3")
	if denied(err) {
		finding := d.lacks("", "SELECT ON SYS.REDACTION_POLICIES")
		finding.Message += ", so it cannot tell whether it reads redacted values"
		return api.Findings{finding}, nil
	}
	for _, table := range tables {
		i := slices.IndexFunc(policies, func(row []string) bool { return table.View || row[0] == table.Schema && row[1] == table.Name })
		if i >= 0 {
			finding := d.lacks(table.String(), exemption)
			finding.Message = "policy " + policies[i][2] + " may redact the values that the account reads"
			findings = append(findings, finding)
		}
	}
	return findings, err
}

func (d *database) user() string { return d.Dialect.Quote(d.About.DefaultSchema) }

// column returns the first column of a small result.
func (d *database) column(ctx context.Context, query string) ([]string, error) {
	rows, err := d.Strings(ctx, query)
	return slices.Concat(rows...), err
}

// CheckWrite implements connector.Designer.
func (d *database) CheckWrite(ctx context.Context, designed, existing []*connector.Table) (api.Findings, error) {
	findings, err := d.CheckForeignKeys(ctx, existing, "DISABLE CONSTRAINT")
	if err != nil {
		return nil, err
	}
	held, err := d.column(ctx, "SELECT PRIVILEGE FROM SESSION_PRIVS")
	if err != nil {
		return nil, err
	}
	users, err := d.column(ctx, "SELECT USERNAME FROM ALL_USERS")
	if err != nil {
		return nil, err
	}
	need := func(privileges ...string) {
		for _, privilege := range privileges {
			if !slices.Contains(held, privilege) {
				held = append(held, privilege)
				findings = append(findings, d.lacks("", privilege))
			}
		}
	}
	need("CREATE TABLE")
	for _, table := range designed {
		serial := slices.ContainsFunc(table.Columns, func(c connector.Column) bool { return c.Serial })
		switch {
		case !slices.Contains(users, table.Schema):
			findings = append(findings, api.Finding{
				Code: api.CodeTargetShape, Table: table.String(), Message: "there is no schema " + table.Schema,
				Remedy: "Create that user with a quota, or change target_schema. Oracle's names are usually in upper case.",
			})
		case table.Schema != d.About.DefaultSchema:
			need("CREATE ANY TABLE", "CREATE ANY INDEX", "ALTER ANY TABLE", "SELECT ANY TABLE", "INSERT ANY TABLE",
				"UPDATE ANY TABLE", "DELETE ANY TABLE")
			if serial {
				need("CREATE ANY SEQUENCE", "SELECT ANY SEQUENCE")
			}
		case serial:
			need("CREATE SEQUENCE")
		}
	}
	more, err := d.checkExisting(ctx, existing, held)
	return append(findings, more...), err
}

func (d *database) lacks(table, privilege string) api.Finding {
	return api.Finding{
		Code: api.CodePrivilege, Table: table, Message: "the account lacks " + privilege,
		Remedy: "Run: GRANT " + privilege + " TO " + d.user() + ";",
	}
}

func (d *database) checkExisting(ctx context.Context, tables []*connector.Table, held []string) (findings api.Findings, _ error) {
	names := sqlbase.Names(tables)
	grants, err := d.ByTable(ctx, `SELECT t.OWNER, t.TABLE_NAME, t.PRIVILEGE
FROM (SELECT TABLE_SCHEMA OWNER, TABLE_NAME, PRIVILEGE FROM ALL_TAB_PRIVS) t WHERE {tables}`, names)
	if err != nil {
		return nil, err
	}
	always, err := d.ByTable(ctx, `SELECT t.OWNER, t.TABLE_NAME, t.COLUMN_NAME FROM ALL_TAB_IDENTITY_COLS t
WHERE t.GENERATION_TYPE = 'ALWAYS' AND {tables}`, names)
	if err != nil {
		return nil, err
	}
	for i, table := range tables {
		name := d.Builder().Table(table.TableName)
		for _, privilege := range []string{"SELECT", "INSERT", "UPDATE", "DELETE"} {
			granted := slices.Contains(slices.Concat(grants[i]...), privilege) || slices.Contains(held, privilege+" ANY TABLE")
			if !granted && table.Schema != d.About.DefaultSchema {
				findings = append(findings, d.lacks(table.String(), privilege+" ON "+name))
			}
		}
		for _, row := range always[i] {
			findings = append(findings, api.Finding{
				Code: api.CodeTargetShape, Table: table.String(), Message: "column " + row[0] + " does not accept the source's values",
				Remedy: fmt.Sprintf("Run: ALTER TABLE %s MODIFY (%s GENERATED BY DEFAULT AS IDENTITY);", name, d.Dialect.Quote(row[0])),
			})
		}
	}
	return findings, nil
}
