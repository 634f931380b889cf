BEGIN
BEGIN SNAPSHOT
COMMIT
INSERT INTO [rowsync].[loop_mark] VALUES (@p1, @p2); DELETE FROM [rowsync].[loop_mark] WHERE [id] = @p1
ROLLBACK
SELECT (SELECT TOP (1) [__$start_lsn] FROM [cdc].[i3_CT] WHERE [__$start_lsn] > @p1 AND [id] = @p2 ORDER BY [__$start_lsn] DESC)
SELECT (SELECT start_lsn FROM cdc.change_tables WHERE capture_instance = @p1)
SELECT 0 WHERE EXISTS (SELECT 1 FROM [cdc].[i0_CT] WHERE [__$start_lsn] > @p1 AND [__$start_lsn] <= @p2) UNION ALL SELECT 1 WHERE EXISTS (SELECT 1 FROM [cdc].[i1_CT] WHERE [__$start_lsn] > @p1 AND [__$start_lsn] <= @p2) UNION ALL SELECT 2 WHERE EXISTS (SELECT 1 FROM [cdc].[i2_CT] WHERE [__$start_lsn] > @p1 AND [__$start_lsn] <= @p2) UNION ALL SELECT 3 WHERE EXISTS (SELECT 1 FROM [cdc].[i3_CT] WHERE [__$start_lsn] > @p1 AND [__$start_lsn] <= @p2)
SELECT CONVERT(char(36), database_guid), SCHEMA_NAME(), IIF(N'a' = N'A', 1, 0), USER_NAME()
FROM sys.database_recovery_status WHERE database_id = DB_ID()
SELECT CONVERT(char(36), r.recovery_fork_guid), d.is_cdc_enabled, d.snapshot_isolation_state,
 d.delayed_durability, IS_MEMBER('db_owner'),
 (SELECT CONVERT(int, value_in_use) FROM sys.configurations WHERE name = 'max text repl size (B)'),
 HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION')
FROM sys.databases d JOIN sys.database_recovery_status r ON r.database_id = d.database_id WHERE d.database_id = DB_ID()
SELECT SCHEMA_NAME(t.schema_id), t.name, i.capture_instance, i.start_lsn,
 (SELECT COUNT(*) FROM sys.columns c WHERE c.object_id = t.object_id AND c.is_computed = 0 AND NOT EXISTS
  (SELECT 1 FROM cdc.captured_columns k WHERE k.object_id = i.object_id AND k.column_id = c.column_id AND k.column_name = c.name COLLATE DATABASE_DEFAULT)),
 CONVERT(char(23), t.modify_date, 121)
FROM sys.tables t JOIN cdc.change_tables i ON i.source_object_id = t.object_id WHERE SCHEMA_NAME(t.schema_id) IN (@p1) AND t.name IN (@p2) ORDER BY i.create_date DESC
SELECT SCHEMA_NAME(t.schema_id), t.name, i.capture_instance, i.start_lsn,
 (SELECT COUNT(*) FROM sys.columns c WHERE c.object_id = t.object_id AND c.is_computed = 0 AND NOT EXISTS
  (SELECT 1 FROM cdc.captured_columns k WHERE k.object_id = i.object_id AND k.column_id = c.column_id AND k.column_name = c.name COLLATE DATABASE_DEFAULT)),
 CONVERT(char(23), t.modify_date, 121)
FROM sys.tables t JOIN cdc.change_tables i ON i.source_object_id = t.object_id WHERE SCHEMA_NAME(t.schema_id) IN (@p1, @p2) AND t.name IN (@p3, @p4, @p5, @p6) ORDER BY i.create_date DESC
SELECT TOP (1) 1 FROM [dbo].[items]
SELECT TOP (@p6) [__$start_lsn], [__$command_id], [__$seqval], [__$operation], [__$update_mask],
 (SELECT DATEDIFF_BIG(millisecond, '19700101', m.tran_end_time) FROM cdc.lsn_time_mapping m WHERE m.start_lsn = c.[__$start_lsn]), CONVERT(varbinary(8000), [mark])
FROM [cdc].[i3_CT] c WHERE [__$start_lsn] = @p1 AND [__$command_id] = @p2 AND [__$seqval] = @p3 AND [__$operation] > @p4
 OR [__$start_lsn] = @p1 AND [__$command_id] = @p2 AND [__$seqval] > @p3
 OR [__$start_lsn] = @p1 AND [__$command_id] > @p2
 OR [__$start_lsn] > @p1 AND [__$start_lsn] <= @p5
ORDER BY [__$start_lsn], [__$command_id], [__$seqval], [__$operation]
SELECT TOP (@p6) [__$start_lsn], [__$command_id], [__$seqval], [__$operation], [__$update_mask],
 (SELECT DATEDIFF_BIG(millisecond, '19700101', m.tran_end_time) FROM cdc.lsn_time_mapping m WHERE m.start_lsn = c.[__$start_lsn]), [id], CONVERT(varbinary(8000), [name]), [amount], [at]
FROM [cdc].[i0_CT] c WHERE [__$start_lsn] = @p1 AND [__$command_id] = @p2 AND [__$seqval] = @p3 AND [__$operation] > @p4
 OR [__$start_lsn] = @p1 AND [__$command_id] = @p2 AND [__$seqval] > @p3
 OR [__$start_lsn] = @p1 AND [__$command_id] > @p2
 OR [__$start_lsn] > @p1 AND [__$start_lsn] <= @p5
ORDER BY [__$start_lsn], [__$command_id], [__$seqval], [__$operation]
SELECT k.column_name, k.column_ordinal FROM cdc.change_tables i
JOIN cdc.captured_columns k ON k.object_id = i.object_id
JOIN sys.columns c ON c.object_id = i.source_object_id AND c.column_id = k.column_id WHERE i.capture_instance = @p1 AND c.is_computed = 0
SELECT source_object_id, ddl_lsn, required_column_update, ddl_command FROM cdc.ddl_history
WHERE ddl_lsn > @p1 AND ddl_lsn <= @p2
SELECT x.lsn, DATEPART(tzoffset, SYSDATETIMEOFFSET()),
 (SELECT DATEDIFF_BIG(millisecond, '19700101', m.tran_end_time) FROM cdc.lsn_time_mapping m WHERE m.start_lsn = x.lsn)
FROM (SELECT sys.fn_cdc_get_max_lsn() AS lsn) x
SET ANSI_NULLS, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER ON;
SET XACT_ABORT, NUMERIC_ROUNDABORT, IMPLICIT_TRANSACTIONS OFF; SET TEXTSIZE 2147483647
SET DEADLOCK_PRIORITY -10; SET LOCK_TIMEOUT 1000; SET XACT_ABORT ON; DECLARE @one int; SELECT TOP (1) @one = 1 FROM [dbo].[items] WITH (TABLOCK, HOLDLOCK); SELECT TOP (1) @one = 1 FROM [dbo].[docs] WITH (TABLOCK, HOLDLOCK); SELECT TOP (1) @one = 1 FROM [dbo].[tally] WITH (TABLOCK, HOLDLOCK);
