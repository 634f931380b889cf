package main

import (
	"fmt"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
)

// settings give each server 2 GB of cache and room for its log. Durability stays on.
var settings = map[testdb.Kind][]string{
	pg: {
		"shared_buffers=2GB", "min_wal_size=4GB", "max_wal_size=16GB", "checkpoint_timeout=1h", "maintenance_work_mem=256MB",
		// For the subscription: it starts without a pause, and copies several tables at once.
		"wal_retrieve_retry_interval=10ms", "max_sync_workers_per_subscription=4", "max_logical_replication_workers=8",
		"max_worker_processes=16",
	},
	my: {
		"innodb_buffer_pool_size=2G", "innodb_redo_log_capacity=2G", "innodb_use_native_aio=ON",
		"relay_log=relay", "log_replica_updates=OFF", // for the replica
		"cte_max_recursion_depth=4000000000", // for making rows
	},
	maria: {"innodb_buffer_pool_size=2G", "innodb_log_file_size=1G", "relay_log=relay"},
}

type server struct {
	*testdb.Server
	// warm is true once it has been the target of a load.
	warm bool
}

// servers are a source and a target of each kind, which start on first use and serve one job after another.
type servers struct {
	running  map[string]*server
	cleanups []func()
}

// lasting is a T whose clean-ups wait for servers.close.
type lasting struct {
	T
	pool *servers
}

func (l lasting) Cleanup(f func()) { l.pool.cleanups = append(l.pool.cleanups, f) }

func (s *servers) get(t T, role string, kind testdb.Kind) *server {
	name := role + string(kind)
	if s.running == nil {
		s.running = map[string]*server{}
	}
	if s.running[name] == nil {
		s.running[name] = &server{Server: testdb.Start(lasting{t, s}, kind, testdb.Options{Settings: settings[kind], OnDisk: true})}
	}
	return s.running[name]
}

func (s *servers) close() {
	for _, cleanup := range s.cleanups {
		cleanup()
	}
	*s = servers{}
}

// settle finishes the work that new rows have left to a server, so that the next contender does not pay for it.
func settle(t T, db *testdb.DB) {
	if db.Server.Kind == pg {
		db.Admin(t, "VACUUM ANALYZE")
	}
	flush(t, db)
}

// flush writes a server's dirty pages.
func flush(t T, db *testdb.DB) {
	if db.Server.Kind == pg {
		db.Admin(t, "CHECKPOINT")
	} else if tables := db.Tables(t); len(tables) > 0 {
		db.AdminScript(t, "FLUSH LOCAL TABLES "+strings.Join(tables, ", ")+" FOR EXPORT; UNLOCK TABLES;")
	}
}

// relax turns a MySQL server's durability off until restore is called.
func relax(t T, db *testdb.DB) (restore func()) {
	durable(t, db, 0)
	return func() { durable(t, db, 1) }
}

func durable(t T, db *testdb.DB, setting int) {
	db.Admin(t, fmt.Sprintf("SET GLOBAL sync_binlog = %d, GLOBAL innodb_flush_log_at_trx_commit = %[1]d", setting))
}
