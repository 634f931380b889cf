{{/* Parts of queries about the table c, a row of pg_class. */}}

{{/* The table and its partitions at every level, as the query's snapshot sees them. */}}
{{define "tree"}}
WITH RECURSIVE tree(id, parent, link) AS (
  SELECT c.oid, 0::oid, ''::text
  UNION ALL
  SELECT i.inhrelid, i.inhparent, i.xmin::text FROM tree JOIN pg_inherits i ON i.inhparent = tree.id WHERE c.relkind = 'p')
{{end}}

{{/* Changes with every alteration of the table. It is polled, so it takes no lock and prints no definition. */}}
{{define "fingerprint"}}
hashtextextended(concat_ws('|', c.relname, c.relnamespace::regnamespace, c.relfilenode, c.relreplident,
  (SELECT concat(string_agg(xmin::text, ',' ORDER BY attnum), CASE WHEN max(atttypid) >= 16384
      THEN (SELECT sum(hashtext(e.oid::text || e.enumlabel)) FROM pg_enum e) END)
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
  (SELECT sum(indexrelid::int8) FROM pg_index WHERE indrelid = c.oid AND indisvalid),
  (SELECT sum(oid::int8) FROM pg_constraint WHERE conrelid = c.oid),
  CASE WHEN c.relkind = 'p' THEN ({{template "tree"}}
    SELECT string_agg(concat_ws(':', p.oid, tree.link, p.relfilenode, p.relreplident), ',' ORDER BY p.oid)
    FROM tree JOIN pg_class p ON p.oid = tree.id) END), 0)::text
{{end}}

{{/* A digest of the types in some rows of pg_attribute. Those of several tables add up. */}}
{{define "types"}}
sum((hashint4extended(atttypmod, hashoidextended(atttypid, attrelid::int8 << 16 | attnum)) >> 32)::int4)
{{end}}

{{/* The IDs of what the rows of pg_depend that pass a condition refer to, apart from the table itself. */}}
{{define "uses"}}
ARRAY(SELECT refclassid::int8 << 32 | refobjid::int8 FROM pg_depend WHERE {{.}} AND deptype IN ('n', 'a')
  AND refclassid NOT IN ('pg_namespace'::regclass, 'pg_constraint'::regclass)
  AND (refclassid, refobjid) <> ('pg_class'::regclass, c.oid) ORDER BY 1)
{{end}}

{{/* The columns that a stored expression reads. */}}
{{define "reads"}}
ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (ARRAY(
  SELECT m[1]::int2 FROM regexp_matches({{.}}, ':varattno (\d+)', 'g') m)) ORDER BY attnum)
{{end}}

{{/* The names of the columns in an array of numbers, of the table that comes first in the list. */}}
{{define "names"}}
ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = u.rel AND attnum = n.number)
  FROM (VALUES ({{.}})) u(rel, numbers), unnest(u.numbers) WITH ORDINALITY n(number, place)
  WHERE n.number > 0 ORDER BY n.place)
{{end}}

{{/* The tables that the arrays $1 and $2 name, as c. */}}
{{define "named"}}
unnest($1::text[], $2::text[]) WITH ORDINALITY wanted(schema, name, place), LATERAL (
  SELECT * FROM pg_class WHERE relname = wanted.name::name AND relname::text = wanted.name
    AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = wanted.schema::name)
    AND relkind IN ('r', 'p', 'v', 'm', 'f') OFFSET 0) c
{{end}}
