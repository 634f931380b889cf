-- Describes the tables $1, one JSON document each.
SELECT json_build_object(
  'oid', c.oid::int8, 'schema', (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace), 'name', c.relname,
  'kind', c.relkind, 'slots', c.relnatts, 'fingerprint', {{template "fingerprint"}},
  'types', (SELECT {{template "types"}} FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),

  'parts', ({{template "tree"}}
    SELECT json_agg(json_build_object(
      'oid', p.oid::int8, 'parent', tree.parent::int8, 'link', tree.link, 'leaf', p.relkind <> 'p',
      'file', p.relfilenode::int8, 'rows', greatest(p.reltuples, 0)::int8,
      'bytes', pg_relation_size(p.oid) + coalesce(pg_relation_size(nullif(p.reltoastrelid, 0)), 0),
      'empty', pg_relation_size(p.oid) = 0 AND p.relkind <> 'f',
      'bound', CASE WHEN tree.parent <> 0 THEN pg_get_expr(p.relpartbound, p.oid) END,
      'by', (SELECT a.attname FROM pg_partitioned_table k JOIN pg_attribute a ON (a.attrelid, a.attnum) = (k.partrelid, k.partattrs[0])
        WHERE k.partrelid = tree.parent AND k.partnatts = 1 AND k.partcollation[0] = a.attcollation),
      -- ATTACH rewrites every column's row, so one that is as old as the system columns shows a partition from birth.
      'born', tree.parent <> 0 AND EXISTS (SELECT FROM pg_attribute a, pg_attribute s
        WHERE a.attrelid = p.oid AND a.attnum > 0 AND a.attinhcount > 0 AND s.attrelid = p.oid AND s.attnum = -1
          AND a.xmin = s.xmin AND a.cmin = s.cmin),
      'missing', (SELECT json_object_agg(attname, array_to_string(attmissingval, ''))
        FROM pg_attribute WHERE attrelid = p.oid AND attnum > 0 AND atthasmissing AND NOT attisdropped),
      'triggers', ARRAY(SELECT tgname FROM pg_trigger WHERE tgrelid = p.oid AND tgenabled IN ('A', 'R') AND NOT tgisinternal)
    ) ORDER BY p.oid) FROM tree JOIN pg_class p ON p.oid = tree.id),

  'columns', (SELECT json_agg(json_build_object(
      'name', a.attname, 'number', a.attnum, 'version', a.xmin::text, 'type', a.atttypid::int8, 'modifier', a.atttypmod,
      'native', format_type(a.atttypid, a.atttypmod), 'notnull', a.attnotnull, 'collation', a.attcollation::int8,
      'collates', a.attcollation <> (SELECT typcollation FROM pg_type WHERE oid = a.atttypid),
      'identity', a.attidentity, 'generated', a.attgenerated, 'default', pg_get_expr(d.adbin, c.oid),
      'reads', CASE WHEN a.attgenerated <> '' THEN {{template "reads" "d.adbin::text"}} END,
      'uses', CASE WHEN d.oid IS NOT NULL THEN {{template "uses" "classid = 'pg_attrdef'::regclass AND objid = d.oid"}}
        -- Version 14 records what a generation expression uses on the column.
        || {{template "uses" "a.attgenerated <> '' AND classid = 'pg_class'::regclass AND objid = c.oid AND objsubid = a.attnum"}} END,
      'options', CASE WHEN a.attidentity <> '' OR d.oid IS NOT NULL THEN (
        SELECT format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %s',
          seqincrement, seqmin, seqmax, seqstart, seqcache, CASE WHEN seqcycle THEN 'CYCLE' END)
        FROM pg_sequence WHERE seqrelid = ANY (ARRAY(SELECT objid FROM pg_depend WHERE refclassid = 'pg_class'::regclass
          AND refobjid = c.oid AND refobjsubid = a.attnum AND classid = 'pg_class'::regclass)) LIMIT 1) END
    ) ORDER BY a.attnum)
    FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
    WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),

  'indexes', (SELECT json_agg(json_build_object(
      'oid', i.indexrelid::int8, 'name', x.relname, 'primary', i.indisprimary, 'unique', i.indisunique,
      'constraint', k.oid IS NOT NULL, 'identity', i.indisreplident,
      'whole', i.indimmediate AND i.indpred IS NULL AND i.indexprs IS NULL AND NOT i.indisexclusion,
      'columns', {{template "names" "c.oid, (i.indkey::int2[])[0:i.indnkeyatts - 1]"}},
      'reads', CASE WHEN i.indnatts > i.indnkeyatts OR i.indexprs IS NOT NULL OR i.indpred IS NOT NULL THEN
        {{template "names" "c.oid, i.indkey::int2[]"}} || {{template "reads" "concat(i.indexprs, i.indpred)"}} END,
      'definition', coalesce(pg_get_constraintdef(k.oid), substr(pg_get_indexdef(i.indexrelid), 1 + length(format(
        'CREATE %sINDEX %I ON %s%s ', CASE WHEN i.indisunique THEN 'UNIQUE ' END, x.relname,
        CASE WHEN c.relkind = 'p' THEN 'ONLY ' END, c.oid::regclass)))),
      'uses', {{template "uses" "classid = 'pg_class'::regclass AND objid = i.indexrelid"}}
    ) ORDER BY NOT i.indisprimary, x.relname)
    FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
      LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.conindid = i.indexrelid AND k.contype IN ('p', 'u', 'x')
    WHERE i.indrelid = c.oid AND i.indisvalid),

  -- Rows may break a check that was never validated, so no target can have it.
  'checks', (SELECT json_agg(json_build_object(
      'oid', k.oid::int8, 'name', k.conname, 'sql', pg_get_expr(k.conbin, c.oid), 'noinherit', k.connoinherit,
      'columns', {{template "reads" "k.conbin::text"}},
      'uses', {{template "uses" "classid = 'pg_constraint'::regclass AND objid = k.oid"}}
    ) ORDER BY k.conname) FROM pg_constraint k WHERE k.conrelid = c.oid AND k.contype = 'c' AND k.convalidated),

  'foreignkeys', (SELECT json_agg(json_build_object(
      'name', k.conname, 'columns', {{template "names" "c.oid, k.conkey"}},
      'parent', (SELECT json_build_object('name', relname, 'schema', (SELECT nspname FROM pg_namespace WHERE oid = relnamespace))
        FROM pg_class WHERE oid = k.confrelid),
      'parent_columns', {{template "names" "k.confrelid, k.confkey"}},
      'on_delete', actions ->> k.confdeltype::text, 'on_update', actions ->> k.confupdtype::text,
      'options', concat_ws(' ', CASE k.confmatchtype WHEN 'f' THEN 'MATCH FULL' END, CASE WHEN k.condeferrable THEN 'DEFERRABLE' END,
        CASE WHEN k.condeferred THEN 'INITIALLY DEFERRED' END, CASE WHEN NOT k.convalidated THEN 'NOT VALID' END)
    ) ORDER BY k.conname)
    FROM pg_constraint k, CAST('{"r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}' AS jsonb) actions
    WHERE k.conrelid = c.oid AND k.contype = 'f' AND (k.conparentid = 0 OR c.relispartition)),

  'inherits', (SELECT json_agg(json_build_object(
      'name', p.relname, 'schema', (SELECT nspname FROM pg_namespace WHERE oid = p.relnamespace)) ORDER BY i.inhseqno)
    FROM pg_inherits i JOIN pg_class p ON p.oid = i.inhparent WHERE i.inhrelid = c.oid AND NOT c.relispartition))
FROM pg_class c WHERE c.oid = ANY ($1::oid[])
