-- For each of the tables $1 that exists, how it and its partitions are logged and published in $2.
SELECT json_build_object('oid', c.oid::int8, 'kind', c.relkind, 'name', c.oid::regclass::text,
  'parts', ({{template "tree"}}
    SELECT json_agg(json_build_object(
      'oid', p.oid::int8, 'name', p.oid::regclass::text, 'leaf', p.relkind <> 'p', 'owned', pg_has_role(p.relowner, 'USAGE'),
      'logged', p.relkind IN ('r', 'p') AND p.relpersistence = 'p', 'full', p.relreplident = 'f',
      'generated', ARRAY(SELECT DISTINCT attgenerated FROM pg_attribute WHERE attrelid = p.oid AND attgenerated <> '' AND NOT attisdropped),
      -- The identity's columns, by their numbers in the parent.
      'identity', (SELECT ARRAY(SELECT r.attnum FROM pg_attribute a JOIN pg_attribute r ON r.attrelid = c.oid AND r.attname = a.attname
          WHERE a.attrelid = p.oid AND a.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1]))
        FROM pg_index i WHERE i.indrelid = p.oid AND i.indisvalid AND i.indimmediate
          AND CASE p.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END),
      -- The casts keep out the index on the publication, by which each table would read the rows of all.
      'partial', EXISTS (SELECT FROM pg_publication_rel r WHERE prrelid = p.oid
        AND prpubid::int8 = (SELECT oid::int8 FROM pg_publication WHERE pubname = $2)
        AND coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL)
    )) FROM tree JOIN pg_class p ON p.oid = tree.id))
FROM pg_class c WHERE c.oid = ANY ($1::oid[])
