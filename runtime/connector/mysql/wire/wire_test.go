package wire_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/wire"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestServerGetsNoLocalFile(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec(t, "CREATE TABLE t (line text)")
	path := filepath.Join(t.TempDir(), "private")
	testenv.Must(t, os.WriteFile(path, []byte("private\n"), 0o600))
	conn, err := wire.Dial(t.Context(), db.Config(), 0)
	testenv.Must(t, err)
	defer conn.Close()
	err = conn.Exec(t.Context(), "LOAD DATA LOCAL INFILE '"+path+"' INTO TABLE t")
	if err == nil || !strings.Contains(err.Error(), "local file") || len(db.Query(t, "SELECT * FROM t")) > 0 {
		t.Errorf("a request for a file gives %v", err)
	}
}

func TestUntrustedCertificateIsFatal(t *testing.T) {
	server := testdb.Start(t, testdb.KindMariaDB, testdb.Options{TLS: true})
	config := server.Database(t).Config()
	config.TLS = server.Certificates.Config()
	config.TLS.ServerName = "another.invalid"
	if _, err := wire.Dial(t.Context(), config, 0); err == nil || connector.ClassOf(err) != connector.Fatal {
		t.Errorf("a certificate for another name gives %v", err)
	}
}

// dialGreeter connects to a server that sends one packet and hangs up.
func dialGreeter(t *testing.T, greeting string) error {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Write(append([]byte{byte(len(greeting)), 0, 0, 0}, greeting...))
			_ = conn.Close()
		}
	}()
	_, err = wire.Dial(t.Context(), connector.Config{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port}, 0)
	return err
}

func TestServerOfAnotherKind(t *testing.T) {
	if dialGreeter(t, "\x0a\x00") == nil {
		t.Error("a truncated greeting was accepted")
	}
}

func TestUnknownWayToLogInIsNoOutage(t *testing.T) {
	const capabilities = "\x00\x82\x2d\x02\x00\x08\x00\x15"
	err := dialGreeter(t, "\x0a11.8.2-MariaDB\x00\x01\x00\x00\x00saltsalt\x00"+capabilities+strings.Repeat("\x00", 10)+"saltsaltsalt\x00parsec\x00")
	if connector.ClassOf(err) != connector.Login || !strings.Contains(err.Error(), "parsec") {
		t.Errorf("got %v", err)
	}
}
