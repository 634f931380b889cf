// Package mysql is the connector for MySQL 8.0 and later and MariaDB 10.6 and later. It needs no privilege that a
// managed service withholds.
package mysql

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/canon"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/schema"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/wire"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

var sql = schema.SQL

type database struct {
	config connector.Config
	server schema.Server
	// instance tells the server from others. place is the part of that which outlives a container.
	instance, place string
	serverID        uint32
	// token marks the sessions of this process.
	token string
	// charsetNames is by collation ID, and charsetLengths by name.
	charsetNames   map[int]string
	charsetLengths map[string]int
	log            binaryLog

	// bare has the designs of the tables that were created and not yet indexed, which need no look at the catalog.
	bare sync.Map

	mu       sync.Mutex
	idle     *wire.Conn
	closed   bool
	charsets map[string]*canon.Charset
}

// Open is the connector.Driver.
func Open(ctx context.Context, config connector.Config) (connector.Database, error) {
	db := &database{config: config, token: rand.Text(), charsets: map[string]*canon.Charset{}}
	db.log.db = db
	err := db.learnServer(ctx)
	if err == nil {
		err = db.learnCollations(ctx)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func (db *database) learnServer(ctx context.Context) error {
	v, err := db.variables(ctx, "version", "server_uuid", "server_id", "hostname", "port", "datadir",
		"lower_case_table_names", "innodb_native_foreign_keys")
	if err != nil {
		return err
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(v["version"], "%d.%d.%d", &major, &minor, &patch)
	db.server = schema.Server{
		MariaDB: strings.Contains(v["version"], "MariaDB"), Version: major*10000 + minor*100 + patch,
		FoldsTables: v["lower_case_table_names"] != "0", LogsCascades: v["innodb_native_foreign_keys"] == "OFF",
	}
	if db.server.Version < 80013 || db.server.MariaDB && db.server.Version < 100600 {
		return api.Finding{
			Code: api.CodeUnsupported, Message: "the server is version " + v["version"], Remedy: "Use MySQL 8.0.13, MariaDB 10.6, or later.",
		}
	}
	db.serverID = uint32(number(v["server_id"]))
	db.instance, db.place = v["server_uuid"], v["server_uuid"]
	if db.server.MariaDB {
		db.place = v["server_id"] + ":" + v["port"] + ":" + v["datadir"]
		db.instance = v["hostname"] + ":" + db.place
	}
	return nil
}

func (db *database) learnCollations(ctx context.Context) error {
	from := "COLLATION_NAME, ID, IS_DEFAULT, CHARACTER_SET_NAME, MAXLEN FROM information_schema.COLLATIONS"
	if db.server.MariaDB && db.server.Version >= 101000 {
		from = "FULL_" + strings.Replace(from, ".COLLATIONS", ".COLLATION_CHARACTER_SET_APPLICABILITY", 1)
	}
	rows, err := db.query(ctx, "SELECT "+from+" JOIN information_schema.CHARACTER_SETS USING (CHARACTER_SET_NAME)")
	db.server.Collations, db.server.Defaults = map[string]bool{}, map[string]string{}
	db.charsetNames, db.charsetLengths = map[int]string{}, map[string]int{}
	for _, row := range rows {
		collation, charset := row[0].Text, row[3].Text
		db.server.Collations[collation] = true
		if row[2].Text == "Yes" {
			db.server.Defaults[charset] = collation
		}
		db.charsetNames[int(number(row[1].Text))], db.charsetLengths[charset] = charset, int(number(row[4].Text))
	}
	return err
}

// charset returns the character set of a collation.
func (db *database) charset(ctx context.Context, collation int) (set *canon.Charset, err error) {
	name, ok := db.charsetNames[collation]
	if !ok {
		return nil, fmt.Errorf("the server does not list collation %d", collation)
	}
	db.mu.Lock()
	set = db.charsets[name]
	db.mu.Unlock()
	if set == nil {
		set, err = canon.Learn(ctx, name, db.charsetLengths[name], db.query)
		db.mu.Lock()
		db.charsets[name] = set
		db.mu.Unlock()
	}
	return set, err
}

func (db *database) Info() connector.Info {
	return connector.Info{
		Engine: api.MySQL, Identity: db.instance + "/" + db.config.Database, DefaultSchema: db.config.Database,
		LedgerSchema: db.config.Database, LedgerPrefix: schema.LedgerPrefix, FoldsColumns: true, FoldsTables: db.server.FoldsTables,
	}
}

func (db *database) Log() connector.Log { return &db.log }

func (db *database) Close() {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed = true; db.idle != nil {
		db.idle.Close()
		db.idle = nil
	}
}

// connect opens a connection that behaves the same whatever the server's defaults. Text arrives as it is stored.
func (db *database) connect(ctx context.Context, more string) (*wire.Conn, error) {
	conn, err := wire.Dial(ctx, db.config, 0)
	if err != nil {
		return nil, err
	}
	setup := "SET NAMES utf8mb4; SET character_set_results = NULL, time_zone = '+00:00', sql_mode = " + schema.StrictMode +
		", autocommit = 1, completion_type = 0, sql_safe_updates = 0, sql_auto_is_null = 0, sql_quote_show_create = 1, sql_big_selects = 1" +
		", sql_select_limit = 18446744073709551615, group_concat_max_len = 4294967295" +
		", wait_timeout = 2147483, net_write_timeout = 2147483, net_read_timeout = 600"
	if conn.MariaDB() {
		setup += ", max_statement_time = 0, in_predicate_conversion_threshold = 0"
	} else {
		setup += " /*!80013 , max_execution_time = 0, range_optimizer_max_mem_size = 0, information_schema_stats_expiry = 0 */"
	}
	if err := conn.Exec(ctx, setup+more); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// query runs SQL that may be repeated, on the connection that the last query left if that is still alive.
func (db *database) query(ctx context.Context, text string) (rows []connector.Row, err error) {
	db.mu.Lock()
	conn := db.idle
	db.idle = nil
	db.mu.Unlock()
	if conn != nil {
		rows, err = conn.Query(ctx, text)
	}
	if conn == nil || conn.Broken() || connector.ClassOf(err) == connector.Transient {
		if conn != nil {
			conn.Close()
		}
		if conn, err = db.connect(ctx, ""); err != nil {
			return nil, err
		}
		rows, err = conn.Query(ctx, text)
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.idle != nil || db.closed || conn.Broken() {
		conn.Close()
	} else {
		db.idle = conn
	}
	return rows, err
}

// variables returns those of the global settings that the server has.
func (db *database) variables(ctx context.Context, names ...string) (map[string]string, error) {
	rows, err := db.query(ctx, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ("+quoteAll(names)+")")
	values := map[string]string{}
	for _, row := range rows {
		values[row[0].Text] = row[1].Text
	}
	return values, err
}

func quoteAll(texts []string) string { return sqlgen.Join(texts, ", ", schema.QuoteText) }

// number reads a number from the server; NULL is zero.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
