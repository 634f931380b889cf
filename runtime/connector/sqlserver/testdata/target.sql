SET ANSI_NULLS, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER ON;
SET XACT_ABORT, NUMERIC_ROUNDABORT, IMPLICIT_TRANSACTIONS OFF; SET TEXTSIZE 2147483647

-- session
SET ANSI_NULLS, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER ON;
SET XACT_ABORT, NUMERIC_ROUNDABORT, IMPLICIT_TRANSACTIONS OFF; SET TEXTSIZE 2147483647
SET CONTEXT_INFO 0x<random>

-- create, with all indexes
IF SCHEMA_ID(N'dbo') IS NULL EXEC (N'CREATE SCHEMA [dbo]')
CREATE TABLE [dbo].[it's [odd]]] ([id] bigint IDENTITY NOT NULL, [code] nvarchar(225) COLLATE Latin1_General_100_BIN2 NOT NULL, [name] nvarchar(40) COLLATE Latin1_General_100_BIN2 NULL DEFAULT N'o''clock', [flag] bit NULL DEFAULT 0, [amount] decimal(10,2) NULL, [ratio] float NULL, [day] date NULL, [clock] time(6) NULL, [wall] datetime2(6) NULL, [moment] datetimeoffset(3) NULL, [uuid] uniqueidentifier NULL, [hash] varbinary(4) NULL, [letters] nvarchar(6) COLLATE Latin1_General_100_BIN2 NULL, [body] nvarchar(max) COLLATE Latin1_General_100_BIN2 NULL)
ALTER TABLE [dbo].[it's [odd]]] ADD CONSTRAINT [it's [odd]]_pk] PRIMARY KEY ([id], [code])
CREATE UNIQUE INDEX [it's [odd]]_by_name] ON [dbo].[it's [odd]]] ([name]) WHERE ([name] IS NOT NULL)
CREATE INDEX [it's [odd]]_by_day] ON [dbo].[it's [odd]]] ([day], [amount])

-- begin with a mark
IF SCHEMA_ID(N'rowsync') IS NULL EXEC (N'CREATE SCHEMA [rowsync]'); IF OBJECT_ID(N'[rowsync].[loop_mark]') IS NULL CREATE TABLE [rowsync].[loop_mark] ([id] nchar(26) NOT NULL PRIMARY KEY, [mark] nvarchar(1000) NOT NULL);
BEGIN
INSERT INTO [rowsync].[loop_mark] VALUES (@p1, @p2); DELETE FROM [rowsync].[loop_mark] WHERE [id] = @p1
  --  "<random>"
  --  "east"

-- insert
SET IDENTITY_INSERT [dbo].[it's [odd]]] ON; INSERT INTO [dbo].[it's [odd]]] ([id], [code], [name], [flag], [amount], [ratio], [day], [clock], [wall], [moment], [uuid], [hash], [letters], [body]) SELECT s.v0, s.v1, s.v2, s.v3, CONVERT(decimal(10,2), s.v4), CONVERT(float, s.v5), CONVERT(date, s.v6, 121), CONVERT(time(6), s.v7), CONVERT(datetime2(6), s.v8, 121), CONVERT(datetimeoffset(3), s.v9, 121), CONVERT(uniqueidentifier, s.v10), s.v11, s.v12, s.v13 FROM (VALUES (@p1, @p2, @p3, @p4, @p5, @p6, @p7, @p8, @p9, @p10, @p11, @p12, @p13, @p14), (@p15, @p16, CONVERT(nvarchar, NULL), CONVERT(bigint, NULL), CONVERT(nvarchar, NULL), CONVERT(float, NULL), CONVERT(nvarchar, NULL), CONVERT(nvarchar, NULL), CONVERT(nvarchar, NULL), CONVERT(nvarchar, NULL), CONVERT(nvarchar, NULL), CONVERT(varbinary, NULL), CONVERT(nvarchar, NULL), CONVERT(nvarchar, NULL))) AS s (v0, v1, v2, v3, v4, v5, v6, v7, v8, v9, v10, v11, v12, v13); SET @found = ROWCOUNT_BIG()
  --  1
  --  "a"
  --  "é"
  --  1
  --  "0.05"
  --  1e-300
  --  "2027-01-02"
  --  "09:30:00.25"
  --  "2027-01-02 09:30:00.25"
  --  "2027-01-02 09:30:00"
  --  "00112233-4455-6677-8899-aabbccddeeff"
  --  []byte{0x0, 0xff}
  --  "ab "
  --  "text"
  --  2
  --  "b"

