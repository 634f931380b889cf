package postgres

import (
	"context"
	"maps"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// The application names of connections that write no rows.
const (
	catalogName = "rowsync catalog"
	readerName  = "rowsync read"
	streamName  = "rowsync log"
)

const (
	connectTimeout = 8 * time.Second
	// answerTimeout limits queries that wait for no lock, so that a silent connection is noticed.
	answerTimeout = 30 * time.Second
	closeTimeout  = 2 * time.Second
)

type settings map[string]string

// fixed makes text mean the same on every server, whatever the role or the database has set.
var fixed = settings{
	"DateStyle": "ISO, MDY", "IntervalStyle": "postgres", "TimeZone": "UTC", "extra_float_digits": "3",
	"bytea_output": "hex", "lc_monetary": "C", "xmloption": "content", "array_nulls": "on",
	"standard_conforming_strings": "on", "quote_all_identifiers": "off", "search_path": "",
	"row_security": "off", "default_transaction_isolation": "read committed", "jit": "off",
	"client_min_messages": "warning", "statement_timeout": "0", "lock_timeout": "0",
	"idle_session_timeout": "0", "idle_in_transaction_session_timeout": "0",
	"tcp_keepalives_idle": "30", "tcp_keepalives_interval": "10", "tcp_keepalives_count": "3",
}

// lookupsOnly is for catalog queries. The catalog's statistics are at their worst just after thousands of tables were
// made, when any plan but lookups by index takes quadratic time. Planning them takes longer than most runs.
var lookupsOnly = settings{"enable_seqscan": "off", "enable_hashjoin": "off", "enable_mergejoin": "off", "plan_cache_mode": "force_generic_plan"}

func (s settings) with(more settings) settings {
	all := maps.Clone(s)
	maps.Copy(all, more)
	return all
}

// blank is a configuration that owes nothing to PG* variables or to password and service files. The driver accepts
// only configurations that it has parsed, and always reads the environment when it does.
var blank = sync.OnceValue(func() *pgxpool.Config {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") && os.Unsetenv(name) == nil {
			defer func() { _ = os.Setenv(name, value) }()
		}
	}
	config, err := pgxpool.ParseConfig("host=unset user=unset password=unset sslmode=disable sslrootcert=''")
	if err != nil {
		panic(err) // the text is constant
	}
	return config
})

func (db *database) connConfig(s settings) *pgx.ConnConfig {
	config := blank().ConnConfig.Copy()
	config.Host, config.Port = db.config.Host, uint16(db.config.Port)
	config.Database, config.User, config.Password = db.config.Database, db.config.Username, db.config.Password
	config.TLSConfig = db.config.TLS
	config.ConnectTimeout = connectTimeout
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{
		Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 4,
	}}
	config.DialFunc = dialer.DialContext
	db.watch(&config.Config)
	config.RuntimeParams = settings{"client_encoding": "UTF8", "application_name": "rowsync"}.with(s)
	if s != nil && db.version >= 17 {
		config.RuntimeParams["transaction_timeout"] = "0"
	}
	return config
}

func (db *database) newPool() (*pgxpool.Pool, error) {
	config := blank().Copy()
	config.MaxConns = 6
	config.MaxConnIdleTime = time.Minute
	config.PingTimeout = connectTimeout
	config.ConnConfig = db.connConfig(fixed.with(lookupsOnly).with(settings{"application_name": catalogName}))
	config.BeforeConnect = func(_ context.Context, each *pgx.ConnConfig) error {
		db.watch(&each.Config)
		return nil
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

// connect opens a connection with the fixed settings and some more.
func (db *database) connect(ctx context.Context, more settings) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, db.connConfig(fixed.with(more)))
	return conn, classify(err)
}

func (db *database) replicationConfig() *pgconn.Config {
	return &db.connConfig(fixed.with(settings{
		"application_name": streamName, "replication": "database", "wal_sender_timeout": "30s",
	})).Config
}

func (db *database) connectReplication(ctx context.Context) (*pgconn.PgConn, error) {
	conn, err := pgconn.ConnectConfig(ctx, db.replicationConfig())
	return conn, classify(err)
}

// hangUp closes a connection, and gives the driver a moment to cancel a statement that it abandoned.
func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = conn.Close(ctx)
	select {
	case <-conn.CleanupDone():
	case <-ctx.Done():
		_ = conn.Conn().Close()
	}
}

// abandon closes a connection whose statement may still be running, or waiting for a lock.
func abandon(conn *pgconn.PgConn) {
	if !conn.IsClosed() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_ = conn.CancelRequest(ctx)
		hangUp(conn)
	}
}

// interrupt makes the connection's reads and writes fail once the context ends, until stop is called.
func interrupt(ctx context.Context, conn net.Conn) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
}
