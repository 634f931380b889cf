// Package postgres connects to PostgreSQL 14 and later, as an ordinary role and with no extension. Values travel as
// the server's own text under fixed settings, and changes are read from a logical replication slot with pgoutput.
package postgres

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

const (
	oldestVersion = 14
	ledgerSchema  = "rowsync"
)

type database struct {
	config connector.Config
	// pool serves short catalog queries. Sessions, snapshots and streams have connections of their own.
	pool    *pgxpool.Pool
	warming sync.WaitGroup
	info    connector.Info
	version int
	// keywords are the words that the server quotes where it prints a name.
	keywords []string
	// instance tells this database's sessions from those of other processes.
	instance string
}

// Open connects to a database.
func Open(ctx context.Context, config connector.Config) (connector.Database, error) {
	db := &database{
		config:   config,
		info:     connector.Info{Engine: api.Postgres, LedgerSchema: ledgerSchema, SilencesTriggers: true},
		instance: rand.Text()[:12],
	}
	if err := db.identify(ctx); err != nil {
		return nil, classify(err)
	}
	if db.version < oldestVersion {
		return nil, api.Finding{
			Code:    api.CodeUnsupported,
			Message: fmt.Sprintf("the server runs PostgreSQL %d", db.version),
			Remedy:  fmt.Sprintf("Upgrade it to version %d or later.", oldestVersion),
		}
	}
	var err error
	if db.pool, err = db.newPool(); err != nil {
		return nil, classify(err)
	}
	// A login takes five round trips, which pass while the caller does other things. Its error comes again with use.
	db.warming.Go(func() { _ = db.pool.AcquireFunc(ctx, func(*pgxpool.Conn) error { return nil }) })
	return db, nil
}

// identify asks under the role's usual search path. That names the bookkeeping schema first if the role is called
// rowsync too, which must not move the default schema.
func (db *database) identify(ctx context.Context) error {
	config := db.connConfig(nil)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer hangUp(conn.PgConn())
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	return conn.QueryRow(ctx, `
		SELECT pg_catalog.current_setting('server_version_num')::int / 10000,
			(SELECT system_identifier FROM pg_catalog.pg_control_system()) || '/' ||
				(SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()),
			extract(epoch FROM pg_catalog.pg_postmaster_start_time())::text,
			coalesce((pg_catalog.array_remove(pg_catalog.current_schemas(false), $1::name))[1], 'public'),
			ARRAY(SELECT word FROM pg_catalog.pg_get_keywords() WHERE catcode <> 'U')`, ledgerSchema,
	).Scan(&db.version, &db.info.Identity, &db.info.Started, &db.info.DefaultSchema, &db.keywords)
}

func (db *database) Info() connector.Info { return db.info }
func (db *database) Log() connector.Log   { return changeLog{db} }

func (db *database) Close() {
	db.warming.Wait()
	db.pool.Close()
}

// ownerLabel starts the application name of an owner's sessions. It is a hash, as the server cuts long names.
func ownerLabel(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return fmt.Sprintf("rowsync write %x ", sum[:8])
}

func (db *database) Evict(ctx context.Context, owner string) error {
	_, err := db.pool.Exec(ctx, `
		SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
		WHERE datname = current_database() AND pg_has_role(usesysid, 'USAGE')
			AND starts_with(application_name, $1) AND application_name <> $1 || $2`, ownerLabel(owner), db.instance)
	return classify(err)
}

// Settle looks at locks, which every role may see, and which a transaction holds before its first write.
func (db *database) Settle(ctx context.Context) error {
	err := db.outlast(ctx, `
		SELECT virtualxid FROM pg_locks WHERE locktype = 'virtualxid' AND mode = 'ExclusiveLock' AND pid = ANY (ARRAY(
			SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND usesysid IS NOT NULL
				AND application_name <> ALL ($1) AND right(application_name, length($2)) <> $2))`,
		[]string{catalogName, readerName, streamName}, db.instance)
	if err != nil {
		return err
	}
	return db.outlast(ctx, `SELECT transaction::text FROM pg_prepared_xacts WHERE database = current_database()`)
}

// outlast waits until a query no longer returns any of the values that it returns now.
func (db *database) outlast(ctx context.Context, sql string, args ...any) error {
	var first map[string]bool
	return classify(until(ctx, 20*time.Millisecond, func() (bool, error) {
		values, err := collect(ctx, db.pool, pgx.RowTo[string], sql, args...)
		left := map[string]bool{}
		for _, value := range values {
			if first == nil || first[value] {
				left[value] = true
			}
		}
		first = left
		return len(left) == 0, err
	}))
}

// until repeats a test until it holds or fails.
func until(ctx context.Context, pause time.Duration, test func() (bool, error)) error {
	for {
		if done, err := test(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// querier is a pool, a connection or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

func collect[T any](ctx context.Context, q querier, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, err := q.Query(ctx, sql, args...)
	if err != nil {
		return nil, classify(err)
	}
	all, err := pgx.CollectRows(rows, scan)
	return all, classify(err)
}
