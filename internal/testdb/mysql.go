package testdb

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	driver "github.com/go-sql-driver/mysql"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

type mysql struct{ maria bool }

func (m mysql) program() testenv.Program {
	if m.maria {
		return testenv.MariaDB
	}
	return testenv.MySQL
}

func (mysql) engine() api.Engine { return api.MySQL }

func (mysql) signals() (stop, crash syscall.Signal) { return syscall.SIGTERM, syscall.SIGKILL }

// arguments are those that initialising and serving share.
func (m mysql) arguments(dir string, settings ...string) []string {
	redo := "--loose-innodb_redo_log_capacity=32M" // unknown before 8.0.30
	if m.maria {
		redo = "--innodb_log_file_size=32M"
	}
	args := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, redo}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	for _, setting := range settings {
		args = append(args, "--"+setting)
	}
	return args
}

func (m mysql) initialise(installed testenv.Installed, dir string) error {
	cmd := exec.Command(installed.Path, m.arguments(dir, "initialize-insecure")...)
	if m.maria {
		cmd = exec.Command(installed.Beside("mariadb-install-db"), m.arguments(dir, "skip-test-db", "skip-name-resolve")...)
	}
	if _, err := testenv.Output(cmd); err != nil {
		return err
	}
	// Each copy must draw its own server UUID.
	return os.RemoveAll(filepath.Join(dir, "data", "auto.cnf"))
}

func (m mysql) serve(s *Server) (*exec.Cmd, error) {
	settings := []string{
		"bind_address=" + host, fmt.Sprint("port=", s.Port), "socket=" + s.path("socket"), "pid_file=" + s.path("pid"),
		"init_file=" + s.path("init.sql"), "skip_name_resolve", "max_connections=600", "default_time_zone=+00:00",
		fmt.Sprint("server_id=", s.Port), "log_bin=binlog", "binlog_format=ROW", "binlog_row_metadata=FULL", "sync_binlog=1",
		"log_bin_trust_function_creators=ON", "local_infile=ON", "character_set_server=utf8mb4", "max_allowed_packet=64M",
		"innodb_buffer_pool_size=64M", "innodb_use_native_aio=OFF",
	}
	if !m.maria {
		settings = append(settings, "gtid_mode=ON", "enforce_gtid_consistency=ON", "mysqlx=OFF")
	}
	if s.Certificates != nil {
		settings = append(settings, "ssl_ca="+s.path("ca.pem"), "ssl_cert="+s.path("cert.pem"), "ssl_key="+s.path("key.pem"))
	}
	init := fmt.Sprintf("SET sql_log_bin = 0;\nCREATE USER IF NOT EXISTS %s IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n",
		adminUser, adminPassword)
	cmd := exec.Command(s.Installed.Path, m.arguments(s.dir, slices.Concat(settings, s.settings)...)...)
	return cmd, os.WriteFile(s.path("init.sql"), []byte(init), 0o600)
}

func (mysql) open(port int, database, user, password string) (*sql.DB, error) {
	config := driver.NewConfig()
	config.Net, config.Addr = "tcp", fmt.Sprintf("%s:%d", host, port)
	config.DBName, config.User, config.Passwd = database, user, password
	config.MultiStatements = true
	config.Logger = &driver.NopLogger{}
	connector, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func (mysql) create(d *DB) error {
	return d.Server.asAdmin(
		"SET sql_log_bin = 0",
		"CREATE DATABASE "+d.Name,
		fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", d.User, d.Password),
		fmt.Sprintf("GRANT ALL ON %s.* TO %s", d.Name, d.User),
		"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO "+d.User)
}

func (mysql) drop(d *DB) error {
	return d.Server.asAdmin("SET sql_log_bin = 0, lock_wait_timeout = 1, innodb_lock_wait_timeout = 1", "DROP DATABASE "+d.Name)
}

func (mysql) command(d *DB, program string, args ...string) *exec.Cmd {
	login := []string{"--no-defaults", "--host=" + d.Host, fmt.Sprint("--port=", d.Port), "--user=" + d.User, "--default-character-set=utf8mb4"}
	cmd := exec.Command(d.Server.Installed.Beside(program), append(login, args...)...)
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+d.Password)
	return cmd
}

func (m mysql) client(d *DB) *exec.Cmd {
	if m.maria {
		return m.command(d, "mariadb", "--binary-mode", "--skip-ssl", d.Name)
	}
	return m.command(d, "mysql", "--binary-mode", "--ssl-mode=DISABLED", "--get-server-public-key", d.Name)
}
