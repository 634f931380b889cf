package testdb

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// DB is one database with an ordinary account that has the documented grants and nothing more.
type DB struct {
	Engine         api.Engine
	Host           string
	Port           int
	Name           string
	User, Password string
	Server         *Server
	// TLS is for Connection.
	TLS *api.TLS

	pool *sql.DB
}

var databases atomic.Int32

// Database makes a fresh database and account, which last as long as the test.
func (s *Server) Database(t T) *DB {
	t.Helper()
	n := databases.Add(1)
	d := &DB{
		Engine: s.flavor.engine(), Host: host, Port: s.Port, Server: s,
		Name: fmt.Sprint("db", n), User: fmt.Sprint("user", n), Password: rand.Text(),
	}
	testenv.Must(t, s.flavor.create(d))
	var err error
	d.pool, err = s.flavor.open(d.Port, d.Name, d.User, d.Password)
	testenv.Must(t, err)
	t.Cleanup(func() {
		_ = d.pool.Close()
		// This only frees space: what stays goes with the server.
		_ = s.flavor.drop(d)
	})
	return d
}

// Config says how a connector reaches the database, without TLS.
func (d *DB) Config() connector.Config {
	return connector.Config{Engine: d.Engine, Host: d.Host, Port: d.Port, Database: d.Name, Username: d.User, Password: d.Password}
}

// Connection is the database as the API defines it.
func (d *DB) Connection(name string) api.Connection {
	return api.Connection{
		Name: name, Engine: d.Engine, Host: d.Host, Port: new(int64(d.Port)),
		Database: d.Name, Username: d.User, Password: new(d.Password), TLS: d.TLS,
	}
}

// Schema is the default schema: public, or on MySQL the database.
func (d *DB) Schema() string {
	if d.Engine == api.Postgres {
		return "public"
	}
	return d.Name
}

// SQL returns the account's connection pool.
func (d *DB) SQL() *sql.DB { return d.pool }

// Exec runs one statement with arguments, or several without. PostgreSQL runs several as one transaction.
func (d *DB) Exec(t T, statements string, args ...any) {
	t.Helper()
	mustExec(t, d.pool, statements, args)
}

// Admin is Exec as the server's administrator.
func (d *DB) Admin(t T, statements string, args ...any) {
	t.Helper()
	mustExec(t, d.AdminSQL(t), statements, args)
}

// AdminSQL returns a pool of the administrator's connections to this database.
func (d *DB) AdminSQL(t T) *sql.DB {
	t.Helper()
	pool, err := d.Server.flavor.open(d.Port, d.Name, adminUser, adminPassword)
	testenv.Must(t, err)
	pool.SetMaxIdleConns(0)
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func mustExec(t T, pool *sql.DB, statements string, args []any) {
	t.Helper()
	if _, err := pool.Exec(statements, args...); err != nil {
		t.Fatalf("%v\nin: %.500s", err, statements)
	}
}

// Query returns each row as its values joined by "|", with NULL spelled out.
func (d *DB) Query(t T, query string, args ...any) []string {
	t.Helper()
	var lines []string
	err := eachRow(d.pool, query, args, func(row []sql.NullString) {
		values := make([]string, len(row))
		for i, value := range row {
			if values[i] = value.String; !value.Valid {
				values[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(values, "|"))
	})
	if err != nil {
		t.Fatalf("%v\nin: %.500s", err, query)
	}
	return lines
}

// Value is Query as one text, a line for each row.
func (d *DB) Value(t T, query string, args ...any) string {
	t.Helper()
	return strings.Join(d.Query(t, query, args...), "\n")
}

// eachRow reuses the slice that it passes to visit.
func eachRow(pool *sql.DB, query string, args []any, visit func([]sql.NullString)) error {
	rows, err := pool.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	row, into := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range row {
		into[i] = &row[i]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		visit(row)
	}
	return rows.Err()
}

// Script sends text to one connection of psql or mysql, and fails at the first error.
func (d *DB) Script(t T, script string) {
	t.Helper()
	feed(t, d.Client(), script)
}

// AdminScript is Script as the server's administrator.
func (d *DB) AdminScript(t T, script string) {
	t.Helper()
	feed(t, d.AsAdmin().Client(), script)
}

// AsAdmin returns the database with the administrator as the account of Config, Connection, Client and Command.
func (d *DB) AsAdmin() *DB {
	admin := *d
	admin.User, admin.Password = adminUser, adminPassword
	return &admin
}

// Client returns a psql or mysql command that runs its standard input in this database.
func (d *DB) Client() *exec.Cmd { return d.Server.flavor.client(d) }

// Command returns one of the server's client programs, such as pgbench, pg_dump or mysqldump, set up to log in.
// MySQL's programs need the database's name among the arguments.
func (d *DB) Command(program string, args ...string) *exec.Cmd {
	return d.Server.flavor.command(d, program, args...)
}

func feed(t T, client *exec.Cmd, script string) {
	t.Helper()
	client.Stdin = strings.NewReader(script)
	_, err := testenv.Output(client)
	testenv.Must(t, err)
}

// Drop removes the database before the test ends.
func (d *DB) Drop(t T) {
	t.Helper()
	testenv.Must(t, d.Server.flavor.drop(d))
}