-- update a long value
UPDATE t SET [amount] = CONVERT(decimal(10,2), s.v4), [body] = s.v13 FROM [dbo].[it's [odd]]] AS t JOIN (VALUES (@p1, @p2, @p3, @p4)) AS s (v4, v13, k0, k1) ON t.[id] = s.k0 AND t.[code] = s.k1 COLLATE Latin1_General_100_BIN2; SET @found = ROWCOUNT_BIG()
  --  "0.05"
  --  "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  --  1
  --  "a"

-- change a key
SELECT name FROM sys.columns WHERE object_id = OBJECT_ID(@p1) AND is_computed = 0 AND system_type_id <> 189 AND generated_always_type = 0 ORDER BY column_id
  --  "[dbo].[it's [odd]]]"
SELECT TOP (0) [id], [code], [name] INTO #rowsync_moved FROM [dbo].[it's [odd]]] CROSS JOIN (SELECT 1 AS rowsync_one) x; DELETE t OUTPUT s.v0, s.v1, deleted.[name] INTO #rowsync_moved FROM [dbo].[it's [odd]]] AS t JOIN (VALUES (@p1, @p2, @p3, @p4)) AS s (v0, v1, k0, k1) ON t.[id] = s.k0 AND t.[code] = s.k1 COLLATE Latin1_General_100_BIN2; SET @found = ROWCOUNT_BIG(); SET IDENTITY_INSERT [dbo].[it's [odd]]] ON; INSERT INTO [dbo].[it's [odd]]] ([id], [code], [name]) SELECT [id], [code], [name] FROM #rowsync_moved
  --  2
  --  "b"
  --  1
  --  "a"

-- delete
DELETE t FROM [dbo].[it's [odd]]] AS t JOIN (VALUES (@p1, @p2), (@p3, @p4)) AS s (k0, k1) ON t.[id] = s.k0 AND t.[code] = s.k1 COLLATE Latin1_General_100_BIN2; SET @found = ROWCOUNT_BIG()
  --  1
  --  "a"
  --  2
  --  "b"

-- delete without a key
DELETE TOP (1) t FROM [dbo].[it's [odd]]] AS t JOIN (VALUES (@p1, @p2, @p3, @p4, @p5)) AS s (k2, k8, k11, k12, k13) ON ((CONVERT(nvarchar(max), t.[name]) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 = (CONVERT(nvarchar(max), s.k2) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 OR t.[name] IS NULL AND s.k2 IS NULL) AND (t.[wall] = CONVERT(datetime2(6), s.k8, 121) OR t.[wall] IS NULL AND s.k8 IS NULL) AND ((CONVERT(varbinary(max), t.[hash]) + 0x01) = (CONVERT(varbinary(max), s.k11) + 0x01) OR t.[hash] IS NULL AND s.k11 IS NULL) AND ((CONVERT(nvarchar(max), t.[letters]) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 = (CONVERT(nvarchar(max), s.k12) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 OR t.[letters] IS NULL AND s.k12 IS NULL) AND ((CONVERT(nvarchar(max), t.[body]) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 = (CONVERT(nvarchar(max), s.k13) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 OR t.[body] IS NULL AND s.k13 IS NULL); SET @found = ROWCOUNT_BIG()
  --  "é"
  --  "2027-01-02 09:30:00.25"
  --  []byte{0x0, 0xff}
  --  "ab "
  --  "text"
DELETE TOP (1) t FROM [dbo].[it's [odd]]] AS t JOIN (VALUES (CONVERT(nvarchar, NULL), CONVERT(nvarchar, NULL), CONVERT(varbinary, NULL), CONVERT(nvarchar, NULL), CONVERT(nvarchar, NULL))) AS s (k2, k8, k11, k12, k13) ON ((CONVERT(nvarchar(max), t.[name]) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 = (CONVERT(nvarchar(max), s.k2) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 OR t.[name] IS NULL AND s.k2 IS NULL) AND (t.[wall] = CONVERT(datetime2(6), s.k8, 121) OR t.[wall] IS NULL AND s.k8 IS NULL) AND ((CONVERT(varbinary(max), t.[hash]) + 0x01) = (CONVERT(varbinary(max), s.k11) + 0x01) OR t.[hash] IS NULL AND s.k11 IS NULL) AND ((CONVERT(nvarchar(max), t.[letters]) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 = (CONVERT(nvarchar(max), s.k12) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 OR t.[letters] IS NULL AND s.k12 IS NULL) AND ((CONVERT(nvarchar(max), t.[body]) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 = (CONVERT(nvarchar(max), s.k13) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 OR t.[body] IS NULL AND s.k13 IS NULL); SET @found = ROWCOUNT_BIG()

-- delete by a filter
DELETE FROM [dbo].[it's [odd]]] WHERE ((CONVERT(nvarchar(max), [name]) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 IN ((CONVERT(nvarchar(max), @p1) + NCHAR(0)) COLLATE Latin1_General_100_BIN2, (CONVERT(nvarchar(max), @p2) + NCHAR(0)) COLLATE Latin1_General_100_BIN2) OR CONVERT(nvarchar(max), [name]) COLLATE Latin1_General_100_BIN2 LIKE @p3 ESCAPE '\') AND ([wall] BETWEEN CONVERT(datetime2, @p4, 121) AND CONVERT(datetime2, @p5, 121)) AND ((CONVERT(nvarchar(max), [letters]) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 = ((CONVERT(nvarchar(max), @p6) + NCHAR(0)) COLLATE Latin1_General_100_BIN2))
  --  "a"
  --  ""
  --  "\\[a%\\_"
  --  "2026-01-01 00:00:00"
  --  "2027-01-01 00:00:00"
  --  "ab"

-- read by key, by chunk and the greatest, under a savepoint
SAVE TRANSACTION rowsync
SELECT [id], CONVERT(varbinary(8000), [code]), CONVERT(varbinary(8000), [name]), [flag], [amount], [ratio], [day], [clock], [wall], [moment], LOWER(CONVERT(char(36), [uuid])), [hash], CONVERT(varbinary(8000), [letters]), CONVERT(varbinary(max), [body]) FROM [dbo].[it's [odd]]] WITH (UPDLOCK, ROWLOCK) WHERE ([id] = @p1 AND [code] = @p2 COLLATE Latin1_General_100_BIN2 OR [id] = @p3 AND [code] = @p4 COLLATE Latin1_General_100_BIN2)
  --  1
  --  "a"
  --  2
  --  "b"
SELECT TOP (5) [id], CONVERT(varbinary(8000), [code]) FROM [dbo].[it's [odd]]] WHERE ((CONVERT(nvarchar(max), [letters]) + NCHAR(0)) COLLATE Latin1_General_100_BIN2 = ((CONVERT(nvarchar(max), @p1) + NCHAR(0)) COLLATE Latin1_General_100_BIN2)) AND [id] >= @p2 AND [id] < @p3
  --  "ab"
  --  10
  --  20
SELECT TOP (1) [wall] FROM [dbo].[it's [odd]]] ORDER BY [wall] DESC
COMMIT

-- advance the identity
DECLARE @seed decimal(38,0) = IDENT_SEED(@p1), @step decimal(38,0) = IDENT_INCR(@p1),
 @now decimal(38,0) = IDENT_CURRENT(@p1), @last decimal(38,0);
SELECT @last = IIF(@step > 0, MAX(v), MIN(v)) FROM (SELECT [id] FROM [dbo].[it's [odd]]] UNION ALL SELECT @now) x (v);
SET @last -= (@last - @seed) % @step;
DECLARE @sql nvarchar(max) = CONCAT('DBCC CHECKIDENT (N''', REPLACE(@p1, '''', ''''''), ''', RESEED, ', @last, ') WITH NO_INFOMSGS');
IF @last <> @now EXEC (@sql)
  --  "[dbo].[it's [odd]]]"

-- split
SET ANSI_NULLS, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER ON;
SET XACT_ABORT, NUMERIC_ROUNDABORT, IMPLICIT_TRANSACTIONS OFF; SET TEXTSIZE 2147483647
BEGIN SNAPSHOT
SELECT TOP (1) 1 FROM [dbo].[it's [odd]]]
SELECT k FROM (SELECT DISTINCT MIN(k) k FROM (SELECT [id] k, NTILE(4) OVER (ORDER BY [id]) tile FROM [dbo].[it's [odd]]]) tiles WHERE tile > 1 GROUP BY tile) bounds ORDER BY bounds.k
ROLLBACK

-- alter
ALTER TABLE [dbo].[it's [odd]]] ADD [added] nvarchar(40) COLLATE Latin1_General_100_BIN2 NULL CONSTRAINT [it's [odd]]_rowsync_fill] DEFAULT N'it''s' WITH VALUES; ALTER TABLE [dbo].[it's [odd]]] DROP CONSTRAINT [it's [odd]]_rowsync_fill]
ALTER TABLE [dbo].[it's [odd]]] ADD DEFAULT N'o''clock' FOR [added]
EXEC sys.sp_rename N'[dbo].[it''s [odd]]].[flag]', N'total', 'COLUMN'
DECLARE @sql nvarchar(max) = (SELECT N'ALTER TABLE [dbo].[it''s [odd]]] DROP CONSTRAINT ' + QUOTENAME(OBJECT_NAME(default_object_id)) FROM sys.columns WHERE object_id = OBJECT_ID(N'[dbo].[it''s [odd]]]') AND name = N'total'); EXEC (@sql)
ALTER TABLE [dbo].[it's [odd]]] ALTER COLUMN [total] decimal(10,2) NOT NULL
DROP INDEX [it's [odd]]_by_day] ON [dbo].[it's [odd]]]
ALTER TABLE [dbo].[it's [odd]]] DROP CONSTRAINT [it's [odd]]_pk]
EXEC sys.sp_rename N'[dbo].[it''s [odd]]]', N'even'

-- update many rows of native types, of which the first two are shown
SET ANSI_NULLS, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER ON;
SET XACT_ABORT, NUMERIC_ROUNDABORT, IMPLICIT_TRANSACTIONS OFF; SET TEXTSIZE 2147483647
DROP TABLE IF EXISTS #rowsync_stage; CREATE TABLE #rowsync_stage (v1 nvarchar(4000) NULL, v2 bigint NULL, v3 varbinary(4000) NULL, v4 nvarchar(4000) NULL, k0 nvarchar(4000) NULL)
INSERTBULK {"TableName":"#rowsync_stage","ColumnsName":["v1","v2","v3","v4","k0"],"Options":{"CheckConstraints":false,"FireTriggers":false,"KeepNulls":true,"KilobytesPerBatch":0,"RowsPerBatch":0,"Order":null,"Tablock":true}}
  --  "5"
  --  300
  --  []byte{0x0, 0x0, 0x10, 0xe6, 0x1}
  --  <nil>
  --  "é0"
INSERTBULK {"TableName":"#rowsync_stage","ColumnsName":["v1","v2","v3","v4","k0"],"Options":{"CheckConstraints":false,"FireTriggers":false,"KeepNulls":true,"KilobytesPerBatch":0,"RowsPerBatch":0,"Order":null,"Tablock":true}}
  --  "5"
  --  300
  --  []byte{0x0, 0x0, 0x10, 0xe6, 0x1}
  --  <nil>
  --  "é1"
INSERTBULK {"TableName":"#rowsync_stage","ColumnsName":["v1","v2","v3","v4","k0"],"Options":{"CheckConstraints":false,"FireTriggers":false,"KeepNulls":true,"KilobytesPerBatch":0,"RowsPerBatch":0,"Order":null,"Tablock":true}}
IF EXISTS (SELECT 1 FROM #rowsync_stage AS s WHERE CONVERT(nvarchar(max), CONVERT(varchar(max), s.k0 COLLATE Latin1_General_CI_AS)) COLLATE Latin1_General_100_BIN2 <> s.k0 COLLATE Latin1_General_100_BIN2) THROW 70000, N'text does not fit', 1; UPDATE t SET [c1] = CONVERT(decimal(10,2), s.v1), [c2] = s.v2, [c3] = CASE WHEN s.v3 IS NOT NULL THEN geography::STGeomFromWKB(SUBSTRING(s.v3, 5, 2147483647), CONVERT(int, SUBSTRING(s.v3, 1, 4))) END, [c4] = CONVERT(xml, s.v4, 1) FROM [dbo].[t] AS t JOIN #rowsync_stage AS s ON t.[c0] = CONVERT(varchar(8000), s.k0 COLLATE Latin1_General_CI_AS); SET @found = ROWCOUNT_BIG()
SELECT CONVERT(nvarchar(10), [c0]), [c1], [c2], CONVERT(binary(4), [c3].STSrid) + [c3].AsBinaryZM(), CONVERT(nvarchar(max), [c4]) FROM [dbo].[t]
